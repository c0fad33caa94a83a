"""Runs jobs side by side. It knows nothing of agents or plans."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from app.exceptions import NeedsInput

Job = Coroutine[Any, Any, None]


async def run_jobs(
    next_job: Callable[[], Job | None],
    limit: int,
    reconsider: Callable[[], Awaitable[None]] | None = None,
) -> None:
    """Keep up to `limit` jobs running, until none runs and `next_job` has none.

    `reconsider` is awaited between the end of any job and the start of the next. After an error
    nothing new starts, and running jobs may finish, since work cut short has an unknown outcome.
    """
    running: set[asyncio.Task[None]] = set()
    errors: list[Exception] = []
    try:
        while True:
            try:
                if reconsider and not errors:
                    await reconsider()
                if not errors and not any(task.done() for task in running):
                    while len(running) < limit and (job := next_job()):
                        running.add(asyncio.create_task(job))
            except Exception as error:
                errors.append(error)
            if not running:
                break
            done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                try:
                    task.result()
                except Exception as error:
                    errors.append(error)
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
    if len(errors) > 1 and all(type(error) is NeedsInput for error in errors):
        raise NeedsInput("\n".join(dict.fromkeys(map(str, errors))))
    if errors:
        raise errors[0]

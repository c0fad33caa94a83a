"""One request, from its first event to its last. `Runtime.request` is the way in."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from app import events
from app.exceptions import ConfigError, LimitReached, OpenManusError, RunStopped
from app.past import Past
from app.schema import RunResult, Status
from app.workspace import Listing

if TYPE_CHECKING:
    from app.runtime import Runtime

FILE_CLOCK_LAG = 0.01


@asynccontextmanager
async def bracket(
    runtime: "Runtime", task: str | None, agent: str, model: str, findings: Callable[[], str]
) -> AsyncIterator[RunResult]:
    recorder, past = runtime.recorder, runtime.past
    result = RunResult(run_id=runtime.run_id)
    max_seconds = None if runtime.parent else runtime.settings.limits.max_seconds
    deadline, before = asyncio.timeout(max_seconds), None
    try:
        runtime.workspace.path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        problem = f"Cannot make the workspace {runtime.workspace.path}: {error.strerror}."
        raise ConfigError(f"{problem} Choose another with --workspace.") from None
    if not runtime.parent:
        recorder.open()
    runtime.emit(_start_event(runtime, task, agent, model))
    try:
        await recorder.snapshot(runtime.root.steps, by_run=bool(runtime.parent))
        before = recorder.listing()
        with runtime.active():
            async with deadline:
                yield result
    except (asyncio.CancelledError, KeyboardInterrupt):
        result.status, result.answer = Status.INTERRUPTED, "Interrupted."
        raise
    except Exception as error:
        out_of_time = deadline.expired() and f"Stopped at the limit of {max_seconds:g} s."
        stop = runtime.stopped_by = LimitReached(out_of_time) if out_of_time else _as_stop(error)
        result.status, result.answer = Status(stop.status), stop.message
        if stop.status in ("limit", "stuck") and (found := findings()):
            result.answer += f"\n\nFound so far:\n{found}"
    finally:
        try:
            if before is not None:
                await recorder.snapshot(runtime.root.steps)
                is_same_task = past and not (task and past.succeeded)
                result.files = _written(runtime, before, past if is_same_task else None)
        finally:
            _finish(runtime, result)


def _start_event(runtime: "Runtime", task: str | None, agent: str, model: str) -> events.Event:
    if runtime.parent:
        return events.AgentStarted(task=task, agent=agent, model=model)
    return events.RunStarted(
        run_id=runtime.run_id,
        task=task,
        agent=agent,
        model=model,
        workspace=str(runtime.workspace.path),
        sandbox=runtime.sandbox.name,
        network=runtime.sandbox.network,
        options=runtime.settings.options.model_dump(mode="json", exclude_defaults=True),
        approvals=runtime.settings.approvals,
        allow=[str(path) for path in runtime.settings.sandbox.allow],
    )


def _as_stop(error: Exception) -> RunStopped:
    if isinstance(error, RunStopped):
        return error
    if isinstance(error, OpenManusError):
        return RunStopped(error.message)
    import traceback

    origin = traceback.extract_tb(error.__traceback__)[-1]
    return RunStopped(f"{type(error).__name__}: {error} ({origin.filename}:{origin.lineno})")


def _written(runtime: "Runtime", before: Listing, past: Past | None) -> list[str]:
    """What this request wrote, and what the same task wrote before it was resumed."""
    folder, now = runtime.workspace.path, runtime.recorder.listing()
    since = ((past and past.unlisted_since) or float("inf")) - FILE_CLOCK_LAG
    names = (
        name for name, state in now.items() if before.get(name) != state or state[0] / 1e9 >= since
    )
    paths = {str(folder / name) for name in names}
    if past:
        paths.update(
            p for p in past.files if p.startswith(f"{folder}{os.sep}") and os.path.isfile(p)
        )
    return sorted(map(runtime.scrub, paths))


def _finish(runtime: "Runtime", result: RunResult) -> None:
    try:
        runtime.recorder.check()
    except RunStopped as stop:
        if result.status == Status.SUCCESS:
            runtime.stopped_by, result.status = stop, Status.FAILED
            result.answer = f"{stop.message}\n\nThe answer so far:\n{result.answer}"
    result.answer, result.usage = runtime.scrub(result.answer), runtime.usage
    finished = events.AgentFinished if runtime.parent else events.RunFinished
    runtime.emit(finished(**dict(result)))

"""Keeps the interpreter and browser of a run that asked something, for when the answer comes."""

import asyncio

from app.runner import Runner
from app.runs.edges import size_of

PATIENCE_SECONDS = 300


class Standby:
    """It does not hold the run, which anyone may resume or delete in the meantime."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._kept: dict[str, tuple[Runner, int, asyncio.TimerHandle]] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def keep(self, runner: Runner) -> None:
        """Takes over a runner that has been entered."""
        run_id, journal = runner.runtime.run_id, runner.runtime.journal
        self._drop(run_id)
        timer = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._drop, run_id)
        self._kept[run_id] = runner, size_of(journal.path), timer
        journal.close()
        if len(self._kept) > self._room:
            self._drop(next(iter(self._kept)))

    def take(self, run_id: str) -> Runner | None:
        """None if it is gone, or if the run has gone on without it."""
        if run_id in self._kept:
            runner, size, timer = self._kept[run_id]
            if size == size_of(runner.runtime.journal.path):
                timer.cancel()
                return self._kept.pop(run_id)[0]
        self._drop(run_id)
        return None

    def _drop(self, run_id: str) -> None:
        if run_id in self._kept:
            runner, _, timer = self._kept.pop(run_id)
            timer.cancel()
            self._closing.add(closing := asyncio.create_task(runner.__aexit__(None, None, None)))
            closing.add_done_callback(self._closing.remove)

    async def close(self) -> None:
        for run_id in list(self._kept):
            self._drop(run_id)
        await asyncio.gather(*self._closing)

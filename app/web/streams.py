"""Reads a run's events as they are written, by this process or by any other."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from app.journal import NoSuchRun, is_type, journal_path, read_lines
from app.runs.edges import size_of
from app.web.board import Board
from app.web.queue import Queue

POLL_SECONDS = 0.05
LOOKS_PER_SECOND = 1000
"""Over all streams. With many open, each gets its events in larger batches."""
QUIET_SECONDS = 1.0
BATCH_BYTES = 2_000_000
Lines = list[tuple[int, bytes]]
"""Events as JSON, each with the offset to ask for next."""


class Streams:
    def __init__(self, home: Path, queue: Queue, board: Board) -> None:
        self._home, self._queue, self._board = home, queue, board
        self._waiters: dict[asyncio.Future[None], tuple[Path, int, float]] = {}

    def lines(self, run_id: str, offset: int, limit: int = 1000) -> Lines:
        found: Lines = []
        with suppress(NoSuchRun):  # it is still queued
            for end, line in read_lines(journal_path(self._home, run_id), offset):
                found.append((end, line.rstrip()))
                if len(found) == limit or end - offset > BATCH_BYTES:
                    break
        return found

    async def follow(self, run_id: str, offset: int = 0) -> AsyncIterator[Lines]:
        """Batches until the run is at rest. An empty one comes whenever it has been quiet."""
        journal, at_rest, patience = journal_path(self._home, run_id), False, 0.0
        while not self._queue.closed:
            size = size_of(journal)
            if size > offset and (batch := self.lines(run_id, offset)):
                offset, last = batch[-1]
                patience = 0 if is_type(last, "run_finished") else QUIET_SECONDS
                yield batch
                await asyncio.sleep(0)
                if offset < size:
                    continue
            elif at_rest:
                return
            if not (at_rest or await self._grows(journal, size, patience)):
                at_rest = await self._is_at_rest(run_id)  # then read once more, to miss nothing
                patience = min(2 * patience + POLL_SECONDS, QUIET_SECONDS)
                yield []

    async def _is_at_rest(self, run_id: str) -> bool:
        with suppress(NoSuchRun):
            return not (await self._board.get(run_id)).active
        return True

    async def _grows(self, journal: Path, size: int, patience: float) -> bool:
        if patience:
            loop = asyncio.get_running_loop()
            if not self._waiters:
                loop.call_later(POLL_SECONDS, self._look)
            waiter = loop.create_future()
            self._waiters[waiter] = journal, size, time.monotonic() + patience
            await waiter
        return size_of(journal) != size

    def _look(self) -> None:
        """One timer for all streams, since waking each of them costs far more than its `stat`."""
        now = time.monotonic()
        for waiter, (journal, size, deadline) in list(self._waiters.items()):
            if waiter.done() or now > deadline or size_of(journal) != size:
                del self._waiters[waiter]
                if not waiter.done():
                    waiter.set_result(None)
        if self._waiters:
            pause = max(POLL_SECONDS, len(self._waiters) / LOOKS_PER_SECOND)
            asyncio.get_running_loop().call_later(pause, self._look)

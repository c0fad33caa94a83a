"""Reads a run's events, also while another process writes them."""

import asyncio
from collections.abc import AsyncIterator
from itertools import islice
from pathlib import Path

from app.claim import is_held
from app.events import AnyEvent, RunFinished
from app.journal import NoSuchRun, parse_line, read_events, read_lines
from app.past import RunPast
from app.runs.catalog import get_run, journal_of


def read_run(run_id: str, home: Path | None = None) -> list[AnyEvent]:
    """Every event but the pieces of streamed text."""
    return list(read_events(journal_of(run_id, home), streamed_text=False))


def read_past(run_id: str, home: Path | None = None) -> RunPast:
    """Where the run stands: `.root` has its history, plan, result and pending approvals."""
    past = RunPast(read_run(run_id, home))
    if past.start is None:
        raise NoSuchRun(run_id)
    return past


def events_after(
    run_id: str, offset: int = 0, limit: int | None = None, home: Path | None = None
) -> list[tuple[int, AnyEvent]]:
    """Each event comes with the offset to ask for next. Only the new bytes are read."""
    path = journal_of(run_id, home)
    lines = islice(read_lines(path, offset), limit)
    return [(end, parse_line(path, end, line)) for end, line in lines]


async def follow(
    run_id: str, offset: int = 0, home: Path | None = None, interval: float = 0.05
) -> AsyncIterator[tuple[int, AnyEvent]]:
    """Like `events_after`, until the run's latest request has ended or its process has died."""
    folder = journal_of(run_id, home).parent
    latest = get_run(run_id, home)
    live = latest.live
    while True:
        going_on = live and is_held(folder)  # asked first, so that no last event is missed
        batch = events_after(run_id, offset, 1000, home)
        for offset, event in batch:
            if offset > latest.offset:
                live = not isinstance(event, RunFinished)
            yield offset, event
        if not batch and not going_on:
            return
        await asyncio.sleep(0 if batch else interval)

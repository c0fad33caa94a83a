"""Where a journal's requests start and finish, found without parsing what lies between."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from app.events import RunFinished, RunStarted
from app.journal import NoSuchRun, parse_line, read_lines

QUICK_BYTES = 300_000
T = TypeVar("T")


def edges(journal: Path, offset: int = 0) -> list[RunStarted | RunFinished]:
    """Empty for a run that has not started."""
    with suppress(NoSuchRun):
        lines = (
            each for each in read_lines(journal, offset) if each[1].startswith(b'{"type":"run_')
        )
        events = (parse_line(journal, *each) for each in lines)
        return [event for event in events if isinstance(event, RunStarted | RunFinished)]
    return []


def is_unfinished(journal: Path) -> bool:
    """The latest request is under way, or its process died."""
    return any(isinstance(event, RunStarted) for event in edges(journal)[-1:])


def size_of(journal: Path) -> int:
    try:
        return os.stat(journal).st_size
    except OSError:
        return 0


async def reading(journal: Path, read: Callable[[], T]) -> T:
    """Call `read` without holding up other runs. A short journal costs less than a thread."""
    return read() if size_of(journal) < QUICK_BYTES else await asyncio.to_thread(read)

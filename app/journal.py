"""The append-only record of a run: a header with the format version, then one event a line."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from app.events import AnyEvent, Event, parse_event

FORMAT = 1


def journal_path(home: Path, run_id: str) -> Path:
    return home / "runs" / run_id / "journal.jsonl"


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    def append(self, event: Event) -> None:
        if self._descriptor is None:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            if not os.fstat(self._descriptor).st_size:
                header = json.dumps({"type": "journal", "format": FORMAT})
                os.write(self._descriptor, f"{header}\n".encode())
        os.write(self._descriptor, f"{event.to_json()}\n".encode())

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


def read_events(path: Path) -> Iterator[AnyEvent]:
    with path.open("rb") as file:
        file.readline()
        yield from map(parse_event, file)

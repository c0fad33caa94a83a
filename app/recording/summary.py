"""A run in one line. It is saved beside the journal, so that listing runs reads none of those."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from app.claim import is_held, owner_only
from app.journal import FILE_NAME, NoSuchRun, UnreadableJournal, read_lines

SUMMARY_FILE = "summary.json"
TASK_CHARACTERS = 300
COUNTED = (b'{"type":"run_', b'{"type":"usage"', b'{"type":"step_started"', b'{"type":"forked"')

_decode = json.JSONDecoder().raw_decode


@dataclass
class Summary:
    run_id: str
    started: float = 0
    task: str = ""
    """The start of the first one."""
    agent: str = ""
    model: str = ""
    workspace: str = ""
    status: str = "running"
    """A `Status`, "running" or "unreadable". A run whose process died is "interrupted"."""
    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = 0.0
    offset: int = 0
    """How much of the journal this covers."""

    @property
    def live(self) -> bool:
        return self.status == "running"

    def catch_up(self, journal: Path) -> None:
        for self.offset, line in read_lines(journal, self.offset):  # noqa: B020
            if not line.startswith(COUNTED):
                continue
            match event := json.loads(line):
                case {"type": "step_started"}:
                    self.steps = event["step"]
                case {"type": "usage", "usage": usage}:
                    self.input_tokens += usage["input_tokens"]
                    self.output_tokens += usage["output_tokens"]
                    self.cached_tokens += usage["cached_tokens"]
                    unknown = self.cost is None or usage["cost"] is None
                    self.cost = None if unknown else self.cost + usage["cost"]
                case {"type": "run_started"}:
                    self.started, self.status = self.started or event["time"], "running"
                    self.task = self.task or (event["task"] or "")[:TASK_CHARACTERS]
                    self.agent, self.model = event["agent"], event["model"]
                    self.workspace = event["workspace"]
                case {"type": "run_finished"}:
                    self.status = event["status"]
                case {"type": "forked"}:
                    self.started = event["time"]

    def save(self, folder: Path) -> None:
        """Only for a run at rest. It is a cache: a torn or missing one is made up for."""
        with suppress(OSError), open(folder / SUMMARY_FILE, "wb", opener=owner_only) as file:
            file.write(json.dumps(vars(self)).encode())


def summarise(folder: str) -> Summary | None:
    """None if no run has started in this folder."""
    try:
        # Half the time of `open`, which counts with ten thousand runs.
        descriptor = os.open(f"{folder}/{SUMMARY_FILE}", os.O_RDONLY)
        try:
            return Summary(**_decode(os.read(descriptor, 16384).decode())[0])
        finally:
            os.close(descriptor)
    except (OSError, ValueError, TypeError):
        return _from_journal(Path(folder))


def _from_journal(folder: Path) -> Summary | None:
    summary = Summary(folder.name)
    try:
        summary.catch_up(folder / FILE_NAME)
        if summary.live and not is_held(folder):
            summary.status = "interrupted"
            summary.catch_up(folder / FILE_NAME)  # or it ended, or went on, just now
    except (NoSuchRun, FileNotFoundError):
        return None
    except (UnreadableJournal, OSError, ValueError, KeyError):
        summary.status, summary.started = "unreadable", summary.started or folder.stat().st_mtime
    return summary if summary.started else None

"""Runs by id: start, list, follow, resume, undo, fork, replay, export, delete. See docs/runs.md."""

from typing import TYPE_CHECKING

from app.lazy import lazy_exports

if TYPE_CHECKING:
    from app.claim import RunBusy, RunTakenOver
    from app.journal import NoSuchRun, UnreadableJournal
    from app.recording.summary import Summary
    from app.runs.catalog import delete_run, find_run, get_run, list_runs
    from app.runs.exporting import export
    from app.runs.forking import Fork, fork
    from app.runs.launch import reopen, resume, start
    from app.runs.reading import events_after, follow, read_past, read_run
    from app.runs.replaying import replay
    from app.runs.undoing import Undo, undo

__all__ = [
    "Fork",
    "NoSuchRun",
    "RunBusy",
    "RunTakenOver",
    "Summary",
    "Undo",
    "UnreadableJournal",
    "delete_run",
    "events_after",
    "export",
    "find_run",
    "follow",
    "fork",
    "get_run",
    "list_runs",
    "read_past",
    "read_run",
    "reopen",
    "replay",
    "resume",
    "start",
    "undo",
]

__getattr__ = lazy_exports(
    "app",
    {
        **dict.fromkeys(["RunBusy", "RunTakenOver"], "claim"),
        **dict.fromkeys(["NoSuchRun", "UnreadableJournal"], "journal"),
        "Summary": "recording.summary",
        **dict.fromkeys(["delete_run", "find_run", "get_run", "list_runs"], "runs.catalog"),
        "export": "runs.exporting",
        "replay": "runs.replaying",
        **dict.fromkeys(["Fork", "fork"], "runs.forking"),
        **dict.fromkeys(["reopen", "resume", "start"], "runs.launch"),
        **dict.fromkeys(["events_after", "follow", "read_past", "read_run"], "runs.reading"),
        **dict.fromkeys(["Undo", "undo"], "runs.undoing"),
    },
)

"""Takes back what a run did to its files, and nothing that anyone else did."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from stat import S_ISDIR
from typing import Literal

from app import events
from app.exceptions import ConfigError
from app.journal import CannotRecord, Journal
from app.recording.objects import EMPTY_TREE, LEFT_OUT, Files
from app.recording.snapshots import Snapshots
from app.runs.catalog import get_run, journal_of
from app.runs.checkout import check_out
from app.runs.reading import read_run
from app.runs.timeline import Timeline
from app.workspace import Workspace

Action = Literal["restore", "recreate", "delete"]


@dataclass
class Undo:
    """Paths are relative to `workspace`, and a folder's ends with a slash."""

    workspace: Path
    changes: dict[str, Action] = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)
    """Changed by the run, and perhaps by the user since. They are in `changes` only by force."""
    left_out: list[str] = field(default_factory=list)
    """Too big to store, so they stay as they are."""
    failed: dict[str, str] = field(default_factory=dict)
    applied: bool = False


def undo(
    run_id: str,
    step: int = 0,
    *,
    redo: bool = False,
    force: bool = False,
    confirm: Callable[[Undo], bool] = lambda plan: True,
    home: Path | None = None,
) -> Undo:
    """Put the files back as they were after `step`, or with `redo` before the last undo.

    `confirm` sees the plan first, and nothing changes unless it returns True.
    """
    with closing(Journal(journal_of(run_id, home))) as journal:
        journal.open(existing=True)
        snapshots = Snapshots(Workspace(Path(get_run(run_id, home).workspace)), journal.path.parent)
        timeline = Timeline(read_run(run_id, home), snapshots.objects)
        target = timeline.before_last_undo if redo else timeline.after_step(step)
        if target is None:
            raise ConfigError(f"The run {run_id} has no undo to take back.")
        folder = snapshots.workspace.path
        if all(moment.tree == EMPTY_TREE for moment in timeline.moments) and (
            not timeline.moments or not folder.is_dir()
        ):
            return Undo(folder)
        if not folder.is_dir():
            raise ConfigError(f"The workspace {folder} is gone. A fork gets its files back.")

        def snapshot(by_run: bool) -> events.SnapshotTaken:
            try:
                snapshots.take()
            except OSError as error:
                raise CannotRecord(journal.path.parent, error) from None
            return events.SnapshotTaken(step=timeline.steps, tree=snapshots.tree, by_run=by_run)

        timeline.add(before := snapshot(by_run=False))
        wanted = timeline.files(target)
        plan = _plan(folder, snapshots.files, wanted, *timeline.changed_since(target), force)
        if not confirm(plan) or not plan.changes:
            return plan
        if snapshot(by_run=False).tree != before.tree:
            raise ConfigError("The files changed just now, so nothing was undone. Try again.")
        journal.append(before.to_json())
        journal.append(events.FilesRestored(step=None if redo else step).to_json())
        journal.check()  # or this could not be undone in turn
        paths = [path.removesuffix("/") for path in plan.changes]
        plan.failed, plan.applied = check_out(snapshots.objects, folder, wanted, paths), True
        journal.append(snapshot(by_run=True).to_json())
        return plan


def _plan(
    folder: Path, now: Files, wanted: Files, by_run: set[str], by_user: set[str], force: bool
) -> Undo:
    left_out = {path for files in (now, wanted) for path in files if files[path] == LEFT_OUT}
    plan = Undo(folder, left_out=sorted(left_out))
    for path in sorted(by_run):
        above = map(str, PurePosixPath(path).parents)
        if now.get(path) == wanted.get(path) or path in left_out or left_out.intersection(above):
            continue
        name = f"{path}/" if S_ISDIR((wanted.get(path) or now[path]).mode) else path
        if path in by_user:
            plan.conflicts.append(name)
        if force or path not in by_user:
            exists: Action = "restore" if path in now else "recreate"
            plan.changes[name] = exists if path in wanted else "delete"
    return plan

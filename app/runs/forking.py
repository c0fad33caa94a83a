"""Makes a new run from the conversation and the files that an old one had at a step."""

import shutil
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from app import events
from app.config import Settings, default_settings
from app.events import AnyEvent
from app.exceptions import ConfigError
from app.journal import CannotRecord, Journal, NoSuchRun, journal_path
from app.recording.objects import LEFT_OUT, Objects
from app.runs.catalog import journal_of
from app.runs.checkout import check_out
from app.runs.reading import read_run
from app.runs.timeline import Timeline
from app.runtime import new_run_id
from app.workspace import OWN_FOLDER, Workspace


@dataclass
class Fork:
    run_id: str
    workspace: Path
    step: int
    left_out: list[str] = field(default_factory=list)
    """What the new folder lacks, as it was too big to store."""


def fork(
    run_id: str,
    step: int | None = None,
    *,
    settings: Settings | None = None,
    new_id: str | None = None,
    workspace: str | Path | None = None,
) -> Fork:
    """The new run is at rest after `step`, by default the last: `resume` it to go on."""
    settings = settings or default_settings()
    recorded = read_run(run_id, settings.home)
    objects = Objects(journal_of(run_id, settings.home).parent)
    timeline = Timeline(recorded, objects)
    step = timeline.steps if step is None else step
    moment = timeline.after_step(step)
    kept = _up_to(step, recorded)
    starts = [event for event in kept if isinstance(event, events.RunStarted)]
    if not starts:
        raise NoSuchRun(run_id)
    old_folder = starts[-1].workspace

    new_id = new_id or new_run_id()
    journal = Journal(journal_path(settings.home, new_id))
    folder = Workspace(Path(workspace or settings.workspace_root / new_id)).path
    if journal.path.exists():
        raise ConfigError(f"There already is a run {new_id}.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ConfigError(f"A fork needs a new or empty folder, and {folder} is neither.")
    files = timeline.files(moment) if timeline.moments else {}
    made = Fork(new_id, folder, step, [path for path in files if files[path] == LEFT_OUT])

    if timeline.moments and not any(isinstance(event, events.SnapshotTaken) for event in kept):
        kept.append(events.SnapshotTaken(step=0, tree=timeline.moments[0].tree, by_run=False))
    kept.append(events.Forked(parent=run_id, step=step, parent_workspace=old_folder))
    try:
        with closing(journal):
            journal.open()
            folder.mkdir(parents=True, exist_ok=True)
            if objects.folder.exists():
                drafts = shutil.ignore_patterns("draft-*")
                shutil.copytree(objects.folder, Objects(journal.path.parent).folder, ignore=drafts)
            stored = [path for path in files if files[path] != LEFT_OUT]
            for path, reason in check_out(objects, folder, files, stored).items():
                raise ConfigError(f"Cannot write {folder / path}: {reason}.")
            _copy_long_outputs(Workspace(Path(old_folder)), Workspace(folder))
            journal.append("\n".join(_moved(event, made, old_folder).to_json() for event in kept))
            journal.check()
    except OSError as error:
        raise CannotRecord(folder, error) from None
    return made


def _up_to(step: int, recorded: list[AnyEvent]) -> list[AnyEvent]:
    """Without usage, since the old run has paid for that."""
    kept: list[AnyEvent] = []
    reached, begun = 0, False
    for event in recorded:
        if isinstance(event, events.StepStarted):
            if event.step > step:
                break
            reached = event.step
        elif isinstance(event, events.RunStarted):
            if begun and reached == step:  # a resume after a crash
                break
            begun = True
        if not isinstance(event, events.UsageReported):
            kept.append(event)
        if isinstance(event, events.RunFinished) and reached == step:
            break
    return kept


def _moved(event: AnyEvent, made: Fork, old_folder: str) -> AnyEvent:
    if isinstance(event, events.RunStarted):
        event.run_id, event.workspace = made.run_id, str(made.workspace)
    elif isinstance(event, events.RunFinished | events.AgentFinished):
        event.run_id = made.run_id
        event.files = [path.replace(old_folder, str(made.workspace), 1) for path in event.files]
    return event


def _copy_long_outputs(old: Workspace, new: Workspace) -> None:
    """The history points at them, and snapshots do not hold them."""
    for path in (old.path / OWN_FOLDER).glob("*"):
        name = f"{OWN_FOLDER}/{path.name}"
        with suppress(OSError), old.open(name) as original, new.create(name)[1] as copy:
            shutil.copyfileobj(original, copy)

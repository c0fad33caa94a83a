"""A run's snapshots in order, and who changed the files before each."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from app import events
from app.exceptions import ConfigError
from app.recording.objects import Files, Objects

Author = Literal["run", "undo", "user", "either"]
"""It is "either" after a crash in a call, whose work cannot be told from later edits."""


@dataclass
class Moment:
    step: int
    tree: str
    author: Author


class Timeline:
    def __init__(self, recorded: Iterable[events.Event], objects: Objects) -> None:
        self.objects = objects
        self.moments: list[Moment] = []
        self.steps = 0
        self.before_last_undo: int | None = None
        self._calls = 0
        self._unrecorded = self._undoing = False
        for event in recorded:
            self.add(event)

    def add(self, event: events.Event) -> None:
        match event:
            case events.StepStarted():
                self.steps, self._unrecorded = event.step, False
            case events.ToolStarted():
                self._calls += 1
            case events.ToolFinished() if self._calls:
                self._calls, self._unrecorded = self._calls - 1, True
            case events.FilesRestored():
                self.before_last_undo = len(self.moments) - 1
                self._undoing = self._unrecorded = True
            case events.SnapshotTaken(by_run=True):
                self.moments.append(
                    Moment(event.step, event.tree, "undo" if self._undoing else "run")
                )
                self._undoing = self._unrecorded = False
            case events.SnapshotTaken():
                unsure = self._calls or self._unrecorded
                self.moments.append(Moment(event.step, event.tree, "either" if unsure else "user"))
                self._calls, self._undoing, self._unrecorded = 0, False, False
            case events.RunFinished() | events.Forked():
                self._calls, self._unrecorded = 0, False

    def after_step(self, step: int) -> int:
        """The index of the moment. Step 0 is before the run."""
        if not 0 <= step <= self.steps:
            raise ConfigError(f"There is no step {step}: the run has steps 0 to {self.steps}.")
        reached = (
            index
            for index, moment in enumerate(self.moments)
            if moment.step < step or (moment.author == "run" and moment.step == step > 0)
        )
        return max(reached, default=0)

    def files(self, index: int) -> Files:
        return self.objects.files(self.moments[index].tree)

    def changed_since(self, index: int) -> tuple[set[str], set[str]]:
        """The paths that the run may have changed since then, and those that the user may have."""
        by_run: set[str] = set()
        by_user: set[str] = set()
        before = self.files(index)
        for author, moments in groupby(self.moments[index + 1 :], lambda moment: moment.author):
            after = self.objects.files(list(moments)[-1].tree)
            paths = {path for path, _ in before.items() ^ after.items()}
            by_run |= paths if author != "user" else set()
            by_user |= paths if author in ("user", "either") else set()
            before = after
        return by_run, by_user

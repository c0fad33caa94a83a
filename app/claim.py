"""Who may write a run. The system drops the lock when its process ends, however that happens.

A holder that is only paused keeps its lock, so a later attempt number goes past it: each attempt
locks a file of its own, and removes the earlier ones. Whose file is gone has lost the run.
"""

import os
import sys
import time
from pathlib import Path

from app.exceptions import ConfigError, RunStopped

PATIENCE = 0.1
"""In seconds. Someone who only looks whether a run is held takes its lock for a moment."""


class RunBusy(ConfigError):
    """Someone else holds the run."""


class RunTakenOver(RunStopped):
    def __init__(self, run_id: str) -> None:
        super().__init__(f"Stopped: a later attempt has taken over the run {run_id}.")


class Claim:
    def __init__(self, folder: Path, attempt: int | None = None) -> None:
        latest = max(_attempts(folder), default=0)
        self.folder, self.attempt = folder, latest if attempt is None else attempt
        if self.attempt < latest:
            raise RunTakenOver(folder.name)
        self._path = folder / f"lock.{self.attempt}"
        self._file = open(self._path, "ab", opener=owner_only)  # noqa: SIM115
        try:
            self._wait_for_lock()
            attempts = _attempts(folder)
            if max(attempts, default=0) > self.attempt:
                raise RunTakenOver(folder.name)
            self.displaced = [each for each in attempts if each < self.attempt]
            for each in self.displaced:
                (folder / f"lock.{each}").unlink(missing_ok=True)
        except BaseException:
            self.close()
            raise

    def _wait_for_lock(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while not _lock(self._file.fileno(), shared=False):
            if time.monotonic() > deadline:
                raise RunBusy(
                    f"The run {self.folder.name} is in use. Wait for it to end, or stop it first."
                )
            time.sleep(0.005)

    def check(self) -> None:
        # Not a stat: opening is what makes a network file system ask its server.
        try:
            os.close(os.open(self._path, os.O_RDONLY))
        except FileNotFoundError:
            raise RunTakenOver(self.folder.name) from None

    def close(self) -> None:
        self._file.close()


def is_held(folder: Path) -> bool:
    try:
        with (folder / f"lock.{max(_attempts(folder), default=0)}").open("rb") as file:
            return not _lock(file.fileno(), shared=True)
    except FileNotFoundError:
        return False


def owner_only(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def _attempts(folder: Path) -> list[int]:
    numbers = (name.removeprefix("lock.") for name in os.listdir(folder))
    return [int(number) for number in numbers if number.isdecimal()]


def _lock(descriptor: int, shared: bool) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True

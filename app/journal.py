"""The append-only record of a run: a header with the format version, then one event a line."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from functools import lru_cache
from io import FileIO
from pathlib import Path
from typing import TYPE_CHECKING

from app.claim import Claim, RunBusy, RunTakenOver, owner_only
from app.exceptions import ConfigError, RunStopped

if TYPE_CHECKING:
    from app.events import AnyEvent

FORMAT = 1
HEADER = b'{"type":"journal","format":%d}\n' % FORMAT
RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")
ID_RULE = "An id is up to 100 letters, digits, - and _."
FILE_NAME = "journal.jsonl"


class NoSuchRun(ConfigError):
    def __init__(self, run_id: str) -> None:
        hint = "See: openmanus runs" if RUN_ID.fullmatch(run_id) else ID_RULE
        super().__init__(f"There is no run {run_id[:120]!r}. {hint}")


class UnreadableJournal(ConfigError):
    pass


class CannotRecord(RunStopped):
    def __init__(self, folder: Path, error: OSError) -> None:
        super().__init__(
            f"Stopped, because the run cannot be recorded in {folder}: {error.strerror}. "
            "Make room or put that right, and then resume it."
        )


@lru_cache(maxsize=1024)  # a busy server asks thousands of times a second
def journal_path(home: Path, run_id: str) -> Path:
    if not RUN_ID.fullmatch(run_id):
        raise NoSuchRun(run_id)
    return home / "runs" / run_id / FILE_NAME


class Journal:
    """Lines wait in memory while it is closed or the disk is full, so the file never has a gap."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.failure: RunStopped | None = None
        """Why the file is behind, if it is."""
        self._attempt: int | None = None
        self._held: tuple[Claim, FileIO] | None = None
        self._waiting = bytearray()
        self._size = 0

    def open(self, *, existing: bool = False, attempt: int | None = None) -> None:
        """Claim the run. Unless it is `existing`, nobody else may have added a request to it."""
        if self._held:
            return
        self._attempt = self._attempt if attempt is None else attempt
        try:
            self.path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
            claim = Claim(self.path.parent, self._attempt)
            try:
                self._held = claim, self._open_file(claim, existing)
            finally:
                if not self._held:
                    claim.close()
        except OSError as error:
            raise CannotRecord(self.path.parent, error) from None
        self.failure = None
        if not self._size and not self._waiting.startswith(HEADER):
            self._waiting[:0] = HEADER

    def _open_file(self, claim: Claim, existing: bool) -> FileIO:
        if self.path.exists():
            if claim.displaced:
                self._leave_behind(claim)
            size = self._size
            for end, line in read_lines(self.path, size):
                if not existing and is_type(line, "run_started"):
                    raise RunBusy(f"The run {claim.folder.name} went on elsewhere. Resume it.")
                size = end
            self._size = size
        else:
            self._size = 0
        file = FileIO(self.path, "a", opener=owner_only)
        try:
            claim.check()
            file.truncate(self._size)  # drops a torn last line
        except BaseException:
            file.close()
            raise
        return file

    def _leave_behind(self, claim: Claim) -> None:
        """Go on in a copy, so that whatever an earlier holder still writes reaches nobody."""
        for attempt in claim.displaced:
            (claim.folder / f"copy.{attempt}").unlink(missing_ok=True)
        copy = claim.folder / f"copy.{claim.attempt}"
        shutil.copy(self.path, copy)
        claim.check()
        copy.replace(self.path)

    def append(self, line: str) -> None:
        """Never raises. Call `check` before doing anything that the line announces."""
        if isinstance(self.failure, RunTakenOver):
            return
        self._waiting += f"{line}\n".encode()
        if not self._held:
            return
        claim, file = self._held
        try:
            if self.failure:
                file.truncate(self._size)
            written = 0
            while written < len(self._waiting):
                written += os.write(file.fileno(), self._waiting[written:])
            self._size += written
            self._waiting.clear()
            # After the write: a line that passes this is in the copy of any later attempt.
            claim.check()
            self.failure = None
        except RunTakenOver as stop:
            self.failure = stop
        except OSError as error:
            self.failure = CannotRecord(claim.folder, error)

    def check(self) -> None:
        if self.failure:
            raise self.failure
        if self._held:
            self._held[0].check()

    def close(self) -> None:
        if self._held:
            claim, file = self._held
            file.close()
            claim.close()
            self._held = None


def is_type(line: bytes, event_type: str) -> bool:
    """Tells without parsing, as `type` is the first key of every line."""
    return line.startswith(b'{"type":"%b"' % event_type.encode())


def read_lines(path: Path, offset: int = 0) -> Iterator[tuple[int, bytes]]:
    """Each whole line from the byte `offset` on, with the offset of the line after it."""
    try:
        file = path.open("rb")
    except (FileNotFoundError, NotADirectoryError):
        raise NoSuchRun(path.parent.name) from None
    with file:
        _check_header(path, file.readline(1000))
        if offset > file.tell():
            if offset >= os.fstat(file.fileno()).st_size:
                return
            file.seek(offset - 1)
            file.readline()  # an offset inside a line moves on to the next
        position = file.tell()
        for line in file:
            if not line.endswith(b"\n"):  # torn by a crash, or being written right now
                return
            position += len(line)
            yield position, line


def _check_header(path: Path, line: bytes) -> None:
    if HEADER.startswith(line):
        return
    try:
        version = int(json.loads(line)["format"])
    except (ValueError, KeyError, TypeError):
        raise UnreadableJournal(f"{path} is not a journal.") from None
    if version > FORMAT:
        raise UnreadableJournal(
            f"The run {path.parent.name} is in journal format {version}, and this version of "
            f"openmanus reads up to format {FORMAT}. Upgrade it."
        )


def parse_line(path: Path, end: int, line: bytes) -> "AnyEvent":
    from app.events import parse_event  # listing runs needs no pydantic

    try:
        return parse_event(line)
    except ValueError:
        raise UnreadableJournal(
            f"{path} is damaged: the line at byte {end - len(line)} is not an event."
        ) from None


def read_events(path: Path, streamed_text: bool = True) -> Iterator["AnyEvent"]:
    """`streamed_text` is most of a journal's lines, and each reply repeats it whole."""
    for end, line in read_lines(path):
        if streamed_text or not is_type(line, "text_delta"):
            yield parse_line(path, end, line)

"""Work that a server has accepted for a run: a folder of letters under `OPENMANUS_HOME`.

The folder exists for as long as the run needs a worker. A letter is removed once the journal
holds it, and an empty folder can be removed but a full one cannot, so nothing is lost in a crash
or between the server and a worker on another machine.
"""

import asyncio
import errno
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from app.journal import journal_path
from app.schema import Data


class Letter(Data):
    """With no text and no approval, it means "go on"."""

    text: str | None = None
    files: list[str] = []
    """Absolute paths in the workspace."""
    approve: bool = False
    calls: list[tuple[str | None, str]] = []
    """The source and id of the calls that `approve` is about, so that it can reach no others."""
    cancel: bool = False
    """Stops the request under way, and takes back the letters before this one."""
    agent: str = "manus"
    workspace: str = ""
    """With `agent`, read only if the run has not started yet."""

    @property
    def words(self) -> str:
        """For a request that is under way, which takes text only."""
        attached = f"\n\nAttached: {', '.join(self.files)}" if self.files else ""
        return (self.text or "") + attached


@dataclass(frozen=True)
class Mailbox:
    home: Path
    run_id: str
    opened: int
    """In milliseconds. It tells this mailbox from the run's earlier ones."""
    bell: asyncio.Event = field(default_factory=asyncio.Event)

    @classmethod
    def open(cls, home: Path, run_id: str) -> "Mailbox":
        mailbox = cls(home, run_id, time.time_ns() // 10**6)
        mailbox.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        mailbox.folder.mkdir(mode=0o700, exist_ok=True)
        return mailbox

    @classmethod
    def all(cls, home: Path) -> list["Mailbox"]:
        """Oldest first."""
        folders = (path for path in home.glob("queue/*.*") if path.suffix[1:].isdecimal())
        found = (cls(home, path.stem, int(path.suffix[1:])) for path in folders)
        return sorted(found, key=lambda mailbox: mailbox.opened)

    @cached_property
    def folder(self) -> Path:
        return self.home / "queue" / f"{self.run_id}.{self.opened}"

    @cached_property
    def journal(self) -> Path:
        return journal_path(self.home, self.run_id)

    def is_open(self) -> bool:
        return self.folder.exists()

    def post(self, letter: Letter) -> bool:
        """False if the mailbox has been closed."""
        draft = self.folder.with_name(f"draft-{os.urandom(8).hex()}")
        try:
            draft.write_bytes(letter.model_dump_json().encode())
            draft.rename(self.folder / f"{time.time_ns()}-{os.urandom(2).hex()}")
        except FileNotFoundError:
            return False
        finally:
            draft.unlink(missing_ok=True)
        self.bell.set()
        return True

    async def wait(self, seconds: float) -> None:
        """Until it is worth looking again. Only a letter from this process rings the bell."""
        timer = asyncio.get_running_loop().call_later(seconds, self.bell.set)
        await self.bell.wait()
        self.bell.clear()
        timer.cancel()

    def letters(self) -> dict[str, Letter]:
        """By name, oldest first."""
        letters = {}
        with suppress(FileNotFoundError):
            for name in sorted(os.listdir(self.folder)):
                try:
                    letters[name] = Letter.model_validate_json((self.folder / name).read_bytes())
                except (FileNotFoundError, ValueError):  # just taken, or emptied by a power cut
                    self.remove(name)
        return letters

    def is_cancelled(self) -> bool:
        return any(letter.cancel for letter in self.letters().values())

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def close(self) -> bool:
        """False if a letter is still in it."""
        try:
            self.folder.rmdir()
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.ENOENT):
                raise
            return error.errno == errno.ENOENT
        return True

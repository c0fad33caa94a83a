"""Work that a server has accepted for a run: a folder of letters under `OPENMANUS_HOME`.

The folder exists for as long as the run needs a worker. A letter is removed once the journal
holds it, and an empty folder can be removed but a full one cannot, so nothing is lost in a crash
or between the server and a worker on another machine.
"""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from app.schema import Data


class Letter(Data):
    """With no text and no approval, it means "go on"."""

    text: str | None = None
    files: list[str] = Field(default_factory=list)
    """Absolute paths in the workspace."""
    approve: bool | None = None
    cancel: bool = False
    agent: str = "manus"
    workspace: str | None = None
    """With `agent`, read only if the run has not started yet."""


@dataclass(frozen=True)
class Mailbox:
    home: Path
    run_id: str
    opened: int
    """In milliseconds. It tells this mailbox from the run's earlier ones."""

    @classmethod
    def open(cls, home: Path, run_id: str) -> "Mailbox":
        mailbox = cls(home, run_id, time.time_ns() // 10**6)
        mailbox.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        mailbox.folder.mkdir(mode=0o700, exist_ok=True)
        return mailbox

    @classmethod
    def all(cls, home: Path) -> list["Mailbox"]:
        """Oldest first."""
        found = (
            cls(home, path.stem, int(path.suffix[1:])) for path in home.glob("queue/?*.[0-9]*")
        )
        return sorted(found, key=lambda mailbox: mailbox.opened)

    @property
    def folder(self) -> Path:
        return self.home / "queue" / f"{self.run_id}.{self.opened}"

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
        return True

    def letters(self) -> dict[str, Letter]:
        """By name, oldest first."""
        letters = {}
        with suppress(FileNotFoundError):
            for name in sorted(os.listdir(self.folder)):
                with suppress(FileNotFoundError):
                    letters[name] = Letter.model_validate_json((self.folder / name).read_bytes())
        return letters

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def close(self) -> bool:
        """False if a letter is still in it."""
        with suppress(OSError):
            self.folder.rmdir()
        return not self.folder.exists()

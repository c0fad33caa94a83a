"""The folder that a run works in, as seen from outside the sandbox.

The model's code can plant symlinks here, so what we write follows none and replaces nothing.
"""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from filecmp import cmp
from itertools import count, islice
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import BinaryIO

from app.exceptions import ConfigError, ToolError

OWN_FOLDER = ".openmanus"
"""Long outputs and other files of ours that the model may read. Never listed as results."""
PRIVATE = {OWN_FOLDER, ".git", "__pycache__", ".pytest_cache"}
UNLISTED = {".venv", "node_modules"}
MAX_ENTRIES = 50_000
"""How many files and folders are looked at, so that no workspace stalls a run."""

Listing = dict[str, tuple[int, int]]
"""Relative path to modification time in nanoseconds, and size."""


class Workspace:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()

    @staticmethod
    def is_unlisted(name: str) -> bool:
        return name.rpartition("/")[2] in UNLISTED

    def scan(self, limit: int = MAX_ENTRIES) -> Iterator[tuple[str, os.stat_result | None]]:
        """Each entry's relative path and status, shallow ones first, and none that is `PRIVATE`.

        A folder has no status if it is `UNLISTED`, unreadable or past the limit.
        """
        folders: list[tuple[str, os.stat_result | None]] = [("", None)]
        effort = 4 * limit  # what it may cost to find out that folders do not fit
        for folder, status in folders:
            found = None
            if effort > 0 and not self.is_unlisted(folder):
                found = _look_into(f"{self.path}/{folder}", limit)
                effort -= limit + 10 if found is None else len(found)
            if folder or found is None:
                yield folder or ".", None if found is None else status
            prefix, inner = folder and f"{folder}/", []
            limit -= len(found or [])
            for name, status in found or []:
                if S_ISDIR(status.st_mode):
                    inner.append((-status.st_mtime_ns, prefix + name, status))
                else:
                    yield prefix + name, status
            # If not all fit, those that changed last are the ones that matter.
            folders += [(name, status) for _, name, status in sorted(inner)]

    def walk(self) -> Iterator[tuple[str, os.stat_result]]:
        """Each regular file's relative path and status, shallow ones first."""
        return ((name, s) for name, s in self.scan() if s and S_ISREG(s.st_mode))

    def open(self, name: str) -> BinaryIO:
        """Open a regular file to read, through no symlink, even one that is being swapped in."""
        *folders, base = name.split("/")
        if {*folders, base} & {"", ".."}:
            raise FileNotFoundError(errno.ENOENT, "Not a path in the workspace", name)
        if os.open not in os.supports_dir_fd:
            return self.inside(name).open("rb")
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            for part in [*folders, base]:
                outer, descriptor = descriptor, os.open(part, flags, dir_fd=descriptor)
                os.close(outer)
            if not S_ISREG(os.fstat(descriptor).st_mode):
                raise FileNotFoundError(errno.ENOENT, "Not a regular file", name)
        except OSError:
            os.close(descriptor)
            raise
        return open(descriptor, "rb")

    def listing(self) -> Listing:
        return {name: (status.st_mtime_ns, status.st_size) for name, status in self.walk()}

    def written_since(self, before: Listing) -> list[str]:
        changed = (name for name, state in self.listing().items() if before.get(name) != state)
        return sorted(str(self.path / name) for name in changed)

    def inside(self, path: str | Path) -> Path:
        """The real location of `path`, which must be in the workspace."""
        resolved = (self.path / path).resolve()
        if not resolved.is_relative_to(self.path):
            raise ToolError(f"{path} is outside the workspace {self.path}.")
        return resolved

    def create(self, name: str) -> tuple[Path, BinaryIO]:
        """Open a new file at the relative path `name`, numbered if that is taken."""
        wanted = Path(name)
        folder = self.inside(wanted.parent)
        folder.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            path = folder / (
                f"{wanted.stem}-{number}{wanted.suffix}" if number > 1 else wanted.name
            )
            with suppress(FileExistsError):
                return path, path.open("xb")  # exclusive creation also refuses a symlink
        raise AssertionError

    def save(self, name: str, content: bytes) -> Path:
        path, file = self.create(name)
        with file:
            file.write(content)
        return path

    def save_aside(self, stem: str, suffix: str, content: bytes) -> str:
        """Keep something that is too big for the conversation. Returns its relative path."""
        if not os.path.lexists(self.path / OWN_FOLDER / ".gitignore"):
            self.save(f"{OWN_FOLDER}/.gitignore", b"*\n")
        path = self.save(f"{OWN_FOLDER}/{stem}-{os.urandom(3).hex()}{suffix}", content)
        return path.relative_to(self.path).as_posix()

    def clip(self, text: str, limit: int) -> str:
        """Cut long text to its head and tail, and say where the whole is."""
        if len(text) <= limit:
            return text
        path = self.save_aside("output", ".txt", text.encode())
        kept = limit // 2
        marker = f"[... {len(text) - 2 * kept} characters left out; the whole is in {path} ...]"
        return f"{text[:kept]}\n{marker}\n{text[len(text) - kept :]}"

    def add_input(self, source: str | Path) -> Path:
        """Copy one of the user's files in, unless it is here already."""
        source = Path(source).expanduser().absolute()
        if not source.is_file():
            problem = (
                "is a folder: use it as the workspace" if source.is_dir() else "does not exist"
            )
            raise ConfigError(f"The input {source} {problem}.")
        if source.resolve().is_relative_to(self.path):
            return source.resolve()
        twin = self.path / source.name
        try:
            if twin.is_file() and not twin.is_symlink() and cmp(source, twin, shallow=False):
                return twin
            with source.open("rb") as original:
                path, copy = self.create(source.name)
                with copy:
                    shutil.copyfileobj(original, copy)
        except OSError as error:
            raise ConfigError(f"Cannot copy {source} in: {error.strerror}.") from None
        return path


def _look_into(folder: str, limit: int) -> list[tuple[str, os.stat_result]] | None:
    """None if the folder cannot be read, or has more than `limit` entries."""
    found = []
    try:
        with ExitStack() as stack:
            handle: int | str = folder
            if os.scandir in os.supports_fd:  # spares the system the whole path for each entry
                handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                stack.callback(os.close, handle)
            entries = list(islice(stack.enter_context(os.scandir(handle)), limit + 1))
            if len(entries) > limit:
                return None
            for entry in entries:
                if entry.name not in PRIVATE:
                    try:  # noqa: SIM105 (`suppress` would double the time)
                        found.append((entry.name, entry.stat(follow_symlinks=False)))
                    except FileNotFoundError:
                        pass
    except OSError:
        return None
    return found

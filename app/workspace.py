"""The folder that a run works in, as seen from outside the sandbox.

The model's code can plant symlinks here, so what we write follows none and replaces nothing.
"""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from filecmp import cmp
from itertools import count
from pathlib import Path
from stat import S_ISREG
from typing import BinaryIO
from zlib import crc32

from app.exceptions import ConfigError, ToolError
from app.scanning import OWN_FOLDER, Scanner, State

__all__ = ["OWN_FOLDER", "Listing", "Workspace"]

Listing = dict[str, tuple[int, int]]
"""Relative path to modification time in nanoseconds, and size."""


class Workspace:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.scanner = Scanner(str(self.path))

    def walk(self) -> Iterator[tuple[str, os.stat_result]]:
        """Each regular file's relative path and status, shallow ones first."""
        for name, _ in self._files():
            with suppress(OSError):
                yield name, os.lstat(f"{self.path}/{name}")

    def _files(self) -> Iterator[tuple[str, State]]:
        entries = (entry for _, found in self.scanner.scan() for entry in (found or {}).items())
        return (entry for entry in entries if S_ISREG(entry[1][0]))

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
        return {name: (state[2], state[1]) for name, state in self._files()}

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
        path = self.save(f"{OWN_FOLDER}/{stem}-{crc32(content) >> 8:06x}{suffix}", content)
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

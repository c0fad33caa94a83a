"""File operations. They run inside the sandbox, so its limits hold for them too."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable
from contextlib import suppress

from .wire import MAX_CONTENT

UNLISTED = {".git", ".venv", "node_modules", "__pycache__"}


def _status_of_regular(path: str) -> os.stat_result:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError("it is a folder")
    if not stat.S_ISREG(status.st_mode):  # a pipe or device might never end
        raise OSError("it is not a regular file")
    return status


def read(path: str, offset: int = 0, length: int | None = None) -> bytes:
    size = _status_of_regular(path).st_size
    if length is None and size > MAX_CONTENT:
        raise OSError(f"it is over {MAX_CONTENT // 10**6} MB: work on it with code")
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read() if length is None else file.read(length)


def write(path: str, content: bytes, append: bool = False, mode: int | None = None) -> None:
    """Replace the file in one step, keeping its permissions. A symlink stays one."""
    path = os.path.realpath(path)
    old = _status_of_regular(path) if os.path.exists(path) else None
    if old and mode is None and not os.access(path, os.W_OK):
        raise PermissionError("it is read-only")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    draft = os.path.join(os.path.dirname(path), f".{os.urandom(6).hex()}.tmp")
    try:
        if append:
            return _write_in_place(path, "ab", content)
        _write_in_place(draft, "xb", content)
    except PermissionError:
        if append or not old:
            raise
        return _write_in_place(path, "wb", content)  # the file is in reach, its folder is not
    except OSError:
        remove(draft)
        raise
    if old:
        with suppress(OSError, AttributeError):
            os.chown(draft, old.st_uid, old.st_gid)
        mode = stat.S_IMODE(old.st_mode) if mode is None else mode
    try:
        if mode is not None:
            os.chmod(draft, mode)
        os.replace(draft, path)
    finally:
        remove(draft)


def _write_in_place(path: str, mode: str, content: bytes) -> None:
    with open(path, mode) as file:
        file.write(content)


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def remove_tree(path: str) -> None:
    import shutil

    for folder, children, _ in os.walk(path):  # package caches have read-only folders
        for child in (os.path.join(folder, name) for name in children):
            if not os.path.islink(child):
                with suppress(OSError):
                    os.chmod(child, 0o700)
    shutil.rmtree(path, ignore_errors=True)


def outline(path: str, limit: int) -> list[str]:
    """Two levels of a folder, the first level first. Folders end with a slash."""

    def entries(folder: str) -> list[str]:
        with os.scandir(os.path.join(path, folder)) as found:
            return sorted(folder + entry.name + "/" * entry.is_dir() for entry in found)

    names = entries("")
    for name in [name for name in names if name.endswith("/")]:
        if len(names) <= limit and name[:-1] not in UNLISTED and not name.startswith("."):
            with suppress(OSError):
                names += entries(name)
    return names[: limit + 1]


def state_of(status: os.stat_result) -> tuple[int, ...]:
    return status.st_mtime_ns, status.st_size, status.st_mode & 0o777


def states(path: str) -> dict[str, tuple[int, ...]]:
    """Each regular file beneath `path`. A folder that cannot be read is listed with no state."""
    found: dict[str, tuple[int, ...]] = {}
    folders = [""]
    for folder in folders:
        try:
            with os.scandir(os.path.join(path, folder)) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{folder}{entry.name}/")
                    elif entry.is_file(follow_symlinks=False):
                        found[folder + entry.name] = state_of(entry.stat(follow_symlinks=False))
        except OSError:
            found[folder[:-1] or "."] = ()
    return found


QUERIES: dict[str, Callable[..., object]] = {"remove": remove, "outline": outline, "states": states}

"""Looks at a tree of files again and again, at a bounded cost. It runs before every step."""

import os
import time
from collections.abc import Iterator
from itertools import islice
from stat import S_ISDIR

OWN_FOLDER = ".openmanus"
"""Long outputs and other files of ours that the model may read. Never listed as results."""
PRIVATE = {OWN_FOLDER, ".git", "__pycache__", ".pytest_cache"}
UNLISTED = {".venv", "node_modules"}
MAX_ENTRIES = 30_000
"""How many files and folders are looked at, so that no workspace stalls a run."""

State = tuple[int, int, int, int]
"""Mode, size, and the times of modification and of change in nanoseconds."""


def is_unlisted(path: str) -> bool:
    return path.rpartition("/")[2] in UNLISTED


def is_fresh(changed_at: int, seen_at: int) -> bool:
    """File times tick coarsely: what has just changed may change again, and look the same."""
    return abs(seen_at - changed_at) < (20_000_000 if changed_at % 10**9 else 2 * 10**9)


class Scanner:
    def __init__(self, root: str) -> None:
        self._root = root
        self._listed: dict[str, tuple[tuple[int, int], dict[str, str]]] = {}
        """Reading a folder costs as much as the rest, and its own time tells when to do it."""

    def scan(self, limit: int = MAX_ENTRIES) -> Iterator[tuple[str, dict[str, State] | None]]:
        """Each folder, shallow ones first, with the state of what is in it by relative path.

        None for a folder that is `UNLISTED`, unreadable or past the limit. The top one is "".
        """
        folders = [""]
        effort = 3 * limit  # what it may cost to find out that folders do not fit
        for folder in folders:
            found = None
            if effort > 0 and not is_unlisted(folder):
                found = self._look_into(folder, limit)
                effort -= limit + 100 if found is None else len(found)
            if found:
                limit -= len(found)
                inner = [(-state[2], name) for name, state in found.items() if S_ISDIR(state[0])]
                # If not all fit, those that changed last are the ones that matter.
                folders += [name for _, name in sorted(inner)]
            yield folder, found

    def _look_into(self, folder: str, limit: int) -> dict[str, State] | None:
        path, handle, found, lstat = f"{self._root}/{folder}", None, {}, os.lstat
        try:
            if (names := self._names(folder, limit)) is None:
                return None
            if os.stat in os.supports_dir_fd:  # spares the system the whole path for each entry
                handle = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            for relative, name in names.items():
                try:
                    s = lstat(name if handle else f"{path}/{name}", dir_fd=handle)
                except FileNotFoundError:
                    continue
                found[relative] = s.st_mode, s.st_size, s.st_mtime_ns, s.st_ctime_ns
        except OSError:
            return None
        finally:
            if handle is not None:
                os.close(handle)
        return found

    def _names(self, folder: str, limit: int) -> dict[str, str] | None:
        path, now = f"{self._root}/{folder}", time.time_ns()
        status = os.stat(path)
        version = status.st_mtime_ns, status.st_ctime_ns
        if (known := self._listed.get(folder)) and known[0] == version:
            return known[1] if len(known[1]) <= limit else None
        with os.scandir(path) as entries:
            names = list(islice((e.name for e in entries if e.name not in PRIVATE), limit + 1))
        if len(names) > limit:
            return None
        by_path = {f"{folder}/{name}" if folder else name: name for name in names}
        # FAT, with its whole seconds, does not keep a folder's time up to date.
        if status.st_mtime_ns % 10**9 and not any(is_fresh(each, now) for each in version):
            self._listed[folder] = version, by_path
        return by_path

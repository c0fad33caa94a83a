"""Turns the workspace into a git tree, reading only the files that changed since the last one."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISDIR, S_ISLNK, S_ISREG

from app.recording.objects import LEFT_OUT, Entry, Files, Objects
from app.scanning import MAX_ENTRIES, State, is_fresh, is_unlisted
from app.workspace import Listing, Workspace

MAX_FILE_BYTES = 25_000_000
MAX_TOTAL_BYTES = 250_000_000

UNSEEN = (0, 0, 0, 0)
"""The state of a folder that was not looked into."""
Contents = Iterable[tuple[str, bytes | None]]


@dataclass
class Scan:
    time: int
    states: dict[str, State]
    complete: bool

    def listing(self) -> Listing:
        return {name: (s[2], s[1]) for name, s in self.states.items() if S_ISREG(s[0])}


class Snapshots:
    def __init__(self, workspace: Workspace, run_folder: Path) -> None:
        self.workspace, self.objects = workspace, Objects(run_folder)
        self.files: Files = {}
        self.tree = ""
        self._trees: dict[str, str] = {}
        self._stored: dict[str, State] = {}
        self._busy = threading.Lock()  # a cancelled run leaves its thread to finish

    def scan(self, limit: int = MAX_ENTRIES) -> Scan:
        scan = Scan(time.time_ns(), {}, complete=True)
        for folder, found in self.workspace.scanner.scan(limit):
            if found is None:
                scan.states[folder or "."] = UNSEEN
                scan.complete &= is_unlisted(folder)
            else:
                scan.states.update(found)
        return scan

    def changed(self, scan: Scan) -> list[str]:
        if scan.states == self._stored:
            return []
        return [name for name, state in scan.states.items() if self._stored.get(name) != state]

    def read(self, scan: Scan) -> Iterator[tuple[str, bytes | None]]:
        """What is new in `scan`, with None for what cannot be kept. Small files go first."""
        changed = self.changed(scan)
        if not changed:
            return
        kept = (name for name in self.files.keys() - set(changed) if self.files[name] != LEFT_OUT)
        room = MAX_TOTAL_BYTES - sum(scan.states.get(name, UNSEEN)[1] for name in kept)
        for name in sorted(changed, key=lambda name: scan.states[name][1]):
            mode, size, *_ = scan.states[name]
            content = None
            try:
                if S_ISDIR(mode):
                    content = b""
                elif S_ISLNK(mode):
                    content = os.fsencode(os.readlink(self.workspace.path / name))
                elif S_ISREG(mode) and size <= min(room, MAX_FILE_BYTES):
                    with self.workspace.open(name) as file:
                        content = file.read(size)
                    room -= size
            except OSError:  # unreadable, or gone again
                pass
            yield name, content

    def store(self, scan: Scan, contents: Contents) -> None:
        with self._busy:
            if self.tree and scan.states == self._stored:
                return
            files = {name: entry for name, entry in self.files.items() if name in scan.states}
            stored = dict(scan.states)
            for name, content in contents:
                mode, _, *times = scan.states[name]
                if content is None:
                    files[name] = LEFT_OUT
                elif S_ISDIR(mode):
                    files[name] = Entry(mode)
                else:
                    files[name] = Entry(mode, self.objects.add_blob(content))
                    if any(is_fresh(each, scan.time) for each in times):
                        stored[name] = (mode, 0, 0, 0)  # so that it is read again next time
            if files != self.files or not self.tree:
                self.tree = self._add_tree(files)
            self.files, self._stored = files, stored

    def _add_tree(self, files: Files) -> str:
        """Only the folders above a change are written again."""
        changed = [name for name, entry in files.items() if self.files.get(name) != entry]
        for name in [*changed, *(self.files.keys() - files.keys())]:
            self._trees.pop(name, None)
            while name := name.rpartition("/")[0]:
                self._trees.pop(name, None)
        return self.objects.add_tree(files, self._trees)

    def take(self) -> Scan:
        scan = self.scan()
        self.store(scan, self.read(scan))
        return scan

    def left_out(self) -> list[str]:
        return sorted(name for name, entry in self.files.items() if entry == LEFT_OUT)

"""Collects output in constant memory: head and tail are kept, and the whole goes to a file."""

from __future__ import annotations

import os
from contextlib import suppress
from io import FileIO
from threading import Lock

KEPT = 7_000
MAX_SAVED = 2_000_000_000
"""An endless loop must not fill the disk."""
OWN_FOLDER = ".openmanus"
CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Capture:
    def __init__(self, workspace: str) -> None:
        self.workspace = workspace
        self.lock = Lock()
        self._clear()

    def _clear(self) -> None:
        self.head = self.tail = b""
        self.size = self.saved = 0
        self.name = ""
        self.file: FileIO | None = None

    def add(self, chunk: bytes) -> None:
        with self.lock:
            self.size += len(chunk)
            if not self.name:
                self.head += chunk
                if self.size <= 2 * KEPT:
                    return
                chunk, self.head = self.head, self.head[:KEPT]
                self._open()
            self.tail = (self.tail + chunk[-KEPT:])[-KEPT:]
            if self.file and self.saved == self.size - len(chunk) < MAX_SAVED:
                with suppress(OSError):
                    self.saved += self.file.write(chunk)

    def _open(self) -> None:
        self.name = f"{OWN_FOLDER}/output-{os.urandom(4).hex()}.txt"
        folder = os.path.join(self.workspace, OWN_FOLDER)
        if os.path.islink(folder):
            return
        with suppress(OSError):
            os.makedirs(folder, exist_ok=True)
            self.file = FileIO(os.path.join(self.workspace, self.name), "x")
            with open(os.path.join(folder, ".gitignore"), "x") as ignore:
                ignore.write("*\n")

    def take(self) -> bytes:
        with self.lock:
            output = self._cut() if self.name else self.head
            if self.file:
                self.file.close()
            self._clear()
        return output

    def _cut(self) -> bytes:
        """Cut between lines where one ends nearby, and never inside a UTF-8 character."""
        end, start = self.head.rfind(b"\n", KEPT // 2), self.tail.find(b"\n", 0, KEPT // 2)
        head = self.head[:end] if end > 0 else self.head.rstrip(CONTINUATION_BYTES)[:-1]
        tail = self.tail[start + 1 :].lstrip(CONTINUATION_BYTES if start < 0 else b"")
        if self.saved == self.size:
            where = f"the whole is in {self.name}"
        elif self.saved:
            where = f"the first {self.saved} are in {self.name}"
        else:
            where = f"{self.name} could not be written"
        marker = f"\n[... {self.size - len(head) - len(tail)} bytes left out; {where} ...]\n"
        return head + marker.encode() + tail

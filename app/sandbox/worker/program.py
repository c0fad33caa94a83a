"""A persistent interpreter or shell. It ends each command's output with a mark and the status."""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from subprocess import Popen
from threading import Lock

from . import processes, shells
from .capture import Capture
from .environment import Environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STOP, EXITED = "stop", "exited"
GRACE_SECONDS = 0.7
SIGKILL_STATUSES = (-9, 137)


class Program:
    def __init__(self, environment: Environment, language: str) -> None:
        self.environment, self.language = environment, language
        self.token = os.urandom(8).hex()
        self.process: Popen[bytes] | None = None
        self.capture = Capture(environment.workspace)
        self.news: SimpleQueue[Any] = SimpleQueue()
        """For the command under way: its status, or STOP or EXITED."""
        self.busy = Lock()
        self.memory_kills = 0
        self.wrap: Callable[[bytes, str], bytes] = lambda code, _: b"%d\n%s" % (len(code), code)

    def run(
        self, code: bytes, timeout: float, news: SimpleQueue[Any]
    ) -> tuple[dict[str, Any], bytes]:
        with self.busy:
            if not news.empty():
                return {}, b""  # cancelled while it waited for its turn
            if self.process and self.process.poll() is not None:
                self.kill()
            report: dict[str, Any] = {"is_new": not self.process}
            process = self.process or self._start()
            self.news = news
            processes.in_thread(self._send, process, code)
            status = self._wait(timeout)
            if status == STOP:
                report["timed_out"] = True
                status = self._interrupt(process)
            if status in (STOP, EXITED):
                self.kill()
                status, report["ended"] = process.returncode, True
            if status in SIGKILL_STATUSES and processes.memory_kills() > self.memory_kills:
                self.memory_kills, report["out_of_memory"] = processes.memory_kills(), True
            return {**report, "status": status}, self.capture.take()

    def kill(self) -> None:
        process, self.process = self.process, None
        if process:
            processes.kill(process)
            self.reader.join(GRACE_SECONDS)

    def _start(self) -> Popen[bytes]:
        workspace = self.environment.workspace
        os.makedirs(workspace, exist_ok=True)
        variables = self.environment.variables()
        if self.language == "python":
            command = self.environment.interpreter(self.token)
        else:
            command, self.wrap = shells.driver(shells.find_shell(), self.token)
        self.memory_kills = processes.memory_kills()
        self.process = process = processes.start(command, workspace, variables)
        self.reader = processes.in_thread(self._read, process)
        processes.in_thread(self._watch, process)
        return process

    def _send(self, process: Popen[bytes], code: bytes) -> None:
        assert process.stdin
        try:
            process.stdin.write(self.wrap(code, self.token))
            process.stdin.flush()
        except OSError:
            if self.process is process:
                self.news.put(EXITED)

    def _wait(self, seconds: float) -> Any:
        try:
            return self.news.get(timeout=seconds)
        except Empty:
            return STOP

    def _interrupt(self, process: Popen[bytes]) -> Any:
        """Python keeps its variables if it heeds Ctrl-C, and its children can be found."""
        if self.language != "python" or not processes.LINUX:
            return STOP
        process.send_signal(signal.SIGINT)
        processes.kill_descendants(process.pid)
        status = self._wait(GRACE_SECONDS)
        processes.kill_descendants(process.pid)
        return status

    def _watch(self, process: Popen[bytes]) -> None:
        process.wait()
        processes.kill(process)
        if self.process is process:
            self.news.put(EXITED)

    def _read(self, process: Popen[bytes]) -> None:
        """Runs between commands too, so that a background job never waits for a reader."""
        assert process.stdout
        mark = re.compile(b"\x1e" + self.token.encode() + rb"(-?\d+)\n")
        held = b""
        with process.stdout, suppress(OSError):
            while chunk := os.read(process.stdout.fileno(), 65536):
                chunk = held + chunk
                if found := mark.search(chunk):
                    self.capture.add(chunk[: found.start()] + chunk[found.end() :])
                    self.news.put(int(found[1]))
                    held = b""
                    continue
                start = chunk.rfind(b"\x1e", -32)  # this may be the first half of a mark
                chunk, held = (chunk, b"") if start < 0 else (chunk[:start], chunk[start:])
                self.capture.add(chunk)
        self.capture.add(held)

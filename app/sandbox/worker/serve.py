"""Answers the host's requests, each in a thread, until the host is gone. Then leaves nothing."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import suppress
from queue import SimpleQueue
from threading import Lock

from . import files, processes
from .environment import Environment
from .program import STOP, Program
from .wire import pack, unpack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Worker:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.programs: dict[tuple[str, str], Program] = {}
        self.running: dict[int, SimpleQueue[Any]] = {}
        self.sending = Lock()

    def serve(self) -> None:
        self.send({"ready": True})
        while True:
            request, content = unpack(sys.stdin.buffer)
            number, action = request.pop("id"), request.pop("action")
            if action == "cancel":
                self.running.get(number, SimpleQueue()).put(STOP)
                continue
            self.running[number] = SimpleQueue()
            processes.in_thread(self.answer, number, action, request, content)

    def answer(self, number: int, action: str, request: dict[str, Any], content: bytes) -> None:
        try:
            reply, content = self.act(number, action, request, content)
        except Exception as error:
            reason = getattr(error, "strerror", None) or str(error)
            reply, content = {"error": reason, "kind": type(error).__name__}, b""
        del self.running[number]
        self.send({"id": number, **reply}, content)

    def send(self, header: dict[str, Any], content: bytes = b"") -> None:
        with self.sending, suppress(OSError):
            sys.stdout.buffer.write(pack(header, content))
            sys.stdout.buffer.flush()

    def act(
        self, number: int, action: str, request: dict[str, Any], content: bytes
    ) -> tuple[dict[str, Any], bytes]:
        if action == "run":
            key = request["session"], request["language"]
            program = self.programs.setdefault(key, Program(self.environment, key[1]))
            return program.run(content, request["timeout"], self.running[number])
        if action == "end":
            for language in request["languages"]:
                with suppress(KeyError):
                    self.programs.pop((request["session"], language)).kill()
            return {}, b""
        os.makedirs(self.environment.workspace, exist_ok=True)
        path = os.path.join(self.environment.workspace, request.pop("path"))
        if action == "read":
            return {}, files.read(path, **request)
        if action == "write":
            files.write(path, content, **request)
            return {}, b""
        return {"value": files.QUERIES[action](path, **request)}, b""


def main(scratch: str, workspace: str, packages: list[str] | None = None) -> None:
    # `pkill python` is meant for the model's own programs. A handler is not inherited by them.
    signal.signal(signal.SIGTERM, lambda *_: None)
    processes.adopt_orphans()
    processes.return_free_memory()
    worker = Worker(Environment(scratch, workspace, packages))
    try:
        with suppress(EOFError):
            worker.serve()
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    finally:
        processes.kill_all()
        os.chdir(os.path.dirname(scratch))
        files.remove_tree(scratch)
        os._exit(0)

"""Requests to one worker. Threads do the waiting, so any event loop will do, or several."""

import asyncio
import json
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from io import BufferedReader, RawIOBase
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import IO, Any, Protocol

from app.sandbox.core.exceptions import SandboxError, SandboxUnavailable
from app.sandbox.worker.wire import pack, unpack

Reply = tuple[dict[str, Any], bytes]

BOOTSTRAP = "import sys; exec(sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))"
"""For `python -I -c`. It runs the installer, which is the first thing that the host sends."""
INSTALLER = """
import os, sys
os.makedirs(options["scratch"] + "/sandbox_worker")
for name in list(sources):
    with open(options["scratch"] + "/sandbox_worker/" + name, "w", encoding="utf-8") as file:
        file.write(sources.pop(name))
sys.path.insert(0, options["scratch"])
from sandbox_worker.serve import main
main(**options)
"""


class Channel(Protocol):
    """What a back end provides: the input and output of a Python that runs `BOOTSTRAP`."""

    options: dict[str, Any]
    """The arguments of `worker.serve.main`."""
    output: IO[bytes]

    def send(self, data: bytes) -> None: ...

    def close(self) -> str:
        """End the worker and all that it started. Returns what it wrote to standard error."""


def stream_of(chunks: Iterator[bytes]) -> IO[bytes]:
    class Chunks(RawIOBase):
        rest = memoryview(b"")

        def readable(self) -> bool:
            return True

        def readinto(self, buffer: Any) -> int:
            self.rest = self.rest or memoryview(next(filter(None, chunks), b""))
            size = min(len(buffer), len(self.rest))
            buffer[:size], self.rest = self.rest[:size], self.rest[size:]
            return size

    return BufferedReader(Chunks())


def installer(options: dict[str, Any]) -> bytes:
    files = Path(__file__).with_name("worker").glob("*.py")
    sources = {file.name: file.read_text(encoding="utf-8") for file in files}
    program = f"options = {options!a}\nsources = {json.dumps(sources)}\n{INSTALLER}".encode()
    return b"%d\n%s" % (len(program), program)


class Connection:
    def __init__(self, name: str, open_channel: Callable[[], Channel]) -> None:
        self.failure: SandboxError | None = None
        """Set once the worker is gone."""
        self.has_answered = False
        self._name = name
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._waiting: dict[int, Future[Reply]] = {}
        self._numbers = count()
        self._lock = Lock()
        self._over = Event()
        self._closed: Future[None] = Future()
        self._channel: Channel | None = None
        Thread(target=self._live, args=(open_channel,), daemon=True).start()

    async def ask(self, action: str, content: bytes = b"", **arguments: Any) -> Reply:
        number, reply = next(self._numbers), Future[Reply]()
        with self._lock:
            if self.failure:
                raise self.failure
            self._waiting[number] = reply
        self._outbox.put(pack({"id": number, "action": action, **arguments}, content))
        try:
            return await asyncio.wrap_future(reply)
        except asyncio.CancelledError:
            self._outbox.put(pack({"id": number, "action": "cancel"}))
            raise

    async def close(self) -> None:
        self._over.set()
        if self._channel:  # else it is still opening, maybe for minutes, and closes by itself
            await asyncio.shield(asyncio.wrap_future(self._closed))

    def _live(self, open_channel: Callable[[], Channel]) -> None:
        try:
            self._channel = channel = open_channel()
            Thread(target=self._listen, args=(channel,), daemon=True).start()
            Thread(target=self._speak, args=(channel,), daemon=True).start()
            self._over.wait()
            self._outbox.put(None)
            reason = channel.close()
        except Exception as error:
            reason = str(error)
        reason = reason.strip()[-1000:]
        with self._lock:
            if self.has_answered:
                message = "The sandbox ended. The next call gets a new Python and shell."
                self.failure = SandboxError(f"{message} {reason}".strip())
            else:
                self.failure = SandboxUnavailable(
                    f"Cannot start the {self._name} sandbox: {reason}"
                )
        for reply in list(self._waiting.values()):
            with suppress(InvalidStateError):
                reply.set_exception(self.failure)
        self._closed.set_result(None)

    def _speak(self, channel: Channel) -> None:
        with suppress(Exception):
            channel.send(installer(channel.options))
            while data := self._outbox.get():
                channel.send(data)
        self._over.wait(1)  # a worker that is gone may still have its reason on the way
        self._over.set()

    def _listen(self, channel: Channel) -> None:
        with suppress(Exception), channel.output:  # anything but a proper message is the end
            self.has_answered = unpack(channel.output)[0]["ready"]
            while True:
                header, content = unpack(channel.output)
                with suppress(InvalidStateError):
                    self._waiting.pop(header.pop("id")).set_result((header, content))
        self._over.set()

"""The one interface. A back end only says how to start the worker."""

import asyncio
import os
from abc import ABC, abstractmethod
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from app.config import SandboxSettings
from app.events import Event, Listener, emit
from app.sandbox.connection import Channel, Connection, Reply
from app.sandbox.core.exceptions import (
    SandboxError,
    SandboxFileError,
    SandboxFileNotFound,
    SandboxIsAFolder,
)
from app.sandbox.text import decode
from app.sandbox.worker.wire import MAX_CONTENT

Language = Literal["python", "shell"]
PATIENCE_SECONDS = 60
"""How much longer than a call's timeout the worker may be silent before it is replaced."""


@dataclass
class Execution:
    output: str
    """Both streams in the order of writing. When long, its head and tail."""
    status: int
    timed_out: bool = False
    out_of_memory: bool = False
    ended: bool = False
    """The interpreter or shell is gone with its state. The next call starts a new one."""
    was_restarted: bool = False
    """It had ended between calls, so this call ran in a new one."""


async def ask(connection: Connection, action: str, content: bytes = b"", **arguments: Any) -> Reply:
    """One request, with the worker's errors as ours."""
    path = arguments.get("path", "")
    if len(content) > MAX_CONTENT:
        raise SandboxFileError(f"{path or 'The code'} is over {MAX_CONTENT // 10**6} MB.")
    timeout = arguments.get("timeout", 0) + PATIENCE_SECONDS if connection.has_answered else None
    try:
        async with asyncio.timeout(timeout):
            reply, content = await connection.ask(action, content, **arguments)
    except TimeoutError:
        await connection.close()
        raise SandboxError("The sandbox stopped answering. The next call gets a new one.") from None
    if "error" not in reply:
        return reply, content
    if path and reply["kind"] == "FileNotFoundError":
        raise SandboxFileNotFound(f"{path} was not found.")
    error = SandboxIsAFolder if reply["kind"] == "IsADirectoryError" else SandboxFileError
    raise error(f"Cannot {action} {path or 'that'}: {reply['error'].rstrip('.')}.")


class Sandbox(ABC):
    """Cheap to make: nothing starts before the first call, and it can start again after `close`."""

    name: str
    network: bool
    needs_approval = False
    """Nothing could confine, and the user did not choose that: each command must be approved."""

    def __init__(self, workspace: Path, config: SandboxSettings) -> None:
        self.workspace = workspace
        self.config = config
        self.connection: Connection | None = None

    @abstractmethod
    def describe(self) -> str:
        """What the model is told about platform, shell, working folder, reach and network."""

    @abstractmethod
    def open(self, notify: Listener) -> Channel:
        """Start the worker. This runs in a thread of its own."""

    def advice(self, failure: str) -> str | None:
        """What the model can do, if this back end's limits may have caused the failure."""
        return None

    def connect(self) -> Connection:
        if not self.connection or self.connection.failure:
            loop, context = asyncio.get_running_loop(), copy_context()

            def notify(event: Event) -> None:
                loop.call_soon_threadsafe(emit, event, context=context)

            self.connection = Connection(self.name, lambda: self.open(notify))
        return self.connection

    async def request(self, action: str, content: bytes = b"", **arguments: Any) -> Reply:
        try:
            return await ask(self.connect(), action, content, **arguments)
        except SandboxFileError as error:
            if advice := self.advice(error.message):
                raise type(error)(f"{error.message} {advice}") from None
            raise

    def locate(self, path: str) -> str:
        """What the worker calls `path`. Relative paths start at the workspace."""
        return os.path.expanduser(path)

    async def read_file(self, path: str) -> bytes:
        return (await self.request("read", path=self.locate(path)))[1]

    async def write_file(self, path: str, content: bytes) -> None:
        """Atomic. Missing folders are made."""
        await self.request("write", content, path=self.locate(path))

    async def remove_file(self, path: str) -> None:
        await self.request("remove", path=self.locate(path))

    async def outline(self, path: str, limit: int) -> list[str]:
        """Two levels of a folder. More than `limit` names mean that there are more."""
        return list(
            (await self.request("outline", path=self.locate(path), limit=limit))[0]["value"]
        )

    async def close(self) -> None:
        connection, self.connection = self.connection, None
        if connection:
            await connection.close()


class Session:
    """One agent's interpreter and shell."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.name = os.urandom(6).hex()
        self._turns = {"python": asyncio.Lock(), "shell": asyncio.Lock()}
        self._has_state: set[Language] = set()

    async def run(self, language: Language, code: str, timeout: float | None = None) -> Execution:
        timeout = timeout or self.sandbox.config.timeout
        if "\0" in code:
            raise SandboxError("The code contains a NUL character. Write it as an escape.")
        details = {"session": self.name, "language": language, "timeout": timeout}
        async with self._turns[language]:
            reply, output = await self.sandbox.request(
                "run", code.encode(errors="replace"), **details
            )
        is_new = reply.pop("is_new")
        execution = Execution(decode(output), **reply)
        execution.was_restarted = is_new and language in self._has_state
        (self._has_state.discard if execution.ended else self._has_state.add)(language)
        return execution

    async def end(self, *languages: Language) -> None:
        self._has_state -= set(languages)
        if (connection := self.sandbox.connection) and connection.has_answered:
            with suppress(SandboxError):
                await ask(connection, "end", session=self.name, languages=languages)

    async def close(self) -> None:
        await self.end("python", "shell")

"""What Docker and Daytona share: a Linux of its own, with the workspace mounted or copied."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from app.config import SandboxSettings
from app.events import Notice, emit
from app.sandbox.base import Sandbox, ask
from app.sandbox.connection import BOOTSTRAP, Connection, Reply
from app.sandbox.core.exceptions import SandboxError
from app.sandbox.mirror import Mirror

START = [
    "sh",
    "-c",
    'python=$(command -v python3 || command -v python) || { echo "the image has no Python" >&2; '
    'exit 1; }; exec "$python" -I -c "$0"',
    BOOTSTRAP,
]
DEFAULT_MEMORY = 4 * 2**30


class Container(Sandbox):
    copies = True
    """The workspace cannot be mounted, so changed files travel before and after each call."""

    def __init__(self, workspace: Path, config: SandboxSettings) -> None:
        super().__init__(workspace, config)
        self.network = bool(config.network_enabled)
        scratch = f"/tmp/openmanus-{os.urandom(4).hex()}"
        self.options = {"scratch": scratch, "workspace": config.work_dir}
        self.variables = {"HOME": f"{scratch}/home", "USER": "sandbox", "LANG": "C.UTF-8"}
        self._mirrors: dict[Connection, Mirror] = {}

    def describe(self) -> str:
        reach = "".join(f", and {path} is there too" for path in self.config.allow)
        return (
            f"Code runs in a Linux container. The working folder is {self.config.work_dir}{reach}. "
            f"The network is {'on' if self.network else 'off, so nothing can be installed'}."
        )

    def locate(self, path: str) -> str:
        if Path(path).is_relative_to(self.workspace):
            path = Path(path).relative_to(self.workspace).as_posix()
        return str(PurePosixPath(self.config.work_dir, path))

    async def request(self, action: str, content: bytes = b"", **arguments: Any) -> Reply:
        if not self.copies:
            return await super().request(action, content, **arguments)
        connection = self.connect()
        if connection not in self._mirrors:
            self._mirrors = {connection: Mirror(self.workspace, partial(ask, connection))}
        mirror = self._mirrors[connection]
        await mirror.push()
        reply = await ask(connection, action, content, **arguments)
        if action not in ("read", "outline"):
            await self._pull(mirror)
        return reply

    async def _pull(self, mirror: Mirror) -> None:
        for problem in await mirror.pull():
            emit(Notice(text=f"Not copied back from the sandbox: {problem}", level="warning"))

    async def close(self) -> None:
        """Background jobs and interrupted calls may have left results."""
        connection = self.connection
        try:
            if connection in self._mirrors and connection and connection.has_answered:
                with suppress(SandboxError):
                    await self._pull(self._mirrors.pop(connection))
        finally:
            await super().close()

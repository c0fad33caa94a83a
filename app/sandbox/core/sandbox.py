"""One container, driven by hand."""

import os
import tempfile
from pathlib import Path
from typing import Self

from app.config import SandboxSettings
from app.sandbox.base import Session
from app.sandbox.core.exceptions import (
    SandboxError,
    SandboxFileNotFound,
    SandboxIsAFolder,
    SandboxResourceError,
    SandboxTimeoutError,
)
from app.sandbox.docker import Docker
from app.sandbox.mirror import download, place, remote_states, upload
from app.sandbox.text import decode
from app.sandbox.worker.files import remove_tree, states

__all__ = ["DockerSandbox", "SandboxSettings", "Terminal"]


class Terminal:
    """A shell that keeps its folder and variables."""

    def __init__(self, backend: Docker) -> None:
        self.session = Session(backend)

    async def run_command(self, cmd: str, timeout: float | None = None) -> str:
        """Both streams, stripped. A failing command is not an exception."""
        ran = await self.session.run("shell", cmd, timeout)
        if ran.timed_out:
            raise SandboxTimeoutError(f"The command timed out. Its output so far:\n{ran.output}")
        if ran.out_of_memory:
            raise SandboxResourceError("The command was killed for going over the memory limit.")
        return ran.output.strip()

    async def close(self) -> None:
        await self.session.close()


class DockerSandbox:
    """Relative paths start at `config.work_dir`, which is empty unless a folder is bound there."""

    def __init__(
        self, config: SandboxSettings | None = None, volume_bindings: dict[str, str] | None = None
    ) -> None:
        self.config = config or SandboxSettings()
        self.volume_bindings = volume_bindings or {}
        self._backend: Docker | None = None
        self._terminal: Terminal | None = None

    @property
    def backend(self) -> Docker:
        if not self._backend:
            raise SandboxError("The sandbox is not running: call create() first.")
        return self._backend

    @property
    def terminal(self) -> Terminal:
        self._terminal = self._terminal or Terminal(self.backend)
        return self._terminal

    async def create(self) -> Self:
        if self._backend:
            return self
        folder = Path(tempfile.gettempdir()).resolve() / f"openmanus-{os.urandom(8).hex()}"
        self._backend = Docker(folder, self.config, self.volume_bindings)
        folder.mkdir(mode=0o700)
        try:
            await self._backend.outline(".", 0)
        except BaseException:
            await self.cleanup()
            raise
        return self

    async def run_command(self, cmd: str, timeout: float | None = None) -> str:
        return await self.terminal.run_command(cmd, timeout)

    async def read_file(self, path: str) -> str:
        return decode(await self.backend.read_file(path))

    async def write_file(self, path: str, content: str) -> None:
        await self.backend.write_file(path, content.encode())

    async def copy_from(self, src_path: str, dst_path: str) -> None:
        """A file, or a folder's regular files. Nothing lands outside `dst_path`."""
        ask, source, target = self.backend.request, self.backend.locate(src_path), Path(dst_path)
        try:
            await ask("read", path=source, length=0)
        except SandboxIsAFolder:
            for name, state in (await remote_states(ask, source)).items():
                if not state:
                    raise SandboxError(f"Cannot read {source}/{name}.") from None
                await download(ask, f"{source}/{name}", place(target, name), state[2])
        else:
            await download(ask, source, target / Path(source).name if target.is_dir() else target)

    async def copy_to(self, src_path: str, dst_path: str) -> None:
        ask, source, target = self.backend.request, Path(src_path), self.backend.locate(dst_path)
        if not source.exists():
            raise SandboxFileNotFound(f"{src_path} was not found.")
        if not source.is_dir():
            return await upload(ask, source, target)
        for name in states(src_path):
            await upload(ask, source / name, f"{target}/{name}")
        return None

    async def cleanup(self) -> None:
        backend, self._backend, self._terminal = self._backend, None, None
        if backend:
            await backend.close()
            remove_tree(str(backend.workspace))

    async def __aenter__(self) -> Self:
        return await self.create()

    async def __aexit__(self, *exc_info: object) -> None:
        await self.cleanup()

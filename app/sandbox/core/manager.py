"""A bounded pool of containers that removes the idle ones."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

from app.config import SandboxSettings
from app.sandbox.core.exceptions import SandboxUnavailable
from app.sandbox.core.sandbox import DockerSandbox
from app.sandbox.docker import ensure_image


class SandboxManager:
    def __init__(
        self, max_sandboxes: int = 100, idle_timeout: float = 3600, cleanup_interval: float = 300
    ) -> None:
        self.max_sandboxes = max_sandboxes
        self.idle_timeout = idle_timeout
        self.cleanup_interval = cleanup_interval
        self._sandboxes: dict[str, DockerSandbox] = {}
        self._last_used: dict[str, float] = {}
        self._in_use: Counter[str] = Counter()
        self._sweeper: asyncio.Task[None] | None = None

    async def ensure_image(self, image: str) -> bool:
        """Pull the image if it is missing. False if that fails."""
        import docker

        def pull() -> None:
            with docker.from_env().api as api:
                ensure_image(api, image, lambda event: None)

        try:
            await asyncio.to_thread(pull)
        except SandboxUnavailable:
            return False
        return True

    async def create_sandbox(
        self, config: SandboxSettings | None = None, volume_bindings: dict[str, str] | None = None
    ) -> str:
        if len(self._sandboxes) >= self.max_sandboxes:
            raise RuntimeError(f"Maximum number of sandboxes ({self.max_sandboxes}) reached")
        self._sweeper = self._sweeper or asyncio.create_task(self._sweep())
        sandbox_id = os.urandom(8).hex()
        self._sandboxes[sandbox_id] = DockerSandbox(config, volume_bindings)
        try:
            async with self.sandbox_operation(sandbox_id) as sandbox:
                await sandbox.create()
        except BaseException:
            await self.delete_sandbox(sandbox_id)
            raise
        return sandbox_id

    async def get_sandbox(self, sandbox_id: str) -> DockerSandbox:
        if sandbox_id not in self._sandboxes:
            raise KeyError(f"Sandbox {sandbox_id} not found")
        self._last_used[sandbox_id] = time.monotonic()
        return self._sandboxes[sandbox_id]

    @asynccontextmanager
    async def sandbox_operation(self, sandbox_id: str) -> AsyncIterator[DockerSandbox]:
        """Inside this block the sandbox does not count as idle."""
        sandbox = await self.get_sandbox(sandbox_id)
        self._in_use[sandbox_id] += 1
        try:
            yield sandbox
        finally:
            self._in_use -= Counter([sandbox_id])
            if sandbox_id in self._sandboxes:
                self._last_used[sandbox_id] = time.monotonic()

    async def delete_sandbox(self, sandbox_id: str) -> None:
        self._last_used.pop(sandbox_id, None)
        if sandbox := self._sandboxes.pop(sandbox_id, None):
            await sandbox.cleanup()

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(self.cleanup_interval)
            await self._cleanup_idle_sandboxes()

    async def _cleanup_idle_sandboxes(self) -> None:
        oldest = time.monotonic() - self.idle_timeout
        idle = {name for name, used in self._last_used.items() if used < oldest}
        await asyncio.gather(*map(self.delete_sandbox, idle - set(self._in_use)))

    async def cleanup(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
            self._sweeper = None
        await asyncio.gather(*map(self.delete_sandbox, list(self._sandboxes)))

    def get_stats(self) -> dict[str, Any]:
        return {
            "total_sandboxes": len(self._sandboxes),
            "active_operations": self._in_use.total(),
            "max_sandboxes": self.max_sandboxes,
            "idle_timeout": self.idle_timeout,
            "cleanup_interval": self.cleanup_interval,
        }

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.cleanup()

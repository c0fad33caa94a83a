"""A handle that exists before its container does."""

from app.config import SandboxSettings
from app.sandbox.core.sandbox import DockerSandbox


class LocalSandboxClient:
    def __init__(self) -> None:
        self.sandbox = DockerSandbox()

    async def create(
        self, config: SandboxSettings | None = None, volume_bindings: dict[str, str] | None = None
    ) -> None:
        await self.sandbox.cleanup()
        self.sandbox = await DockerSandbox(config, volume_bindings).create()

    async def run_command(self, command: str, timeout: float | None = None) -> str:
        return await self.sandbox.run_command(command, timeout)

    async def copy_from(self, container_path: str, local_path: str) -> None:
        await self.sandbox.copy_from(container_path, local_path)

    async def copy_to(self, local_path: str, container_path: str) -> None:
        await self.sandbox.copy_to(local_path, container_path)

    async def read_file(self, path: str) -> str:
        return await self.sandbox.read_file(path)

    async def write_file(self, path: str, content: str) -> None:
        await self.sandbox.write_file(path, content)

    async def cleanup(self) -> None:
        await self.sandbox.cleanup()


BaseSandboxClient = LocalSandboxClient


def create_sandbox_client() -> LocalSandboxClient:
    return LocalSandboxClient()

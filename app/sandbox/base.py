from pathlib import Path


class Sandbox:
    """Cheap to make: nothing starts before the first call, and it can start again after `close`."""

    name = "none"
    network = True
    needs_approval = False
    """Nothing could confine, and the user did not choose that: each command must be approved."""

    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace

    def describe(self) -> str:
        """What the model is told about platform, shell, working folder, reach and network."""
        return f"The working folder is {self.workspace}."

    async def read_file(self, path: str) -> bytes:
        return (self.workspace / path).read_bytes()

    async def write_file(self, path: str, content: bytes) -> None:
        (self.workspace / path).write_bytes(content)

    async def close(self) -> None:
        pass

"""A shell in the sandbox that keeps its folder, variables and background jobs."""

from typing import Any

from pydantic.json_schema import SkipJsonSchema

from app.exceptions import ToolError
from app.tool.base import BaseTool, CLIResult
from app.tool.execution import Timeout, run_code, session_of


class Bash(BaseTool):
    name: str = "bash"
    description: str = (
        "Run a shell command, with no input. Folder and variables persist. "
        "Start a server in the background with &."
    )
    runs_code: bool = True

    async def execute(
        self, command: str = "", timeout: Timeout = None, restart: SkipJsonSchema[bool] = False
    ) -> CLIResult:
        if restart:
            await session_of(self.runtime).end("shell")
        if command.strip():
            return await run_code(self.runtime, "shell", command, timeout)
        if restart:
            return CLIResult(system="The shell was restarted.")
        raise ToolError("command is missing or empty.")

    def input_schema(self) -> dict[str, Any]:
        """Only a restart goes without a command, and the model is not offered that."""
        schema = super().input_schema()
        properties = schema["properties"] | {"command": {"type": "string"}}
        return schema | {"properties": properties, "required": ["command"]}

    async def preview(self, arguments: dict[str, Any]) -> str:
        return str(arguments.get("command") or "(restart the shell)")

"""Python in the sandbox, with one namespace for the whole conversation."""

from typing import Any

from app.tool.base import BaseTool, ToolResult
from app.tool.execution import Timeout, run_code


class PythonExecute(BaseTool):
    name: str = "python_execute"
    description: str = (
        "Run Python. Variables persist. Returns what is printed and the last value. "
        "`!pip install x` works; figures are saved."
    )
    runs_code: bool = True

    async def execute(self, code: str, timeout: Timeout = None) -> ToolResult:
        return await run_code(self.runtime, "python", code, timeout)

    async def preview(self, arguments: dict[str, Any]) -> str:
        return str(arguments["code"])

"""Saves text to a file: the editor's `create`, or an append."""

from typing import Annotated, Any, Literal

from pydantic import Field

from app.tool.base import BaseTool, ToolResult
from app.tool.str_replace_editor import Edits


class FileSaver(BaseTool):
    name: str = "file_saver"
    description: str = "Save text to a file."
    runs_code: bool = True

    async def execute(
        self,
        content: str,
        file_path: str,
        mode: Annotated[Literal["w", "a"], Field(description="w replaces, a appends")] = "w",
    ) -> ToolResult:
        edits = Edits.of(self.runtime)
        async with edits.turn:
            await edits.apply(await edits.creation(file_path, content, append=mode == "a"))
        return ToolResult(output=f"Saved {file_path}.")

    async def preview(self, arguments: dict[str, Any]) -> str:
        path, content = arguments["file_path"], arguments["content"]
        change = await Edits.of(self.runtime).creation(path, content, arguments.get("mode") == "a")
        return change.diff()

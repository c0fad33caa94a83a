"""Views and edits files through the sandbox."""

import asyncio
import os
from typing import Annotated, Any, Literal

from pydantic import Field

from app.exceptions import ToolError
from app.runtime import Runtime
from app.sandbox.core.exceptions import SandboxFileNotFound, SandboxIsAFolder
from app.sandbox.text import doubt_about
from app.tool.base import BaseTool, ToolResult
from app.tool.editing import Change, TextFile

Command = Literal["view", "create", "str_replace", "insert", "undo_edit"]
MAX_LISTED = 300
MAX_HISTORY_BYTES = 100_000_000
CONTEXT_LINES = 3


class Edits:
    """A run's edits, made one at a time and remembered for undo."""

    def __init__(self, runtime: Runtime) -> None:
        self.sandbox = runtime.sandbox
        self.turn = asyncio.Lock()
        self.history: list[Change] = []

    @staticmethod
    def of(runtime: Runtime) -> "Edits":
        return runtime.root.resource(Edits, lambda: Edits(runtime))

    async def content(self, path: str) -> bytes | None:
        try:
            return await self.sandbox.read_file(path)
        except SandboxFileNotFound:
            return None

    async def creation(self, path: str, text: str, append: bool = False) -> Change:
        before = await self.content(path)
        if not (append and before):
            return Change(path, before, text.encode(errors="replace"))
        file = TextFile(path, before)
        return Change(path, before, file.splice(len(file.text), len(file.text), text))

    def last(self, path: str) -> Change:
        def full(path: str) -> str:
            return os.path.normpath(self.sandbox.workspace / self.sandbox.locate(path))

        for change in reversed(self.history):
            if full(change.path) == full(path):
                return change
        raise ToolError(f"There is no edit of {path} to undo.")

    async def reversal(self, path: str) -> Change:
        last = self.last(path)
        if await self.content(path) != last.after:
            raise ToolError(f"{path} has changed since the last edit, and an undo would lose that.")
        return Change(path, last.after, last.before)

    async def apply(self, change: Change, undoing: bool = False) -> None:
        if change.after is None:
            await self.sandbox.remove_file(change.path)
        else:
            await self.sandbox.write_file(change.path, change.after)
        if undoing:
            undone = self.last(change.path)
            self.history = [each for each in self.history if each is not undone]
            return
        self.history.append(change)
        sizes = [len(each.before or b"") + len(each.after or b"") for each in self.history]
        while len(sizes) > 1 and sum(sizes) > MAX_HISTORY_BYTES:
            del sizes[0], self.history[0]

    async def close(self) -> None:
        self.history.clear()


class StrReplaceEditor(BaseTool):
    name: str = "str_replace_editor"
    description: str = (
        "View a folder or file (also PDF, Office, image), or create or edit a text file. "
        "old_str must match exactly once."
    )
    runs_code: bool = True

    async def execute(
        self,
        command: Command,
        path: str,
        file_text: Annotated[str | None, Field(description="For create")] = None,
        old_str: str | None = None,
        new_str: Annotated[str | None, Field(description="For str_replace and insert")] = None,
        insert_line: Annotated[int | None, Field(description="Insert after it; 0: at top")] = None,
        view_range: Annotated[list[int] | None, Field(description="[first, last] line")] = None,
    ) -> ToolResult:
        if command == "view":
            return await self._view(path, view_range)
        edits = Edits.of(self.runtime)
        async with edits.turn:
            change = await self._plan(command, path, file_text, old_str, new_str, insert_line)
            await edits.apply(change, undoing=command == "undo_edit")
        if command == "undo_edit":
            return ToolResult(output=f"Undid the last edit of {path}.")
        if not change.lines:
            return ToolResult(
                output=f"{'Created' if change.before is None else 'Replaced'} {path}."
            )
        first, last = change.lines
        file = TextFile(path, change.after or b"")
        doubt = doubt_about(path, change.after or b"", file.encoding)
        excerpt = file.numbered(max(1, first - CONTEXT_LINES), last + CONTEXT_LINES)
        return ToolResult(output=f"Edited {path}:\n{excerpt}", system=doubt)

    def only_reads(self, arguments: dict[str, Any]) -> bool:
        return arguments.get("command") == "view"

    async def preview(self, arguments: dict[str, Any]) -> str:
        if self.only_reads(arguments):
            return f"View {arguments['path']}"
        needed = {name: value for name, value in arguments.items() if name != "view_range"}
        return (await self._plan(**needed)).diff()

    async def _plan(
        self,
        command: Command,
        path: str,
        file_text: str | None = None,
        old_str: str | None = None,
        new_str: str | None = None,
        insert_line: int | None = None,
    ) -> Change:
        if command == "undo_edit":
            return await Edits.of(self.runtime).reversal(path)
        if command == "create":
            if file_text is None:
                raise ToolError("create needs file_text.")
            return await Edits.of(self.runtime).creation(path, file_text)
        before = await self.runtime.sandbox.read_file(path)
        file, new = TextFile(path, before), new_str or ""
        if command == "insert":
            if insert_line is None or new_str is None:
                raise ToolError("insert needs insert_line and new_str.")
            first, after = insert_line + 1, file.insert(insert_line, new)
        elif command == "str_replace":
            if not old_str:
                raise ToolError("str_replace needs old_str.")
            if new_str is None and file_text:  # else the text would be deleted, not replaced
                raise ToolError("str_replace takes the new text in new_str, not in file_text.")
            start, end = file.find(old_str)
            first, after = file.line_at(start), file.splice(start, end, new)
        else:
            raise ToolError(f"There is no command {command!r}.")
        return Change(path, before, after, (first, first + new.count("\n")))

    async def _view(self, path: str, view_range: list[int] | None) -> ToolResult:
        from app.tool.documents import view_document

        try:
            content = await self.runtime.sandbox.read_file(path or ".")
        except SandboxIsAFolder:
            names = await self.runtime.sandbox.outline(path or ".", MAX_LISTED)
            more = ["(and more)"] if len(names) > MAX_LISTED else []
            return ToolResult(output="\n".join(sorted(names[:MAX_LISTED]) + more) or "(empty)")
        if document := await asyncio.to_thread(view_document, path, content):
            if not (view_range and document.output):
                return document
            content = str(document.output).encode(errors="replace")
        file = TextFile(path, content)
        count = len(file.lines())
        if not count:
            return ToolResult(output="(empty)")
        doubt = doubt_about(path, content, file.encoding)
        if not view_range:
            return ToolResult(output=file.numbered(), system=doubt)
        first, last = max(view_range[0], 1), count if view_range[-1] == -1 else view_range[-1]
        if len(view_range) != 2 or first > min(last, count):
            raise ToolError(f"view_range must be [first, last], and {path} has {count} lines.")
        return ToolResult(output=file.numbered(first, last), system=doubt)

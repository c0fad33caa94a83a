"""One tool of a server, and its results in a form that a model can read."""

import base64
import json
import mimetypes
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pydantic import Field

from app.exceptions import ToolError
from app.tool.arguments import check_schema
from app.tool.base import BaseTool, ToolResult, as_text

if TYPE_CHECKING:
    from mcp_types import CallToolResult

VIEWABLE = {"image/png", "image/jpeg", "image/gif", "image/webp"}
MAX_IMAGE_CHARACTERS = 5_000_000
"""Providers refuse a request with a larger image."""


class MCPClientTool(BaseTool):
    session: Any = Field(default=None, repr=False)
    """Anything with the SDK's `call_tool`."""
    server_id: str = ""
    original_name: str = ""
    original_schema: dict[str, Any] = Field(default_factory=dict, repr=False)
    original_parameters: dict[str, str] = Field(default_factory=dict, repr=False)
    """The server's name for each parameter, as some have to be shown under another."""

    def check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        arguments = {self.original_parameters.get(k, k): v for k, v in arguments.items()}
        try:
            return check_schema(self.original_schema, arguments)
        except ToolError:
            raise
        except Exception:  # the schema itself is faulty, so the server must judge
            return arguments

    async def execute(self, /, **arguments: Any) -> ToolResult:
        return self._read(await self.session.call_tool(self.original_name or self.name, arguments))

    def _read(self, result: "CallToolResult") -> ToolResult:
        texts: list[str] = []
        image = None
        for block in result.content:
            if block.type == "text":
                texts.append(block.text)
            elif block.type == "resource_link":
                texts.append(f"[Resource {block.name}: {block.uri}] {block.description or ''}")
            else:
                item: Any = block.resource if block.type == "resource" else block
                data = getattr(item, "data", None) or getattr(item, "blob", "")
                if hasattr(item, "text"):
                    texts.append(f"[Resource {item.uri}]\n{item.text}")
                elif not image and item.mime_type in VIEWABLE and len(data) <= MAX_IMAGE_CHARACTERS:
                    image = data
                else:
                    texts.append(self._save(data, item.mime_type or "application/octet-stream"))
        if result.structured_content is not None and not _repeats(result.structured_content, texts):
            texts.append(as_text(result.structured_content))
        text = "\n".join(texts)
        if result.is_error:
            return ToolResult(
                error=text or "The tool failed, and gave no reason.", base64_image=image
            )
        return ToolResult(output=text or ("[An image]" if image else ""), base64_image=image)

    def _save(self, data: str, media_type: str) -> str:
        try:
            content = base64.b64decode(data)
        except ValueError:
            return f"[Damaged {media_type} data was left out]"
        suffix = mimetypes.guess_extension(media_type) or ".bin"
        workspace = self.runtime.workspace
        path = workspace.save(f"{self.name}{suffix}", content).relative_to(workspace.path)
        return f"[{media_type}, {len(content)} bytes, saved as {path}]"


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Most servers send their structured result as text too, often wrapped in one key."""
    values: list[Any] = []
    for text in texts:
        values.append(text)
        with suppress(ValueError):
            values[-1] = json.loads(text)
    forms = [texts, values, *texts, *values]
    is_wrapped = isinstance(structured, dict) and len(structured) == 1
    return structured in forms or (
        is_wrapped and bool(texts) and next(iter(structured.values())) in forms
    )

"""The tools of one agent, and the one place where their errors become results."""

from collections.abc import Iterator
from typing import Any, Self

from app.exceptions import OpenManusError, RunStopped
from app.tool.base import BaseTool, ToolFailure, ToolResult


class ToolCollection:
    def __init__(self, *tools: BaseTool) -> None:
        self.tool_map: dict[str, BaseTool] = {}
        self.add_tools(*tools)

    @property
    def tools(self) -> tuple[BaseTool, ...]:
        return tuple(self.tool_map.values())

    def __iter__(self) -> Iterator[BaseTool]:
        return iter(self.tools)

    def get_tool(self, name: str) -> BaseTool | None:
        return self.tool_map.get(name)

    def add_tool(self, tool: BaseTool) -> Self:
        """A second tool of the same name is skipped."""
        if not isinstance(tool, BaseTool):
            raise TypeError(f"{tool!r} is not a tool: use a BaseTool instance or @tool.")
        self.tool_map.setdefault(tool.name, tool)
        return self

    def add_tools(self, *tools: BaseTool) -> Self:
        for tool in tools:
            self.add_tool(tool)
        return self

    def remove_tools(self, *names: str) -> Self:
        for name in names:
            self.tool_map.pop(name, None)
        return self

    def to_params(self) -> list[dict[str, Any]]:
        return [tool.to_param() for tool in self]

    async def execute(self, *, name: str, tool_input: dict[str, Any] | None = None) -> ToolResult:
        tool = self.get_tool(name)
        if tool is None:
            return ToolFailure(error=f"There is no tool {name!r}. Use: {', '.join(self.tool_map)}.")
        try:
            result = await tool(**tool.check(tool_input or {}))
        except RunStopped:
            raise
        except OpenManusError as error:
            return ToolFailure(error=error.message)
        except (Exception, SystemExit) as error:
            return ToolFailure(error=f"{type(error).__name__}: {error}")
        return result if isinstance(result, ToolResult) else ToolResult(output=result)

    async def execute_all(self) -> list[ToolResult]:
        return [await self.execute(name=tool.name) for tool in self]

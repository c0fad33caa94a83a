"""With many tools, the model gets two: one to find a tool, and one to call it.

What it finds comes as a result, so the request's list of tools, and its cache, stay as they are.
"""

import json
from typing import Annotated, Any

from pydantic import Field

from app.exceptions import ToolError
from app.prompts import prompt
from app.schema import Function, ToolCall
from app.tool.base import BaseTool, as_text
from app.tool.mcp.clients import MCPClients
from app.tool.relevance import scores
from app.tool.tool_collection import ToolCollection

MATCHES = 5
ALSO_NAMED = 30


class FindTools(BaseTool):
    name: str = "find_tools"
    description: str = ""
    read_only: bool = True
    clients: MCPClients

    @classmethod
    def over(cls, clients: MCPClients) -> "FindTools":
        servers = ", ".join(name for name, session in clients.sessions.items() if session.tools)
        return cls(clients=clients, description=prompt("find_tools", servers=servers))

    async def execute(
        self, query: Annotated[str, Field(description="Keywords, or a tool's name.")]
    ) -> str:
        tools = self.clients.tools
        in_text = scores([f"{tool.name} {tool.description}" for tool in tools], query)
        in_name = scores([tool.name for tool in tools], query)
        ranks = {  # of equals, the shortest name wins
            tool.name: (tool.name == query.strip(), text + name, -len(tool.name))
            for tool, text, name in zip(tools, in_text, in_name, strict=True)
            if text
        }
        found = [tool for tool in tools if tool.name in ranks]
        found.sort(key=lambda tool: ranks[tool.name], reverse=True)
        lines = [as_text(tool.to_param()["function"]) for tool in found[:MATCHES]]
        others = found[MATCHES:][:ALSO_NAMED] if found else tools[: ALSO_NAMED * 5]
        if others:
            heading = "Weaker matches" if found else "No match. Some of the tools"
            lines.append(f"{heading}: {', '.join(tool.name for tool in others)}")
        return "\n".join(lines)


class CallTool(BaseTool):
    """The agent replaces a call of this by the real one, so approvals see the real tool."""

    name: str = "call_tool"
    description: str = "Call a tool that find_tools found."
    clients: MCPClients

    def unwrap(self, call: ToolCall) -> ToolCall:
        given = call.function.parsed_arguments() or {}
        if not self.clients.get_tool(name := str(given.get("name"))):
            return call
        arguments = given.get("arguments") or {}
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        return call.model_copy(update={"function": Function(name=name, arguments=text)})

    def only_reads(self, arguments: dict[str, Any]) -> bool:
        tool = self.clients.get_tool(str(arguments.get("name")))
        return tool is None or tool.read_only

    def check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {"name": arguments.get("name")}

    async def execute(
        self,
        name: str,
        arguments: Annotated[str, Field(description="A JSON object, as text.")] = "{}",
    ) -> str:
        raise ToolError(f"There is no tool {name!r} here. Take a name that find_tools gave.")


class WithHidden(ToolCollection):
    """Tools that the model is shown, and more that it can call without seeing them."""

    def __init__(self, shown: ToolCollection, hidden: ToolCollection) -> None:
        super().__init__(*shown)
        self.hidden = hidden

    def get_tool(self, name: str) -> BaseTool | None:
        return super().get_tool(name) or self.hidden.get_tool(name)

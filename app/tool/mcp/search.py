"""With many tools, the model gets two: one to find a tool, and one to call it.

What it finds comes as a result, so the request's list of tools, and its cache, stay as they are.
"""

import json
import math
import re
from collections import Counter
from typing import Annotated, Any

from pydantic import Field

from app.exceptions import ToolError
from app.prompts import prompt
from app.schema import Function, ToolCall
from app.tool.base import BaseTool, as_text
from app.tool.mcp.clients import MCPClients
from app.tool.tool_collection import ToolCollection

MATCHES = 5
ALSO_NAMED = 30


def _words(text: str) -> set[str]:
    """Five letters stand in for a word's stem. Chinese counts by the character."""
    words = re.findall(
        r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[\u4e00-\u9fff]|[^\W\d_\x00-\x7f\u4e00-\u9fff]+", text
    )
    return {word.lower().removesuffix("s")[:5] for word in words}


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
        wanted = _words(query)
        hits = {t.name: wanted & _words(f"{t.name} {t.description}") for t in self.clients}
        spread = Counter(word for words in hits.values() for word in words)

        def score(tool: BaseTool) -> float:
            """Rare words count most, and twice in a name. Of equals, the shortest name wins."""
            named = _words(tool.name)
            weights = (
                math.log(1 + len(hits) / spread[word]) * (1 + (word in named))
                for word in hits[tool.name]
            )
            return math.inf if tool.name == query.strip() else sum(weights) - len(named) / 1000

        found = sorted((t for t in self.clients if hits[t.name]), key=score, reverse=True)
        lines = [as_text(tool.to_param()["function"]) for tool in found[:MATCHES]]
        others = found[MATCHES:][:ALSO_NAMED] if found else self.clients.tools[: ALSO_NAMED * 5]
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

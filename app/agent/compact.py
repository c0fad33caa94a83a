"""The compact profile: a small model does best with a short prompt and few tools."""

import re

from app.prompts import prompt
from app.schema import Message, since_request
from app.tool.tool_collection import ToolCollection

SPECIALISTS = ("swe", "browser", "data_analysis", "research", "planning")
NOT_FOR_MANUS = ("bash", "str_replace_editor", "web_search", "delegate")


def is_about_a_page(history: list[Message]) -> bool:
    return any(re.search(r"https?://\S", each.content or "") for each in since_request(history)[:1])


def compact_profile(
    role: str | None, tools: ToolCollection, about_a_page: bool = False
) -> tuple[str | None, ToolCollection]:
    """The prompt and the tools to offer. The user's own prompts and tools stay as they are."""
    if role == prompt("manus"):
        if not tools.get_tool("python_execute"):
            return prompt("toolcall"), tools
        tools = ToolCollection(*tools).remove_tools(*NOT_FOR_MANUS)
        if not (about_a_page and tools.get_tool("browser_use")):
            return prompt("compact_manus"), tools.remove_tools("browser_use")
        # With Python at hand, it would print a guess at what the page says.
        role, tools = prompt("browser"), tools.remove_tools("python_execute")
    if role and role in map(prompt, SPECIALISTS):
        return prompt("compact_specialist", role=role.splitlines()[0]), tools
    return role, tools

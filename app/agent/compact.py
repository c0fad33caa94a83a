"""The compact profile: a small model does best with a short prompt and few tools."""

from app.prompts import prompt
from app.tool.tool_collection import ToolCollection

SPECIALISTS = ("swe", "browser", "data_analysis", "research", "planning")
NOT_FOR_MANUS = ("bash", "str_replace_editor", "browser_use", "web_search", "delegate")


def compact_profile(role: str | None, tools: ToolCollection) -> tuple[str | None, ToolCollection]:
    """The prompt and the tools to offer. The user's own prompts and tools stay as they are."""
    if role == prompt("manus"):
        if not tools.get_tool("python_execute"):
            return prompt("toolcall"), tools
        return prompt("compact_manus"), ToolCollection(*tools).remove_tools(*NOT_FOR_MANUS)
    if role and role in map(prompt, SPECIALISTS):
        return prompt("compact_specialist", role=role.splitlines()[0]), tools
    return role, tools

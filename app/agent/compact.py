"""The compact profile: a small model does best with a short prompt and few tools."""

from app.prompts import prompt
from app.tool.tool_collection import ToolCollection

DONE_IN_PYTHON = ("bash", "str_replace_editor", "file_saver")
BEYOND_A_GENERALIST = ("browser_use", "web_search", "delegate")


def compact_profile(role: str | None, tools: ToolCollection) -> tuple[str | None, ToolCollection]:
    """The prompt and the tools to offer. The user's own prompts and tools stay as they are."""
    if role != prompt("manus") or not tools.get_tool("python_execute"):
        return role, tools
    offered = ToolCollection(*tools).remove_tools(*DONE_IN_PYTHON, *BEYOND_A_GENERALIST)
    return prompt("compact_manus"), offered

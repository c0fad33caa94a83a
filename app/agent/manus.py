"""The general-purpose agent: a prompt and every tool."""

from typing import Any

from pydantic import Field

from app.agent.browser import BrowserContextHelper
from app.agent.delegation import enable_delegation
from app.agent.mcp import MCPHost
from app.prompts import prompt
from app.tool.ask_human import AskHuman
from app.tool.bash import Bash
from app.tool.browser_use_tool import BrowserUseTool
from app.tool.delegate import Delegate
from app.tool.python_execute import PythonExecute
from app.tool.str_replace_editor import StrReplaceEditor
from app.tool.terminate import Terminate
from app.tool.tool_collection import ToolCollection
from app.tool.web_search import WebSearch


def default_tools() -> ToolCollection:
    return ToolCollection(
        PythonExecute(),
        Bash(),
        StrReplaceEditor(),
        BrowserUseTool(),
        WebSearch(),
        Delegate(),
        AskHuman(),
        Terminate(),
    )


class Manus(MCPHost):
    name: str = "Manus"
    description: str | None = "Any task: code, shell, files, browser and search."
    system_prompt: str | None = prompt("manus")
    available_tools: ToolCollection = Field(default_factory=default_tools)

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        enable_delegation(self)

    @property
    def browser_context_helper(self) -> BrowserContextHelper:
        return BrowserContextHelper(self)

"""The general-purpose agent: a prompt and every tool."""

from pydantic import Field

from app.agent.toolcall import ToolCallAgent
from app.prompts import prompt
from app.tool.ask_human import AskHuman
from app.tool.terminate import Terminate
from app.tool.tool_collection import ToolCollection


def default_tools() -> ToolCollection:
    return ToolCollection(AskHuman(), Terminate())


class Manus(ToolCallAgent):
    name: str = "Manus"
    description: str | None = "Any task: code, shell, files, browser and search."
    system_prompt: str | None = prompt("manus")
    available_tools: ToolCollection = Field(default_factory=default_tools)

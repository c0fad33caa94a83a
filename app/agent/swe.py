"""The programmer: a shell and an editor."""

from pydantic import Field

from app.agent.toolcall import ToolCallAgent
from app.prompts import prompt
from app.tool.bash import Bash
from app.tool.str_replace_editor import StrReplaceEditor
from app.tool.terminate import Terminate
from app.tool.tool_collection import ToolCollection


class SWEAgent(ToolCallAgent):
    name: str = "swe"
    description: str | None = "Writes, fixes and tests code, with a shell and an editor."
    system_prompt: str | None = prompt("swe")
    available_tools: ToolCollection = Field(
        default_factory=lambda: ToolCollection(Bash(), StrReplaceEditor(), Terminate())
    )

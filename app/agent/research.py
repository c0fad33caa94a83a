"""The research specialist: a prompt and the web tools."""

from pydantic import Field

from app.agent.toolcall import ToolCallAgent
from app.prompts import prompt
from app.tool.browser_use_tool import BrowserUseTool
from app.tool.deep_research import DeepResearch
from app.tool.str_replace_editor import StrReplaceEditor
from app.tool.terminate import Terminate
from app.tool.tool_collection import ToolCollection
from app.tool.web_search import WebSearch


class ResearchAgent(ToolCallAgent):
    name: str = "research"
    description: str | None = "Researches a question on the web, and cites its sources."
    system_prompt: str | None = prompt("research")
    available_tools: ToolCollection = Field(
        default_factory=lambda: ToolCollection(
            WebSearch(), DeepResearch(), BrowserUseTool(), StrReplaceEditor(), Terminate()
        )
    )

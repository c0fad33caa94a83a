"""The browsing specialist: a prompt and the browser."""

import json
from typing import Any

from pydantic import Field

from app.agent.mcp import MCPHost
from app.agent.toolcall import ToolCallAgent
from app.config import MCPServerConfig
from app.exceptions import ToolError
from app.prompts import prompt
from app.tool.browser_use_tool import BrowserUseTool
from app.tool.terminate import Terminate
from app.tool.tool_collection import ToolCollection
from app.tool.web.untrusted import mark_untrusted


class BrowserAgent(MCPHost):
    name: str = "browser"
    description: str | None = "Works on web pages: reads them, fills in forms, downloads files."
    system_prompt: str | None = prompt("browser")
    available_tools: ToolCollection = Field(
        default_factory=lambda: ToolCollection(BrowserUseTool(), Terminate())
    )

    def servers(self) -> dict[str, MCPServerConfig]:
        return {}  # only the browser, whichever engine is behind it

    @property
    def browser_context_helper(self) -> "BrowserContextHelper":
        return BrowserContextHelper(self)


class BrowserContextHelper:
    """An agent's browser, for code around the agent. The model gets the state with each action."""

    def __init__(self, agent: ToolCallAgent) -> None:
        self.agent = agent

    async def get_browser_state(self) -> dict[str, Any] | None:
        """None while no page is open."""
        try:
            with self.agent.runtime.active():
                result = await BrowserUseTool().get_current_state()
        except ToolError:
            return None
        return dict(json.loads(result.output))

    async def format_next_step_prompt(self) -> str:
        state = await self.get_browser_state()
        shown = mark_untrusted(json.dumps(state, ensure_ascii=False)) if state else "no open page"
        return prompt("browser_state", state=shown)

    async def cleanup_browser(self) -> None:
        """Close the agent's tabs. The browser itself ends with the run."""
        from app.tool.browser.session import session_of

        await session_of(self.agent.runtime).close()

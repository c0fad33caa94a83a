"""Agents. `base`, `react` and `toolcall` are the whole loop; the rest is prompts and tool lists."""

from app.agent.base import BaseAgent
from app.agent.react import ReActAgent
from app.agent.toolcall import ToolCallAgent
from app.lazy import lazy_exports

__all__ = ["BaseAgent", "ReActAgent", "ToolCallAgent"]

__getattr__ = lazy_exports(
    __name__,
    {
        "BrowserAgent": "browser",
        "DataAnalysis": "data_analysis",
        "MCPAgent": "mcp",
        "Manus": "manus",
        "PlanningAgent": "planning",
        "ResearchAgent": "research",
        "SWEAgent": "swe",
        "SandboxManus": "sandbox_agent",
    },
)

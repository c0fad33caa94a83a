"""Agents by name: the built-in ones, and those of `[agents.NAME]` in config.toml."""

from collections.abc import Iterable
from pkgutil import resolve_name

from app.agent.base import BaseAgent
from app.agent.delegation import enable_delegation
from app.agent.toolcall import ToolCallAgent
from app.config import AgentSettings, Settings
from app.exceptions import ConfigError
from app.llm import LLM
from app.runtime import Runtime
from app.tool.base import BaseTool

# Each is imported when it is first named. A key is the agent's own `name`, but for case and "_".
AGENTS = {
    "manus": "app.agent:Manus",
    "swe": "app.agent:SWEAgent",
    "browser": "app.agent:BrowserAgent",
    "data_analysis": "app.agent:DataAnalysis",
    "research": "app.agent:ResearchAgent",
    "planning": "app.agent:PlanningAgent",
    "sandbox_manus": "app.agent:SandboxManus",
    "mcp_agent": "app.agent:MCPAgent",
    "toolcall": "app.agent:ToolCallAgent",
}
TOOLS = {
    "python_execute": "app.tool:PythonExecute",
    "bash": "app.tool:Bash",
    "str_replace_editor": "app.tool:StrReplaceEditor",
    "file_saver": "app.tool:FileSaver",
    "browser_use": "app.tool:BrowserUseTool",
    "web_search": "app.tool:WebSearch",
    "deep_research": "app.tool:DeepResearch",
    "data_visualization": "app.tool:DataVisualization",
    "read_table": "app.tool.read_table:ReadTable",
    "google_search": "app.tool:GoogleSearch",
    "planning": "app.tool:PlanningTool",
    "delegate": "app.tool.delegate:Delegate",
    "ask_human": "app.tool:AskHuman",
    "terminate": "app.tool:Terminate",
}


def agent_names(settings: Settings) -> list[str]:
    return [*(name for name in AGENTS if not find_name(name, settings.agents)), *settings.agents]


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """The one of `names` that is `wanted`, whatever the letter case and word separators."""

    def plain(name: str) -> str:
        return "".join(filter(str.isalnum, name.casefold()))

    return next((name for name in names if plain(name) == plain(wanted)), None)


def create_agent(name: str, runtime: Runtime) -> BaseAgent:
    """An `[agents.NAME]` table takes the place of a built-in agent of the same name."""
    if key := find_name(name, runtime.settings.agents):
        return _from_config(key, runtime.settings.agents[key], runtime)
    if key := find_name(name, AGENTS):
        agent: BaseAgent = resolve_name(AGENTS[key])(runtime=runtime)
        return agent
    names = ", ".join(agent_names(runtime.settings))
    raise ConfigError(f"There is no agent {name!r}. The agents are: {names}.")


def _from_config(name: str, table: AgentSettings, runtime: Runtime) -> BaseAgent:
    settings = runtime.settings
    if name == "flow":  # a journal records a flow under this name
        raise ConfigError("[agents.flow] needs another name: this one stands for the flow.")
    if table.model and table.model not in settings.llm:
        raise ConfigError(
            f"[agents.{name}] names the model {table.model!r}, "
            f"but config.toml has no [llm.{table.model}] table."
        )
    kind = resolve_name("app.agent.mcp:MCPHost") if "mcp" in table.tools else ToolCallAgent
    agent: ToolCallAgent = kind(
        name=name,
        description=table.description,
        system_prompt=table.prompt,
        available_tools=[_tool(t, name) for t in [*table.tools, "terminate"] if t != "mcp"],
        llm=LLM(table.model, settings.llm) if table.model and not settings.options.model else None,
        runtime=runtime,
    )
    enable_delegation(agent)
    return agent


def _tool(name: str, agent: str) -> BaseTool:
    if name not in TOOLS:
        raise ConfigError(
            f"[agents.{agent}] names the tool {name!r}. The tools are: {', '.join(TOOLS)}, mcp."
        )
    tool: BaseTool = resolve_name(TOOLS[name])()
    return tool

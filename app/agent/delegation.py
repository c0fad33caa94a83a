"""Hands the `delegate` tool its factory."""

from functools import partial

from app.agent.toolcall import ToolCallAgent
from app.runtime import Runtime
from app.tool.delegate import Delegate, depth


def enable_delegation(agent: ToolCallAgent) -> None:
    """Make the agent's `delegate` tool start fresh agents of its own kind."""
    tools = agent.available_tools
    tool = tools.get_tool("delegate")
    if depth(agent.runtime) >= agent.runtime.settings.run_flow_config.max_delegation_depth:
        tools.remove_tools("delegate")
    elif isinstance(tool, Delegate) and not tool.factory:
        tools.tool_map[tool.name] = tool.model_copy(update={"factory": partial(_helper, agent)})


def _helper(template: ToolCallAgent, runtime: Runtime) -> ToolCallAgent:
    """It answers in plain text, and leaves questions for the user to the agent that sent it."""
    helper = template.fresh(runtime)
    helper.output_type = None
    helper.available_tools.remove_tools("ask_human", "create_chat_completion")
    return helper

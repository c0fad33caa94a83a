"""Builds flows."""

from enum import StrEnum
from typing import Any

from app.agent.registry import agent_names, create_agent, find_name
from app.flow.base import Agents
from app.flow.planning import PlanningFlow
from app.runtime import Runtime


class FlowType(StrEnum):
    PLANNING = "planning"


class FlowFactory:
    @staticmethod
    def create_flow(flow_type: FlowType | str, agents: Agents, **fields: Any) -> PlanningFlow:
        return {FlowType.PLANNING: PlanningFlow}[FlowType(flow_type)](agents=agents, **fields)


def default_flow(runtime: Runtime, agent: str | None = None, review: bool = False) -> PlanningFlow:
    """The flow of `openmanus flow`. `agent` takes the steps that name no specialist."""
    settings = runtime.settings
    resumed = runtime.past.plan if runtime.past else None
    primary = agent or (resumed and resumed.default_agent) or "manus"
    analyst = ["data_analysis"] if settings.run_flow_config.use_data_analysis_agent else []
    names = [primary, "manus", "swe", "browser", "research", *analyst, *settings.agents]
    keys = dict.fromkeys(find_name(name, agent_names(settings)) or name for name in names)
    agents = {key: create_agent(key, runtime) for key in keys}
    return PlanningFlow(agents=agents, runtime=runtime, review=review)

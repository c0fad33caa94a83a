"""The `[runflow]` and `[agents.NAME]` tables."""

from pydantic import Field

from app.config.section import Section


class RunflowSettings(Section):
    use_data_analysis_agent: bool = False
    max_parallel: int = Field(default=8, gt=0)
    """How many steps of a flow, or items of one `delegate` call, run at a time."""
    max_retries: int = Field(default=1, ge=0)
    """For each step."""
    max_replans: int = Field(default=2, ge=0)
    """For each request, after steps have used up their retries."""
    max_plan_steps: int = Field(default=30, gt=0)
    max_delegation_depth: int = Field(default=1, ge=0)
    """At 1, sub-agents cannot delegate in their turn. At 0, nobody can."""


class AgentSettings(Section):
    description: str = ""
    """What the planner reads when it chooses an agent for a step."""
    prompt: str
    tools: list[str] = Field(default_factory=list)
    model: str | None = None
    """The NAME of an `[llm.NAME]` table. By default the agent's own name, or else `[llm]`."""

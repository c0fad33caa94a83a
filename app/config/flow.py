"""The `[runflow]` and `[agents.NAME]` tables."""

from pydantic import Field

from app.config.section import Section


class RunflowSettings(Section):
    use_data_analysis_agent: bool = False


class AgentSettings(Section):
    description: str = ""
    prompt: str
    tools: list[str] = Field(default_factory=list)
    model: str | None = None

"""A plan as plain data."""

from enum import StrEnum

from pydantic import Field

from app.schema import Data


class PlanStepStatus(StrEnum):
    NOT_STARTED = "not_started"
    IN_PROGRESS = "in_progress"
    COMPLETED = "completed"
    BLOCKED = "blocked"


class PlanStep(Data):
    id: str
    text: str
    status: PlanStepStatus = PlanStepStatus.NOT_STARTED
    agent: str | None = None
    notes: str = ""


class Plan(Data):
    id: str
    title: str
    items: list[PlanStep] = Field(default_factory=list)

    def render(self) -> str:
        """The plan as a Markdown checklist."""
        marks = {"not_started": " ", "in_progress": "~", "completed": "x", "blocked": "!"}
        lines = [f"- [{marks[step.status]}] {step.text}" for step in self.items]
        return "\n".join([f"# {self.title}", "", *lines])

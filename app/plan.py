"""A plan as plain data. It holds all of a flow's state, so the latest one is enough to resume."""

from enum import StrEnum
from typing import Any

from pydantic import Field

from app.schema import Data
from app.text import one_line


class PlanStepStatus(StrEnum):
    NOT_STARTED = "not_started"
    IN_PROGRESS = "in_progress"
    COMPLETED = "completed"
    BLOCKED = "blocked"

    @classmethod
    def get_all_statuses(cls) -> list[str]:
        return [status.value for status in cls]

    @classmethod
    def get_active_statuses(cls) -> list[str]:
        return [cls.NOT_STARTED.value, cls.IN_PROGRESS.value]

    @classmethod
    def get_status_marks(cls) -> dict[str, str]:
        return dict(zip(cls.get_all_statuses(), ["[ ]", "[~]", "[x]", "[!]"], strict=True))


class PlanStep(Data):
    id: str
    """Never changed, and never given to another step of the plan."""
    text: str
    status: PlanStepStatus = PlanStepStatus.NOT_STARTED
    agent: str | None = None
    notes: str = ""
    """In a flow, why the latest attempt failed."""
    depends_on: list[str] = Field(default_factory=list)
    files: list[str] = Field(default_factory=list)
    """What it must produce, relative to the workspace."""

    # Filled in by a flow:
    result: str = ""
    written: list[str] = Field(default_factory=list)
    attempt: int = 0
    failures: int = 0
    files_before: dict[str, int] = Field(default_factory=dict)
    """A checksum of each promised file's size and time, from before the first attempt."""
    needs_review: bool = False
    """It has ended, and the planner has not seen how."""
    replaced: bool = False
    """It failed, and other steps took over its job."""
    replaced_by: list[str] = Field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return self.status in (PlanStepStatus.NOT_STARTED, PlanStepStatus.IN_PROGRESS)


class Plan(Data):
    id: str
    title: str
    items: list[PlanStep] = Field(default_factory=list)
    last_step_id: int = 0

    # Filled in by a flow:
    request: str = ""
    inputs: list[str] = Field(default_factory=list)
    messages: list[str] = Field(default_factory=list)
    """What the user has said since the request."""
    messages_reviewed: int = 0
    round: int = 1
    """Counts up with each follow-up request that gets a plan of its own."""
    earlier: str = ""
    """The requests and reports of the rounds before."""
    default_agent: str | None = None
    approved: bool = True
    replans: int = 0
    report: str = ""
    succeeded: bool = False

    @property
    def steps(self) -> list[str]:
        return [f"[{step.agent}] {step.text}" if step.agent else step.text for step in self.items]

    @property
    def step_statuses(self) -> list[str]:
        return [step.status.value for step in self.items]

    @property
    def step_notes(self) -> list[str]:
        return [step.notes for step in self.items]

    @property
    def headline(self) -> str:
        done = len(self.having(PlanStepStatus.COMPLETED))
        return one_line(self.title) + (f" ({done}/{len(self.items)} done)" if self.items else "")

    def __getitem__(self, key: str) -> Any:
        """OpenManus's programs read a plan as a dict: `plan["steps"]`."""
        return getattr(self, "id" if key == "plan_id" else key)

    def having(self, status: PlanStepStatus) -> list[PlanStep]:
        return [step for step in self.items if step.status == status]

    def unmet(self) -> list[PlanStep]:
        """The steps that stand between this plan and success."""
        return [s for s in self.items if s.status != PlanStepStatus.COMPLETED and not s.replaced]

    def next_ready(self) -> PlanStep | None:
        done = {step.id for step in self.having(PlanStepStatus.COMPLETED)}
        waiting = self.having(PlanStepStatus.NOT_STARTED)
        return next((step for step in waiting if done.issuperset(step.depends_on)), None)

    def before(self, step: PlanStep) -> list[PlanStep]:
        """Every step that `step` depends on, directly or through others."""
        by_id = {each.id: each for each in self.items}
        found = list(step.depends_on)
        for each in found:
            found += [other for other in by_id[each].depends_on if other not in found]
        return [each for each in self.items if each.id in found]

    def render(self, notes: bool = True) -> str:
        """The plan as a Markdown checklist, with one line for each step."""
        marks = PlanStepStatus.get_status_marks()
        lines = [f"# {self.headline}", ""]
        in_order: list[str] = []
        for step, text in zip(self.items, self.steps, strict=True):
            details = []
            if step.depends_on != in_order:
                after = ", ".join(step.depends_on)
                details.append(f"after {after}" if after else "independent")
            if step.files:
                details.append(f"writes {', '.join(step.files)}")
            if step.replaced:
                details.append("replaced")
            aside = f" ({'; '.join(details)})" if details else ""
            lines.append(one_line(f"- {marks[step.status]} {step.id}. {text}{aside}"))
            if notes and step.notes:
                lines.append(f"  - {one_line(step.notes, 300)}")
            in_order = [step.id]
        return "\n".join(lines).strip()

"""Lets a model keep plans."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field, PrivateAttr

from app.events import AgentStarted, PlanUpdated, RunStarted
from app.exceptions import ToolError
from app.journal import read_events
from app.plan import Plan, PlanStep, PlanStepStatus
from app.runtime import Runtime, current_runtime
from app.tool.base import BaseTool, ToolResult
from app.tool.plan_editing import Steps, as_drafts, revise
from app.tool.todo import write_todo


def publish(plan: Plan, runtime: Runtime) -> None:
    """Record and show the plan as it is now. Only the run's main plan goes to `todo.md`."""
    runtime.emit(PlanUpdated(plan=Plan(**plan.model_dump())))  # quicker than a deep copy
    if plan.items and not runtime.parent:
        write_todo(runtime.workspace, plan)


@dataclass
class Board:
    """One agent's plans."""

    plans: dict[str, Plan] = field(default_factory=dict)
    active_id: str | None = None
    recalled: bool = False

    def find(self, plan_id: str | None) -> Plan:
        if plan := self.plans.get(plan_id or self.active_id or ""):
            return plan
        problem = f"There is no plan {plan_id!r}." if plan_id else "No plan is active."
        raise ToolError(f"{problem} The plans are: {', '.join(self.plans) or 'none yet'}.")

    def unused_id(self) -> str:
        names = (f"plan-{number + 1}" for number in range(len(self.plans) + 1))
        return next(name for name in names if name not in self.plans)

    def recall(self, runtime: Runtime) -> None:
        """Take up the plans that this agent made in earlier requests of a resumed run."""
        self.recalled = True
        if self.plans or not runtime.journal.path.exists():
            return
        recorded = [e for e in read_events(runtime.journal.path) if e.source == runtime.source]
        starts = sum(isinstance(event, RunStarted | AgentStarted) for event in recorded)
        for event in recorded if starts > 1 or runtime.past else []:
            if isinstance(event, PlanUpdated):
                self.plans.pop(event.plan.id, None)
                if event.plan.items:  # a deleted plan is recorded as an empty one
                    self.plans[event.plan.id] = event.plan
        self.active_id = next(reversed(self.plans), None)

    async def close(self) -> None:
        pass


class PlanningTool(BaseTool):
    name: str = "planning"
    description: str = (
        "Keep a plan. create and update take the whole list of steps: a step that is listed again "
        "keeps its id and progress. Without plan_id, a command applies to the active plan."
    )
    _board: Board = PrivateAttr(default_factory=Board)

    @property
    def plans(self) -> dict[str, Plan]:
        return self._board.plans

    def board(self, runtime: Runtime | None) -> Board:
        """Sub-agents share this tool, but not its plans."""
        board = runtime.resource(Board, Board) if runtime and runtime.parent else self._board
        if runtime and not board.recalled:
            board.recall(runtime)
        return board

    async def execute(
        self,
        command: Literal["create", "update", "list", "get", "set_active", "mark_step", "delete"],
        plan_id: str | None = None,
        title: str | None = None,
        steps: Steps | None = None,
        step_id: Annotated[str | None, Field(description="For mark_step.")] = None,
        step_index: Annotated[int | None, Field(description="Or its position, from 0.")] = None,
        step_status: PlanStepStatus | None = None,
        step_notes: str | None = None,
    ) -> ToolResult:
        runtime = current_runtime.get()
        board = self.board(runtime)
        if command == "list":
            return ToolResult(output=_listing(board))
        if command == "create":
            plan = Plan(id=plan_id or board.unused_id(), title=title or "Plan")
            if plan.id in board.plans:
                raise ToolError(f"The plan {plan.id!r} exists. Change it with update.")
        else:
            plan = board.find(plan_id)
        match command:
            case "get":
                return ToolResult(output=_shown(plan))
            case "create" | "update":
                if steps is not None or command == "create":
                    if not (drafts := as_drafts(steps or [])):
                        raise ToolError("A plan needs at least one step in `steps`.")
                    revise(plan, drafts)
                plan.title = title or plan.title
                board.plans[plan.id] = plan
            case "mark_step":
                step = find_step(plan, step_id, step_index)
                step.status = PlanStepStatus(step_status or step.status)
                step.notes = step.notes if step_notes is None else step_notes
            case "delete":
                del board.plans[plan.id]
                plan = Plan(id=plan.id, title=plan.title)
            case _ if command != "set_active":
                raise ToolError(f"There is no command {command!r}.")
        if command in ("create", "set_active"):
            board.active_id = plan.id
        if runtime:
            publish(plan, runtime)
        return ToolResult(output=_shown(plan) if plan.items else f"Deleted plan {plan.id}.")


def find_step(plan: Plan, step_id: str | None, step_index: int | None) -> PlanStep:
    for index, step in enumerate(plan.items):
        if step.id == step_id or (step_id is None and index == step_index):
            return step
    ids = ", ".join(step.id for step in plan.items)
    raise ToolError(f"Give a step_id ({ids}), or a step_index from 0 to {len(plan.items) - 1}.")


def _shown(plan: Plan) -> str:
    return f"Plan {plan.id}:\n{plan.render()}"


def _listing(board: Board) -> str:
    lines = [
        f"{plan.id}{' (active)' * (plan.id == board.active_id)}: {plan.headline}"
        for plan in board.plans.values()
    ]
    return "\n".join(lines) or "There are no plans yet."

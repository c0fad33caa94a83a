"""An agent that keeps a plan and carries it out alone, in one conversation."""

from typing import Any

from pydantic import Field, PrivateAttr

from app.agent.manus import default_tools
from app.agent.planner import Planner
from app.agent.toolcall import ToolCallAgent
from app.plan import Plan, PlanStepStatus
from app.prompts import prompt
from app.schema import Status, ToolCall
from app.text import one_line
from app.tool.planning import PlanningTool, publish
from app.tool.tool_collection import ToolCollection


class PlanningAgent(ToolCallAgent):
    name: str = "planning"
    description: str | None = "Plans a long task, and works through the plan alone."
    system_prompt: str | None = prompt("planning")
    available_tools: ToolCollection = Field(
        default_factory=lambda: default_tools().remove_tools("delegate")
    )
    step_execution_tracker: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """For each call made for a step: its `step_index`, `tool_name` and `status`."""

    _planning: PlanningTool = PrivateAttr()
    _reminded: bool = PrivateAttr(default=False)
    _given_up: Plan | None = PrivateAttr(default=None)
    """The plan that failed an earlier request, and must not fail the next ones."""

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        given = self.available_tools.get_tool("planning")
        self._planning = given if isinstance(given, PlanningTool) else PlanningTool()
        self.available_tools.add_tools(self._planning)

    @property
    def plan(self) -> Plan | None:
        board = self._planning.board(self.runtime)
        return board.plans.get(board.active_id or "")

    @property
    def active_plan_id(self) -> str | None:
        return self.plan.id if self.plan else None

    @property
    def current_step_index(self) -> int | None:
        steps = self.plan.items if self.plan else []
        return next((index for index, step in enumerate(steps) if step.is_open), None)

    async def get_plan(self) -> str:
        return self.plan.render() if self.plan else "There is no plan yet."

    async def create_initial_plan(self, request: str) -> None:
        """Plan ahead of `run`, which otherwise begins by planning."""
        board, request = self._planning.board(self.runtime), self.runtime.scrub(request)
        plan = Plan(id=board.unused_id(), title=one_line(request, 80), request=request)
        async with self:
            with self.runtime.active():
                await self.llm.prepare()
                agents = {self.name: self.description or ""}
                await Planner(self.llm, self.runtime, self._planning, agents).draft(plan)
                board.plans[plan.id], board.active_id = plan, plan.id
                publish(plan, self.runtime)
        self.tell(prompt("planning_given", plan=plan.render()))

    async def update_plan_status(self, tool_call_id: str) -> None:
        """Mark the step that this call was made for as completed, if the call succeeded."""
        tracked = self.step_execution_tracker.get(tool_call_id)
        if self.plan and tracked and tracked["status"] == "completed":
            self.plan.items[tracked["step_index"]].status = PlanStepStatus.COMPLETED
            publish(self.plan, self.runtime)

    async def prepare(self) -> None:
        await super().prepare()
        self._reminded = False

    async def execute_tool(self, command: ToolCall) -> str:
        index, name = self.current_step_index, command.function.name
        text = await super().execute_tool(command)
        if index is not None and name not in ("planning", "terminate"):
            status = "failed" if self._results[command.id].error else "completed"
            tracked = {"step_index": index, "tool_name": name, "status": status}
            self.step_execution_tracker[command.id] = tracked
        return text

    def finish(self, answer: str, status: Status = Status.SUCCESS) -> None:
        """A plan with steps that are not done is no success."""
        plan = self.plan
        if status != Status.SUCCESS or not plan or not plan.unmet() or plan == self._given_up:
            super().finish(answer, status)
        elif self.current_step_index is not None and not self._reminded:
            self._reminded = True
            self.tell(prompt("planning_unfinished", plan=plan.render()))
        else:
            self._given_up = plan.model_copy(deep=True)
            super().finish(f"{answer}\n\nNot every step was done:\n{plan.render()}", Status.FAILED)

"""Plan, run the steps that are ready side by side, reconsider after each, and report."""

from pathlib import Path

from pydantic import Field, PrivateAttr

from app.agent.base import BaseAgent
from app.agent.planner import Planner
from app.agent.registry import find_name
from app.events import Event, Notice, StepStarted, UserMessage
from app.exceptions import RunStopped
from app.flow.base import BaseFlow
from app.flow.report import completed_results, describe_results, write_report
from app.flow.step import MAX_RESULT_CHARACTERS, attempt, begin_attempt, label
from app.plan import Plan, PlanStep, PlanStepStatus
from app.prompts import prompt
from app.runtime import Runtime
from app.schema import Message, Status
from app.text import one_line
from app.tool.planning import PlanningTool, publish
from app.tool.scheduler import Job, run_jobs

__all__ = ["PlanStepStatus", "PlanningFlow"]

YES = {"y", "yes", "ok", "okay", "go", "go ahead", "approve", "approved", "是", "好", "可以"}
NO = {"n", "no", "cancel", "stop", "否", "不", "取消"}


class PlanningFlow(BaseFlow):
    planning_tool: PlanningTool = Field(default_factory=PlanningTool)
    executor_keys: list[str] = Field(default_factory=list, alias="executors")
    """The agents that steps may go to. By default all."""
    active_plan_id: str = Field(default="plan", alias="plan_id")
    """If `planning_tool` has a plan of this id, the flow starts from it."""
    current_step_index: int | None = None
    """Of the step that started last."""
    review: bool = False
    """Ask the user to approve or amend each new plan."""

    _at_work: dict[str, Runtime] = PrivateAttr(default_factory=dict)
    _cut_off: list[PlanStep] = PrivateAttr(default_factory=list)
    """Steps that were under way when the last request stopped."""
    _news: list[str] = PrivateAttr(default_factory=list)
    """What the user has said in this request."""

    @property
    def plan(self) -> Plan:
        return self.planning_tool.plans[self.active_plan_id]

    async def execute(self, input_text: str) -> str:
        return await self.run(input_text)

    def get_executor(self, step_type: str | None = None) -> BaseAgent:
        return self.agents[self._executor_key(step_type)]

    def findings(self) -> str:
        plan = self.planning_tool.plans.get(self.active_plan_id)
        if not plan or not plan.items:
            return ""
        return f"{plan.render()}\n\n{completed_results(plan, self.runtime.workspace)}".strip()

    async def work(self, request: str | None, inputs: list[Path]) -> None:
        self._take_up(request, inputs)
        plan = self.plan
        self.runtime.listeners.append(self._pass_on_steering)
        try:
            await self.llm.prepare()
            if not plan.items and not plan.report:
                heard = len(plan.messages)
                await self._planner().draft(plan)
                plan.messages_reviewed = heard
                self._publish()
            while not plan.report:
                await (self._carry_out() if plan.approved else self._ask_for_approval())
        finally:
            self.runtime.listeners.remove(self._pass_on_steering)
        self.result.answer = plan.report
        self.result.status = Status.SUCCESS if plan.succeeded else Status.FAILED

    def _take_up(self, request: str | None, inputs: list[Path]) -> None:
        """Find the plan to go on with, or begin one, and give it what the user has said."""
        runtime, plans = self.runtime, self.planning_tool.plans
        plan = plans.get(self.active_plan_id)
        past, said = runtime.past, [runtime.scrub(request)] if request else []
        if past:
            plan = past.plan or plan
            taken = [plan.request, *plan.messages[-1:]] if plan else []
            said[:0] = [text for text in past.unsent if text not in taken + said]
        runtime.past, opening = None, None
        if not plan or not plan.request or (said and plan.report and not plan.unmet()):
            if not said:
                raise RunStopped("There is no request to plan.")
            opening = said.pop(0)
            plan = self._next_plan(plan, opening)
        elif plan.unmet() and plan.report:  # a failed flow gets another go at what is left
            plan.report, plan.replans = "", 0
            for step in plan.unmet():
                step.status, step.failures = PlanStepStatus.NOT_STARTED, 0
        plans[self.active_plan_id] = plan
        plan.inputs += [path.relative_to(runtime.workspace.path).as_posix() for path in inputs]
        self._publish()
        if opening:
            runtime.emit(UserMessage(message=Message.user_message(opening)))
        self._cut_off, self._news = plan.having(PlanStepStatus.IN_PROGRESS), []
        runtime.inbox[:0] = map(Message.user_message, said)
        self._hear()

    def _next_plan(self, last: Plan | None, request: str) -> Plan:
        plan = Plan(id=self.active_plan_id, title=one_line(request, 80))
        if last and not last.request:  # written by the caller
            plan = last
        elif last:
            said = "\n".join([last.request, *last.messages])
            earlier = f"{last.earlier}\n\nRequest: {said}\nReport: {last.report}".strip()
            plan.round = last.round + 1
            plan.earlier = self.runtime.workspace.clip(earlier, MAX_RESULT_CHARACTERS)
        plan.request, plan.default_agent = request, self.primary_agent_key
        plan.approved = not self.review
        return plan

    def _pass_on_steering(self, event: Event) -> None:
        if isinstance(event, StepStarted):  # an agent is about to read its inbox
            self._hear()

    def _hear(self) -> None:
        """What the user says goes to the plan, and to every step under way."""
        while self.runtime.inbox:
            message = self.runtime.inbox.pop(0)
            text = self.runtime.scrub(message.content or "")
            for child in self._at_work.values():
                child.steer(text)
            self._news.append(text)
            self.plan.messages.append(text)
            self._publish()
            self.runtime.emit(UserMessage(message=Message.user_message(text)))

    async def _ask_for_approval(self) -> None:
        plan = self.plan
        if plan.messages_reviewed == len(plan.messages):
            answer = await self.runtime.ask(prompt("flow_approve", plan=plan.render()))
            self.runtime.inbox.append(Message.user_message(answer.strip() or "yes"))
            self._hear()
        word = plan.messages[-1].casefold().strip(" \n.!。")
        if word in YES:
            plan.approved = True
            plan.messages.pop()
        elif word in NO:
            plan.items, plan.report = [], "The plan was not approved, so nothing was done."
        else:
            await self._reconsider()
        self._publish()

    async def _carry_out(self) -> None:
        plan = self.plan
        limit = self.runtime.settings.run_flow_config.max_parallel
        await run_jobs(self._next_job, limit, self._reconsider)
        if self.runtime.inbox:
            return
        ended = plan.model_copy(deep=True)
        for step in ended.having(PlanStepStatus.NOT_STARTED):
            cause = next(each for each in plan.before(step) if each.status == "blocked")
            step.status, step.notes = PlanStepStatus.BLOCKED, f"It needs step {cause.id}."
        ended.report, ended.succeeded = await write_report(ended, self.llm, self.runtime)
        if not self.runtime.inbox:  # else the report is out of date already
            plan.items, plan.report, plan.succeeded = ended.items, ended.report, ended.succeeded
            self._publish()

    def _next_job(self) -> Job | None:
        if self._cut_off:
            return self._run_step(self._cut_off.pop(0), resume=True)
        if not (step := self.plan.next_ready()):
            return None
        self.runtime.check_budget()
        step.status = PlanStepStatus.IN_PROGRESS
        self.current_step_index = self.plan.items.index(step)
        step.agent = step.agent and self._executor_key(step.agent)
        begin_attempt(step, self.runtime.workspace)
        self._publish()
        return self._run_step(step)

    async def _run_step(self, step: PlanStep, resume: bool = False) -> None:
        plan, retries = self.plan, self.runtime.settings.run_flow_config.max_retries
        while step.status == PlanStepStatus.IN_PROGRESS:
            child = self._at_work[step.id] = self.runtime.child(label(plan, step), resume=resume)
            try:
                agent = self.get_executor(step.agent).fresh(child)
                error = await attempt(agent, plan, step, self.runtime, self._news)
            finally:
                del self._at_work[step.id]
            step.notes = self.runtime.workspace.clip(error or "", MAX_RESULT_CHARACTERS // 4)
            step.failures += error is not None
            if error is not None and step.failures <= retries:
                self.runtime.emit(Notice(text=f"Step {step.id} failed, and is tried again."))
                begin_attempt(step, self.runtime.workspace)
            else:
                step.status = PlanStepStatus.COMPLETED if error is None else PlanStepStatus.BLOCKED
                step.needs_review = True
            self._publish()

    async def _reconsider(self) -> None:
        """Show the planner what has happened since it last saw the plan."""
        self._hear()
        plan, heard = self.plan, len(self.plan.messages)
        ended = [step for step in plan.items if step.needs_review]
        failed = [step for step in ended if step.status == PlanStepStatus.BLOCKED]
        spoke = heard > plan.messages_reviewed
        if not ended and not spoke:
            return
        results = describe_results(
            plan.having(PlanStepStatus.COMPLETED), self.runtime.workspace, self.llm
        )
        failed = failed[: self.runtime.settings.run_flow_config.max_replans - plan.replans]
        for step in failed:
            failure = prompt("flow_failed", id=step.id, error=step.notes)
            await self._planner().review(plan, f"{results}\n\n{failure}".strip(), step)
            plan.replans, step.needs_review = plan.replans + 1, False
            self._publish()
        if spoke or (not failed and not self.llm.compact and plan.next_ready()):
            reason = prompt("flow_user_spoke" if spoke else "flow_refine")
            await self._planner().review(plan, f"{results}\n\n{reason}".strip())
        for step in ended:
            step.needs_review = False
        plan.messages_reviewed = heard
        self._publish()

    def _executor_key(self, wanted: str | None) -> str:
        keys = [key for key in self.executor_keys if key in self.agents] or list(self.agents)
        choices = (find_name(name or "", keys) for name in (wanted, self.primary_agent_key))
        return next((key for key in choices if key), keys[0])

    def _planner(self) -> Planner:
        keys = [self._executor_key(None), *(self.executor_keys or self.agents)]
        agents = {key: self.agents[key].description or "" for key in keys if key in self.agents}
        return Planner(self.llm, self.runtime, self.planning_tool, agents)

    def _publish(self) -> None:
        publish(self.plan, self.runtime)

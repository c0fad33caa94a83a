"""Asks a model for a plan, or for changes to one, and makes sense of what comes back."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from app.agent.briefing import describe_files, system_text
from app.events import Notice
from app.exceptions import ToolError
from app.llm import LLM, Reply
from app.plan import Plan, PlanStep, PlanStepStatus
from app.prompts import prompt
from app.runtime import Runtime
from app.schema import Message
from app.text import one_line
from app.tool.plan_editing import StepDraft, as_drafts, list_items, revise
from app.tool.planning import PlanningTool, find_step
from app.tool.tool_collection import ToolCollection

Command = dict[str, Any]
"""The arguments of one call to the planning tool."""
JSON_START = re.compile(r"^(?:```(?:json)?)?[ \t]*(\{|\[\s*[\"{])", re.MULTILINE)


def describe_request(plan: Plan) -> str:
    """Everything that the user has said and given."""
    parts = [
        plan.earlier and f"Earlier in this conversation:\n{plan.earlier}",
        f"The user's request:\n{plan.request}",
        plan.inputs and f"The user attached: {', '.join(plan.inputs)}",
        *(f"The user then said:\n{message}" for message in plan.messages),
    ]
    return "\n\n".join(part for part in parts if isinstance(part, str) and part)


@dataclass
class Planner:
    llm: LLM
    runtime: Runtime
    tool: PlanningTool
    agents: dict[str, str] = field(default_factory=dict)
    """The name and description of each agent to choose from, the default first."""

    async def draft(self, plan: Plan) -> None:
        """Fill an empty plan. If the model cannot, the request becomes its only step."""

        def apply(reply: Reply) -> None:
            commands = [each for each in _commands(reply, lists=True) if each.get("steps")]
            if not commands or not (drafts := as_drafts(commands[0]["steps"])):
                raise ToolError("It has no steps.")
            self._revise(plan, drafts)
            plan.title = str(commands[0].get("title") or plan.title)

        # A small model works every file that it hears of into the plan.
        files = "" if self.llm.compact else describe_files(self.runtime.workspace, [], False)
        if problem := await self._consult(f"{files}\n\n{describe_request(plan)}".strip(), apply):
            self._warn(f"The model gave no usable plan, so the request is one step. {problem}")
            revise(plan, [StepDraft(text=prompt("flow_whole_request"))])

    async def review(self, plan: Plan, news: str, failed: PlanStep | None = None) -> None:
        """Let the model change the steps that have not started, and replace the `failed` one."""

        def apply(reply: Reply) -> None:
            for command in _commands(reply, lists=self.llm.compact):
                if command.get("steps") is not None:
                    self._revise(plan, as_drafts(command["steps"]), failed)
                elif command.get("step_status") == PlanStepStatus.BLOCKED:
                    _block(plan, command)

        question = prompt(
            "flow_review_compact" if self.llm.compact else "flow_review",
            request=describe_request(plan),
            plan=plan.render(),
            news=news,
        )
        if problem := await self._consult(question, apply):
            self._warn(f"The model's change to the plan is not usable, so it stays. {problem}")

    def _revise(self, plan: Plan, drafts: list[StepDraft], failed: PlanStep | None = None) -> None:
        waiting = {step.id: step.text for step in plan.having(PlanStepStatus.NOT_STARTED)}
        fixed = [step for step in plan.items if step.id not in waiting]
        limit = self.runtime.settings.run_flow_config.max_plan_steps
        revise(plan, drafts, fixed, limit, redo=failed)
        rest = plan.having(PlanStepStatus.NOT_STARTED)
        new = [step.id for step in rest if step.text != waiting.get(step.id)]
        ids = {step.id for step in plan.items}
        # Leaving work out is no way to succeed: other work must take its place, and keep it.
        for step in plan.items:
            if step is failed or (step.replaced and ids.isdisjoint(step.replaced_by)):
                is_needed = any(step.id in other.depends_on for other in rest)
                step.replaced_by = [] if is_needed else new
                step.replaced = bool(step.replaced_by)

    async def _consult(self, question: str, apply: Callable[[Reply], None]) -> str | None:
        """Ask, and ask once more if the reply cannot be applied. Returns what was wrong with it."""
        system, messages, problem = self._system(), [Message.user_message(question)], None
        tools = None if self.llm.compact else [self.tool.to_param()]
        for _ in range(2):
            self.runtime.check_budget()
            reply = await self.llm.ask_tool(messages, [system], tools=tools)
            try:
                if reply.problem:
                    raise ToolError(reply.problem)
                apply(reply)
                return None
            except ToolError as error:
                problem = one_line(error.message, 500)
            again = prompt("flow_plan_again", problem=problem)
            messages += [reply.message] if reply.content or reply.tool_calls else []
            messages += [Message.failed_call(call, again) for call in reply.tool_calls or []]
            messages += [] if reply.tool_calls else [Message.note(again)]
        return problem

    def _system(self) -> Message:
        if self.llm.compact:
            return Message.system_message(prompt("flow_planner_compact"))
        agents = "\n".join(f"- {name}: {text}" for name, text in self.agents.items())
        role = prompt("flow_planner", agents=agents)
        return Message.system_message(system_text(role, ToolCollection(), self.runtime, False))

    def _warn(self, text: str) -> None:
        self.runtime.emit(Notice(text=text, level="warning"))


def _commands(reply: Reply, lists: bool) -> list[Command]:
    """From tool calls, or else from JSON in the text, or else, with `lists`, from a list."""
    if reply.tool_calls:
        return [call.function.parsed_arguments() or {} for call in reply.tool_calls]
    text = (reply.content or "").strip()
    if start := JSON_START.search(text):
        block = text[start.start(1) :].partition("\n```")[0]
        try:
            found = from_json(block[: max(block.rfind("}"), block.rfind("]")) + 1] or block)
        except ValueError as error:
            raise ToolError(f"Its JSON is broken: {error}.") from None
        if isinstance(found, dict):
            inner = (found.get(key) for key in ("arguments", "plan"))
            return [next((each for each in inner if isinstance(each, dict)), found)]
        if found:
            return [{"steps": found}]
    return [{"steps": items}] if lists and (items := list_items(text)) else []


def _block(plan: Plan, command: Command) -> None:
    step_id = command.get("step_id")
    step = find_step(plan, None if step_id is None else str(step_id), command.get("step_index"))
    if step.status == PlanStepStatus.NOT_STARTED:
        step.status = PlanStepStatus.BLOCKED
        step.notes = str(command.get("step_notes") or "The planner found that it cannot work.")

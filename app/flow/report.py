"""The steps' results, as later steps, the planner and the user read them."""

from app.agent.planner import describe_request
from app.llm import LLM
from app.plan import Plan, PlanStep, PlanStepStatus
from app.prompts import prompt
from app.runtime import Runtime
from app.schema import Message
from app.text import one_line
from app.tool.terminate import Terminate
from app.workspace import Workspace

MAX_CHARACTERS = 64_000
LISTED_FILES = 20


def describe_results(steps: list[PlanStep], workspace: Workspace, reader: LLM | None = None) -> str:
    """For a `reader`, results that are too long for it are cut, with the whole in a file."""
    room = min(MAX_CHARACTERS, reader.context_window or MAX_CHARACTERS) if reader else 0
    sections = []
    for step in steps:
        done = step.status == PlanStepStatus.COMPLETED
        text = step.result if done else f"Not done. {step.notes}"
        text = workspace.clip(text, room // len(steps)) if room else text
        files = ", ".join(step.written[:LISTED_FILES])
        files += " and more" if len(step.written) > LISTED_FILES else ""
        sections.append(f"Step {step.id}: {step.text}\n{text}" + (files and f"\nFiles: {files}"))
    return "\n\n".join(sections)


def completed_results(plan: Plan, workspace: Workspace) -> str:
    return describe_results(plan.having(PlanStepStatus.COMPLETED), workspace)


async def write_report(plan: Plan, llm: LLM, runtime: Runtime) -> tuple[str, bool]:
    """The report, and whether the request was met. No model can talk a failure away."""
    text, met = "", not plan.unmet()
    if plan.having(PlanStepStatus.COMPLETED) and not llm.compact:  # a small model garbles facts
        runtime.check_budget()
        results = describe_results(plan.items, runtime.workspace, llm)
        question = prompt("flow_report", request=describe_request(plan), results=results)
        reply = await llm.ask_tool([Message.user_message(question)], tools=[Terminate().to_param()])
        text = "" if reply.problem else reply.content or ""
        for call in reply.tool_calls or []:
            verdict = call.function.parsed_arguments() or {}
            text = str(verdict.get("answer") or text)
            met = met and verdict.get("status") == "success"
    parts = [
        text.strip() or completed_results(plan, runtime.workspace),
        _listed("Not done:", plan.unmet()),
        _listed("Failed, and replaced by other steps:", [s for s in plan.items if s.replaced]),
    ]
    return runtime.scrub("\n\n".join(part for part in parts if part)), met


def _listed(heading: str, steps: list[PlanStep]) -> str:
    lines = [f"- Step {s.id} ({one_line(s.text, 200)}): {one_line(s.notes, 1000)}" for s in steps]
    return "\n".join([heading, *lines]) if steps else ""

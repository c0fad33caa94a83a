"""One attempt at one step: brief a fresh agent, and check what it claims."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from zlib import crc32

from app.agent.answers import last_words
from app.agent.base import BaseAgent
from app.agent.planner import describe_request
from app.agent.toolcall import ToolCallAgent
from app.flow.report import describe_results
from app.plan import Plan, PlanStep
from app.prompts import prompt
from app.runtime import Runtime
from app.schema import RunResult, Status
from app.tool.base import Conclusion
from app.tool.delegate import pass_on_stop
from app.tool.planning import publish
from app.tool.todo import is_todo
from app.workspace import Listing, Workspace

MAX_RESULT_CHARACTERS = 16_000
SAYS_SUCCESS = re.compile(r"\W*success\W*", re.IGNORECASE)


def label(plan: Plan, step: PlanStep) -> str:
    """The `source` of the attempt's events. It is the same after a resume, and never used twice."""
    round_ = f"plan-{plan.round}-" if plan.round > 1 else ""
    return f"{round_}step-{step.id}" + (f"-try-{step.attempt}" if step.attempt > 1 else "")


def begin_attempt(step: PlanStep, workspace: Workspace) -> None:
    if not step.attempt:
        step.files_before = {name: _checksum(_found(name, workspace)) for name in step.files}
    step.attempt, step.result = step.attempt + 1, ""


async def attempt(
    agent: BaseAgent, plan: Plan, step: PlanStep, root: Runtime, news: Sequence[str]
) -> str | None:
    """Returns why the step failed, or None. An agent that goes on from its past is told `news`."""
    tasks = agent.runtime.past.tasks if agent.runtime.past else []
    question = prompt("flow_outcome")
    was_asked = question in tasks
    async with agent:
        await agent.llm.prepare()  # which tells whether it is a small model
        if agent.llm.compact and isinstance(agent, ToolCallAgent):
            agent.available_tools.remove_tools("ask_human")  # it would hand its step to the user
        text = "\n\n".join(news) if tasks else _brief(plan, step, agent)
        result = await _ask(agent, text or None)
        _note_answer(step, result, root.workspace, adds=was_asked)
        _note_files(plan, step, result, root.workspace)
        missing = result.missing_files
        if not was_asked and _only_replied(agent):
            publish(plan, root)
            result = await _ask(agent, question)
            _note_answer(step, result, root.workspace, adds=True)
            _note_files(plan, step, result, root.workspace)
            missing = list(dict.fromkeys(missing + result.missing_files))
    if result.status != Status.SUCCESS:
        return result.answer
    if _only_replied(agent) and not SAYS_SUCCESS.fullmatch(result.answer):
        return f"The agent did not state success. It said: {result.answer}"
    return _fault_in_files(step, missing, root.workspace)


async def _ask(agent: BaseAgent, text: str | None) -> RunResult:
    await agent.run(text)
    pass_on_stop(agent.runtime)
    return agent.result


def _note_answer(step: PlanStep, result: RunResult, workspace: Workspace, adds: bool) -> None:
    """Asked for its outcome, an agent may only then do the work and say what it found."""
    text = workspace.clip(result.answer, MAX_RESULT_CHARACTERS)
    if not adds:
        step.result = text
    elif result.status == Status.SUCCESS and result.outcome_stated:
        is_news = text not in step.result and text != last_words([], Conclusion())
        step.result += f"\n\n{text}" if is_news else ""


def _only_replied(agent: BaseAgent) -> bool:
    """The status of an agent without tools is set by its own code, and needs no second word."""
    unstated = agent.result.status == Status.SUCCESS and not agent.result.outcome_stated
    return unstated and isinstance(agent, ToolCallAgent) and not agent.output_type


def _brief(plan: Plan, step: PlanStep, agent: BaseAgent) -> str:
    results = describe_results(plan.before(step), agent.runtime.workspace, agent.llm)
    compact = agent.llm.compact
    programs = isinstance(agent, ToolCallAgent) and agent.available_tools.get_tool("python_execute")
    parts = [
        describe_request(plan),
        "" if compact else f"The plan:\n{plan.render(notes=False)}",
        results and f"Results that this step builds on:\n{results}",
        step.notes and f"An earlier attempt at this step failed:\n{step.notes}",
        prompt(
            "flow_step_compact" if compact and programs else "flow_step", id=step.id, text=step.text
        ),
        f"It must write: {', '.join(step.files)}" if step.files else "",
    ]
    return "\n\n".join(part for part in parts if part)


def _is_part_of(name: str, promised: str) -> bool:
    """A step may promise a file, a folder or a pattern."""
    return name == promised or name.startswith(f"{promised}/") or fnmatchcase(name, promised)


def _found(promised: str, workspace: Workspace) -> Listing:
    path = workspace.path / promised
    if os.path.islink(path):
        return {}
    if os.path.isdir(path):
        return Workspace(path).listing()
    if os.path.isfile(path):
        status = path.stat()
        found = {promised: (status.st_mtime_ns, status.st_size)}
    else:
        found = {n: state for n, state in workspace.listing().items() if fnmatchcase(n, promised)}
    return {name: state for name, state in found.items() if not is_todo(workspace.path / name)}


def _checksum(files: Listing) -> int:
    return crc32(ascii(sorted(files.items())).encode())


def _fault_in_files(step: PlanStep, claimed: list[str], workspace: Workspace) -> str | None:
    faults = [
        f"{name} does not exist"
        for name in claimed
        if name not in step.files and not os.path.exists(workspace.path / name)
    ]
    for name in step.files:
        if not (found := _found(name, workspace)):
            faults.append(f"{name} does not exist")
        elif not any(size for _, size in found.values()):
            faults.append(f"{name} is empty")
        elif _checksum(found) == step.files_before.get(name):
            faults.append(f"{name} is as it was before the step")
    return f"The agent reported success, but {', and '.join(faults)}." if faults else None


def _note_files(plan: Plan, step: PlanStep, result: RunResult, workspace: Workspace) -> None:
    """Steps that run side by side see each other's changes, so go by what each one promised."""
    others = {name for other in plan.items if other is not step for name in other.files}
    for path in map(Path, result.files):
        name = path.as_posix().removeprefix(f"{workspace.path.as_posix()}/")
        is_own = any(_is_part_of(name, each) for each in step.files)
        if is_own or not any(_is_part_of(name, each) for each in others):
            step.written += [] if is_todo(path) else [name]
    step.written = sorted(set(step.written))

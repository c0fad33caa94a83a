import re
from collections import Counter

import pytest

from app import runs
from app.agent.delegation import enable_delegation
from app.config import Settings
from app.flow.planning import PlanningFlow
from app.llm.scripted import call
from app.runtime import Runtime
from app.tool import tool
from app.tool.delegate import Delegate
from tests.rigs.kills import PLAN
from tests.rigs.runs import agent_with, keep_lines


def model(messages):
    text = "\n".join(message.content or "" for message in messages)
    if "You plan work" in text:
        return "No change." if "JOB a" in text else call("planning", command="create", steps=PLAN)
    results = [message for message in messages if message.role == "tool"]
    if messages[0].role != "system" or ("FAN OUT" in text and results):
        return " ".join(sorted(set(re.findall(r"did (\w)\b", text))))
    if "FAN OUT" in text:
        return call("delegate", task="Do it.", items=["JOB a", "JOB b", "JOB c"])
    job = re.findall(r"JOB (\w)", text)[-1]
    if len(results) < 2:
        return call("work", part=f"{job}{len(results)}")
    return call("terminate", status="success", answer=f"did {job}")


def build(kind, runtime, done):
    @tool
    async def work(part: str) -> str:
        done[part] += 1
        return "Worked."

    if kind == "flow":
        return PlanningFlow(agent_with(model, work, runtime=runtime), runtime=runtime)
    agent = agent_with(model, work, Delegate(), runtime=runtime)
    enable_delegation(agent)
    return agent


TASKS = {"flow": "Do three jobs.", "delegate": "FAN OUT"}
PARTS = {job + number for job in "abc" for number in "01"}


@pytest.mark.parametrize("kind", TASKS)
async def test_a_cut_after_any_event_repeats_no_step_item_or_call(workspace, kind):
    runtime = Runtime(workspace=workspace)
    assert await build(kind, runtime, Counter()).run(TASKS[kind]) == "a b c"
    lines = runtime.journal.path.read_bytes().splitlines(keepends=True)

    for count in range(2, len(lines) + 1):
        keep_lines(runtime.journal.path, lines[:count])
        before, done = runs.read_run(runtime.run_id), Counter()
        begun = {each.arguments.get("part") for each in before if each.type == "tool_started"}
        runner = build(kind, runs.reopen(runtime.run_id), done)
        assert (await runner.run(), runner.result.status) == ("a b c", "success"), count
        assert done == Counter(PARTS - begun), count


@pytest.mark.parametrize("kind", TASKS)
async def test_sub_agents_get_their_approvals_one_resume_at_a_time(workspace, kind):
    runtime, done = Runtime(Settings(approvals={"work": "ask"}), workspace=workspace), Counter()
    runner = build(kind, runtime, done)
    await runner.run(TASKS[kind])
    assert not done
    for _ in PARTS:
        if runner.result.status == "needs_input":
            runner = build(kind, runs.reopen(runtime.run_id, approve=True), done)
            await runner.run()
    assert (runner.result.answer, done) == ("a b c", Counter(PARTS))

    records = [each for each in runs.export(runtime.run_id) if each["source"]]
    assert sorted(each["answer"] for each in records) == ["did a", "did b", "did c"]

import asyncio
import json
import re

import pytest

from app.agent.delegation import enable_delegation
from app.config import Settings
from app.exceptions import ModelError
from app.llm.scripted import ScriptedLLM, call
from app.runs import reopen
from app.runtime import Runtime
from app.tool.delegate import Delegate
from tests.rigs.flows import give_up, worker


def item_of(messages):
    found = re.search(r"this item only:\n(.*)", "\n".join(m.content or "" for m in messages))
    return found and found[1]


def boss(runtime, items, on_item):
    """An agent that delegates once, and answers with the tool's result."""

    def reply(messages):
        if item := item_of(messages):
            return on_item(item, messages)
        results = [message.content for message in messages if message.role == "tool"]
        return results[-1] if results else call("delegate", task="Look it up.", items=items)

    agent = worker(ScriptedLLM(reply), runtime, Delegate())
    enable_delegation(agent)
    return agent


async def test_items_run_side_by_side_and_come_back_in_order(runtime):
    runtime.settings.run_flow_config.max_parallel = 4
    together, active, most = asyncio.Barrier(4), set(), []

    async def square(item, messages):
        active.add(item)
        most.append(len(active))
        await together.wait()
        active.remove(item)
        return give_up("unlucky") if item == "13" else f"is {int(item) ** 2}"

    agent = boss(runtime, list(range(1, 21)), square)
    answer = await agent.run("THE WHOLE TASK")
    assert answer.startswith(
        "19 of 20 items succeeded. Failed: 13.\n\n## 1. 1\nis 1\n\n## 2. 2\nis 4"
    )
    assert "## 13. 13 (FAILED)\nunlucky" in answer
    assert max(most) == 4
    assert agent.result.usage.output_tokens == 5 * 22
    assert not any("THE WHOLE TASK" in str(r) for r in agent.llm.requests if item_of(r))


@pytest.mark.parametrize(("depth", "agents"), [(0, 0), (1, 2), (2, 6)])
async def test_depth_is_bounded(runtime, depth, agents):
    runtime.settings.run_flow_config.max_delegation_depth = depth

    def pass_it_on(item, messages):
        again = call("delegate", task="Again.", items=["a", "b"])
        return "done" if messages[-1].role == "tool" else again

    events = [event async for event in boss(runtime, ["a", "b"], pass_it_on).stream("go")]
    assert sum(event.type == "agent_started" for event in events) == agents


async def test_items_share_the_budget(runtime):
    runtime.settings.limits.max_tokens = 15 * 10
    agent = boss(runtime, list(range(100)), lambda item, messages: "ok")
    await agent.run("go")
    assert agent.result.status == "limit"
    assert len(agent.llm.requests) < 10 + 8


@pytest.mark.parametrize("same_process", [True, False])
async def test_after_an_outage_no_item_and_no_call_is_repeated(workspace, same_process):
    down = True

    def note_down(item, messages):
        if not any(message.role == "tool" for message in messages):
            return call("write", name=f"{item}.log", text="x")
        return ModelError("The provider is down.") if down and item == "3" else f"did {item}"

    items = list(range(1, 13))
    agent = boss(Runtime(Settings(), workspace=workspace), items, note_down)
    assert await agent.run("go") == "The provider is down."
    down, requests = False, agent.llm.requests
    if not same_process:
        agent = boss(reopen(agent.runtime.run_id), items, note_down)
    assert (await agent.run()).startswith("12 of 12")
    assert [path.read_text() for path in workspace.glob("*.log")] == ["x"] * 12
    requests = requests + ([] if same_process else agent.llm.requests)
    assert sum(bool(item_of(request)) for request in requests) == 2 * 12 + 1


async def test_a_pending_approval_stops_the_run(runtime):
    runtime.settings.approvals["write"] = "ask"
    agent = boss(runtime, ["a"], lambda item, messages: call("write", name="a.txt"))
    assert "write needs your approval" in await agent.run("go")
    assert agent.result.status == "needs_input"


async def test_a_second_call_starts_afresh(runtime):
    same = call("delegate", task="Roll a die.", items=["a"])
    agent = worker(ScriptedLLM([same, "one", same, "six", "done"]), runtime, Delegate())
    enable_delegation(agent)
    await agent.run("go")
    assert [m.content[-3:] for m in agent.messages if m.role == "tool"] == ["one", "six"]


@pytest.mark.parametrize("count", [0, 1001])
async def test_too_few_or_too_many_items_are_refused(runtime, count):
    assert f"not {count}" in await boss(runtime, ["x"] * count, None).run("go")


def test_the_schema_is_small():
    assert len(json.dumps(Delegate().to_param(), separators=(",", ":"))) <= 520

"""Whatever stops a flow, it goes on from where it was: in the same process, or from the journal."""

import asyncio

import pytest

from app.config import Settings
from app.exceptions import ModelError
from app.journal import journal_path
from app.llm.scripted import call
from app.runs import reopen
from app.runtime import Runtime
from tests.rigs.flows import Cast, alone, done, flow_of, give_up, plan


@pytest.fixture(params=["same process", "from the journal"])
def go_on(request):
    async def go_on(flow, text=None, user=None):
        if request.param == "from the journal":
            flow = flow_of(flow.llm, reopen(flow.runtime.run_id))
        flow.runtime.settings.limits.max_tokens = flow.runtime.settings.limits.max_seconds = None
        flow.runtime.user = user
        await flow.run(text)
        return flow

    return go_on


@pytest.fixture
def runtime(workspace):
    return Runtime(Settings(), workspace=workspace)


def cast(stop):
    return Cast(
        {
            "plan": [plan("first", "second", "third")],
            "first": [call("write", name="log", text="1"), done()],
            "second": [call("write", name="log", text="2"), stop, done()],
            "third": [call("write", name="log", text="3"), done()],
        }
    )


def assert_finished_once(flow, workspace):
    assert (flow.result.status, flow.result.answer) == ("success", "The report.")
    assert (workspace / "log").read_text() == "123"
    assert [step.attempt for step in flow.plan.items] == [1, 1, 1]
    assert len(flow.llm.seen["plan"]) == 1
    assert "wrote log" in flow.llm.seen["second"][-1]


async def test_an_outage_is_no_failure_of_the_step(runtime, workspace, go_on):
    flow = flow_of(cast(ModelError("The provider is down.")), runtime)
    assert await flow.run("go") == "The provider is down."
    assert flow.result.status == "failed"
    assert flow.plan.step_statuses == ["completed", "in_progress", "not_started"]
    assert_finished_once(await go_on(flow), workspace)


async def test_a_question_waits_for_its_answer(runtime, workspace, go_on):
    flow = flow_of(cast(call("ask_human", inquire="Which year?")), runtime)
    assert await flow.run("go") == "Which year?"
    assert flow.result.status == "needs_input"
    assert_finished_once(await go_on(flow, "It is 1999"), workspace)
    assert flow.llm.seen["second"][-1].count("It is 1999") == 1
    assert "It is 1999" in flow.llm.seen["third"][0]


async def test_the_token_budget_covers_the_whole_flow(runtime, workspace, go_on):
    runtime.settings.limits.max_tokens = 15 * 5
    flow = flow_of(cast(done()), runtime)
    answer = await flow.run("go")
    assert (flow.result.status, len(flow.llm.requests)) == ("limit", 5)
    assert "- [x] 1. first" in answer
    assert_finished_once(await go_on(flow), workspace)


async def test_the_time_limit_covers_the_whole_flow(runtime):
    runtime.settings.limits.max_seconds = 0.2
    flow = flow_of(cast(lambda _: asyncio.Event().wait()), runtime)
    await flow.run("go")
    assert flow.result.status == "limit"
    assert "blocked" not in flow.plan.step_statuses


async def test_an_interrupt_leaves_the_step_in_progress(runtime, workspace, go_on):
    async def interrupt(messages):
        running.cancel()
        await asyncio.Event().wait()

    flow = flow_of(cast(interrupt), runtime)
    running = asyncio.create_task(flow.run("go"))
    await asyncio.wait([running])
    assert flow.result.status == "interrupted"
    assert_finished_once(await go_on(flow), workspace)


async def test_a_call_that_waits_for_approval_runs_once_approved(runtime, workspace, go_on):
    class Agreeable:
        async def approve(self, request):
            return True

    runtime.settings.approvals["write"] = "ask"
    flow = flow_of(cast(done()), runtime)
    await flow.run("go")
    assert flow.result.status == "needs_input"
    assert not (workspace / "log").exists()
    assert_finished_once(await go_on(flow, user=Agreeable()), workspace)


async def test_running_steps_finish_and_no_new_one_starts_after_a_stop(runtime):
    llm = Cast(
        {
            "plan": [plan(alone("ask"), alone("ask too"), alone("slow"), "later")],
            "ask": [call("ask_human", inquire="Who?")],
            "ask too": [call("ask_human", inquire="When?")],
            "slow": [*(call("write", name=f"{number}.txt") for number in range(5)), done()],
        }
    )
    flow = flow_of(llm, runtime)
    assert set((await flow.run("go")).split()) == {"Who?", "When?"}
    assert flow.plan.step_statuses == ["in_progress", "in_progress", "completed", "not_started"]


async def test_a_review_with_nobody_there_waits(runtime, go_on):
    flow = flow_of(Cast({"plan": [plan("one")]}), runtime, review=True)
    assert "1. one" in await flow.run("go")
    flow = await go_on(flow)
    assert (flow.result.status, set(flow.llm.seen)) == ("needs_input", {"plan"})
    assert (await go_on(flow, "yes")).result.status == "success"


@pytest.mark.parametrize("text", [None, "It is there now"])
async def test_a_failed_flow_goes_on_with_what_is_left(runtime, go_on, text):
    llm = Cast({"plan": [plan("one", "two", "three")], "two": [*[give_up("no")] * 2, done()]})
    flow = flow_of(llm, runtime)
    await flow.run("go")
    assert flow.result.status == "failed"
    assert (await go_on(flow, text)).result.status == "success"
    assert [len(llm.seen[role]) for role in ("plan", "one", "two", "three")] == [1, 1, 3, 1]


async def test_a_flow_goes_on_from_any_point_of_its_journal(workspace, tmp_path):
    def by_history(*turns):
        return [lambda messages: turns[sum(m.role == "assistant" for m in messages)]]

    def flaky(messages):
        return (
            done()
            if any("earlier attempt" in (m.content or "") for m in messages)
            else give_up("no")
        )

    def new_cast():
        steps = plan(alone("left"), alone("right"), {"text": "join", "depends_on": [1, 2]})
        return Cast({"plan": [steps], "left": by_history("It is 7.", done()), "right": [flaky]})

    whole = flow_of(new_cast(), Runtime(Settings(), workspace=workspace))
    await whole.run("go")
    lines = whole.runtime.journal.path.read_bytes().splitlines(keepends=True)
    results = ["It is 7.\n\ndone", "done", "result of join"]
    for end in range(2, len(lines)):
        path = journal_path(tmp_path / "home", f"cut-{end}")
        path.parent.mkdir()
        path.write_bytes(b"".join(lines[:end]))
        flow = flow_of(new_cast(), reopen(f"cut-{end}"))
        assert await flow.run() == "The report.", end
        assert (flow.plan.request, flow.plan.messages, flow.plan.round) == ("go", [], 1)
        assert [step.result for step in flow.plan.items] == results
        replies_before = sum(b'"type":"model_reply"' in line for line in lines[:end])
        assert sum(len(flow.llm.seen[role]) for role in flow.plan.steps) == 5 - replies_before, end

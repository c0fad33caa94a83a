import asyncio
import os
import time
from collections import Counter
from pathlib import Path

import pytest
from pydantic import BaseModel

from app import runs
from app.config import Options, Settings
from app.exceptions import ConfigError, ModelError
from app.llm.scripted import call
from app.tool import AskHuman, tool
from tests.rigs.runs import agent_with, cut_after, keep_lines


@pytest.fixture
def paid():
    return Counter()


@pytest.fixture
def pay(paid):
    @tool
    def pay(bill: int) -> str:
        paid[bill] += 1
        return f"Paid {bill}."

    return pay


@pytest.mark.parametrize(
    "ending",
    [
        "All paid.",
        call("terminate", status="success", answer="All paid."),
        [call("terminate", status="success", answer="All paid."), call("pay", bill=9)],
    ],
    ids=["reply", "terminate", "a call after terminate"],
)
async def test_a_cut_after_any_event_loses_nothing_and_repeats_nothing(
    workspace, pay, paid, ending
):
    turns = [[call("pay", bill=1), call("pay", bill=2)], call("pay", bill=3), ending]

    def model(messages):
        assert [each.content for each in messages].count("Pay the bills") == 1
        return turns[sum(each.role == "assistant" for each in messages)]

    first = agent_with(model, pay, workspace=workspace)
    await first.run("Pay the bills")
    run_id, journal = first.runtime.run_id, first.runtime.journal.path
    lines = journal.read_bytes().splitlines(keepends=True)

    for count in range(2, len(lines) + 1):
        torn = lines[count][:20] if count < len(lines) else b""
        keep_lines(journal, [*lines[:count], torn])
        before = runs.read_run(run_id)
        begun = {each.arguments.get("bill") for each in before if each.type == "tool_started"}
        past = runs.read_past(run_id).root
        paid.clear()

        agent = agent_with(model, pay, runtime=runs.reopen(run_id))
        assert await agent.run() == "All paid.", count
        assert paid == Counter({1, 2, 3} - begun), count
        assert agent.messages[: len(past.messages)] == past.messages
        assert runs.read_past(run_id).root.messages == agent.messages
        assert len(agent.llm.requests) == 3 - sum(each.type == "model_reply" for each in before)
        assert runs.get_run(run_id).status == "success"


async def test_a_call_under_way_has_an_unknown_outcome(workspace, pay):
    first = agent_with([call("pay", bill=1), "Done."], pay, workspace=workspace)
    await first.run("Pay")
    cut_after(first.runtime.journal.path, "tool_started")
    assert runs.get_run(first.runtime.run_id).status == "interrupted"

    agent = agent_with(["I checked."], pay, runtime=runs.reopen(first.runtime.run_id))
    seen = [event.type async for event in agent.stream()]
    told = agent.llm.requests[0][-1]
    assert "outcome is unknown" in told.content and "Interpreter state is gone" in told.content
    assert seen[0] == "run_started"
    assert agent.llm.requests[0][0] == first.llm.requests[0][0]


async def test_it_goes_on_after_an_outage_a_limit_and_a_question(workspace, pay, paid):
    first = agent_with([call("pay", bill=1), ModelError("Down.")], pay, workspace=workspace)
    await first.run("Pay")
    run_id = first.runtime.run_id

    async def go_on(script, text=None, **fields):
        agent = agent_with(script, pay, AskHuman(), runtime=runs.reopen(run_id), **fields)
        await agent.run(text)
        return agent

    assert (await go_on([call("pay", bill=2)], max_steps=1)).result.status == "limit"
    assert (await go_on([call("ask_human", inquire="More?")])).result.status == "needs_input"
    last = await go_on(["Finished."], "No more")
    assert last.llm.requests[0][-1].content == "No more"
    assert paid == {1: 1, 2: 1}
    steps = [event.step for event in runs.read_run(run_id) if event.type == "step_started"]
    assert steps == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(("approve", "payments"), [(True, 1), (False, 0), (None, 0)])
async def test_a_waiting_call_runs_only_once_it_is_approved(
    workspace, pay, paid, approve, payments
):
    settings = Settings(approvals={"pay": "ask"})
    first = agent_with([call("pay", bill=1)], pay, workspace=workspace, settings=settings)
    await first.run("Pay")
    [waiting] = runs.read_past(first.runtime.run_id).root.pending_approvals()
    assert waiting.name == "pay"

    agent = agent_with(["Done."], pay, runtime=runs.reopen(first.runtime.run_id, approve=approve))
    await agent.run()
    assert paid[1] == payments
    assert agent.result.status == ("needs_input" if approve is None else "success")


async def test_approving_nothing_is_refused_and_leaves_the_run_free(workspace):
    first = agent_with(["Done."], workspace=workspace)
    await first.run("Go")
    with pytest.raises(ConfigError, match="not waiting"):
        runs.reopen(first.runtime.run_id, approve=True)
    await runs.reopen(first.runtime.run_id).close()


async def test_a_resumed_run_is_as_confined_as_it_was(workspace, tmp_path):
    (extra := tmp_path / "extra").mkdir()
    settings = Settings(approvals={"mcp_*": "deny", "bash": "ask"}, options=Options(ask=True))
    settings.sandbox.network_enabled = False
    first = agent_with(["Done."], workspace=workspace, settings=settings)
    await first.run("Go")
    Path(os.environ["OPENMANUS_CONFIG"]).write_text(
        f"[sandbox]\nbackend = 'none'\nallow = ['{extra}']\n"
        "[approvals]\nbash = 'allow'\nmcp_a = 'allow'\nmcp_b = 'ask'\nweb_search = 'deny'\n"
    )

    async with runs.reopen(first.runtime.run_id) as runtime:
        assert (runtime.sandbox.name, runtime.sandbox.network) == (
            first.runtime.sandbox.name,
            False,
        )
        assert runtime.settings.options.ask and runtime.settings.sandbox.allow == []
        rules = {"mcp_*": "deny", "bash": "ask", "mcp_b": "deny", "web_search": "deny"}
        assert runtime.settings.approvals == rules
    async with runs.reopen(first.runtime.run_id, loosen=True) as runtime:
        assert runtime.sandbox.name == "none" and not runtime.settings.options.ask


async def test_words_sent_just_before_a_crash_are_delivered(workspace):
    @tool
    async def wait() -> str:
        first.runtime.steer("In French")
        return "Waited."

    first = agent_with([call("wait"), "Fini."], wait, workspace=workspace)
    await first.run("Go")
    cut_after(first.runtime.journal.path, "tool_finished")
    agent = agent_with(["Fini."], wait, runtime=runs.reopen(first.runtime.run_id))
    await agent.run()
    assert [each.content for each in agent.messages if each.role == "user"] == ["Go", "In French"]


async def test_files_from_before_the_crash_are_in_the_result(workspace):
    @tool
    def write() -> str:
        return str((workspace / "out.txt").write_text("x"))

    first = agent_with([call("write"), "Done."], write, workspace=workspace)
    await first.run("Go")
    cut_after(first.runtime.journal.path, "tool_finished")
    agent = agent_with(["Done."], runtime=runs.reopen(first.runtime.run_id))
    notices = [event.text async for event in agent.stream() if event.type == "notice"]
    assert agent.result.files == [str(workspace / "out.txt")]
    assert notices == ["The run had tools that this agent lacks: write."]


async def test_an_input_is_not_counted_as_written_after_a_crash(workspace, pay):
    Path("in.txt").write_text("x")
    first = agent_with([call("pay", bill=1), "Done."], pay, workspace=workspace)
    first.runtime.listeners.append(lambda event: event.type == "model_reply" and time.sleep(0.03))
    await first.run("Go", files=["in.txt"])
    cut_after(first.runtime.journal.path, "tool_finished")
    agent = agent_with(["Done."], pay, runtime=runs.reopen(first.runtime.run_id))
    await agent.run()
    assert agent.result.files == []


async def test_a_finished_run_gives_its_typed_answer_again(workspace):
    class City(BaseModel):
        name: str

    first = agent_with(['{"name": "Oslo"}'], workspace=workspace, output_type=City)
    await first.run("Which?")
    agent = agent_with([], runtime=runs.reopen(first.runtime.run_id), output_type=City)
    await agent.run()
    assert agent.result.output == City(name="Oslo")


async def test_a_compacted_history_comes_back_as_it_was(workspace, pay):
    def model(messages):
        asked = len(first.llm.requests)
        return call("pay", bill=asked) if asked < 14 and messages[0].role == "system" else "Done."

    first = agent_with(model, pay, workspace=workspace)
    first.memory.max_messages = 8
    await first.run("Pay")
    assert "compacted" in [event.type for event in runs.read_run(first.runtime.run_id)]
    assert runs.read_past(first.runtime.run_id).root.messages == first.messages


async def test_cancelling_records_the_files_and_leaves_the_run_resumable(workspace):
    reached = asyncio.Event()

    @tool
    async def slow() -> str:
        (workspace / "half.txt").write_text("x")
        reached.set()
        await asyncio.Event().wait()

    first = agent_with([call("slow")], slow, workspace=workspace)
    task = asyncio.create_task(first.run("Go"))
    await reached.wait()
    assert runs.get_run(first.runtime.run_id).live
    with pytest.raises(runs.RunBusy):
        runs.reopen(first.runtime.run_id)
    task.cancel()
    await asyncio.wait([task])
    assert first.result.files == [str(workspace / "half.txt")]
    agent = agent_with(["Done."], slow, runtime=runs.reopen(first.runtime.run_id))
    assert await agent.run() == "Done."


async def test_an_agent_whose_run_went_on_elsewhere_cannot_add_to_it(workspace):
    first = agent_with(["One.", "Stale."], workspace=workspace)
    await first.run("Go")
    await agent_with(["Two."], runtime=runs.reopen(first.runtime.run_id)).run("Again")
    with pytest.raises(runs.RunBusy, match="went on elsewhere"):
        await first.run("More")
    assert runs.read_past(first.runtime.run_id).root.result.answer == "Two."

import asyncio
import itertools
import random
import re

import pytest

from app.agent import ToolCallAgent
from app.agent.planning import PlanningAgent
from app.config import LLMSettings
from app.journal import read_events
from app.llm import LLM, ScriptedLLM
from app.schema import Memory
from app.tool import AskHuman, PlanningTool, Terminate, ToolResult, tool
from tests.rigs.long_run import TASK, long_run
from tests.rigs.model_server import Cut, Fail, ModelServer, Turn, call
from tests.rigs.models import PNG, PROTOCOLS


@tool(read_only=True)
async def read(n: int, size: int = 500, fill: str = "x ") -> str:
    """Read one record."""
    return f"record {n}: ".ljust(size, "\0").replace("\0" * len(fill), fill).replace("\0", ".")


@tool
async def photo(n: int) -> ToolResult:
    """Take a picture."""
    return ToolResult(output=f"picture {n}", base64_image=PNG)


def script_of(steps, summary="Notes."):
    """Plays `steps` in order. A request without tools is for a summary."""
    steps = iter(steps)
    return lambda request: next(steps, "Done") if request.tools else summary


def agent_on(server, protocol="chat", tools=(), fields=None, **settings):
    llm = LLM(llm_config=LLMSettings(**server.settings(protocol, **settings)))
    tools = [read, photo, AskHuman(), Terminate(), *tools]
    return ToolCallAgent(llm=llm, available_tools=tools, max_steps=2000, **(fields or {}))


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_thousand_steps_through_a_small_window(protocol):
    run = await long_run(protocol)
    assert (run.answer, run.refused, len(run.cpu)) == ("Done", [], 1000)
    assert run.with_task == run.requests
    assert run.extensions / run.requests > 0.95


async def test_a_message_limit_drops_whole_turns_only():
    steps = ([call("read", n=3 * n + k, size=20) for k in range(n % 3 + 1)] for n in range(120))
    with ModelServer(script_of(steps)) as server:
        agent = agent_on(server, fields={"memory": Memory(max_messages=20)})
        assert await agent.run(TASK) == "Done"
    assert not server.refused
    assert max(len(request.messages) for request in server.requests) <= 21
    assert TASK in server.requests[-1].text


@pytest.mark.parametrize("protocol", ["chat", "responses", "anthropic"])
async def test_the_window_is_learned_from_the_error_and_chinese_is_counted(protocol, workspace):
    steps = (call("read", n=n, size=100_000, fill="汉") for n in range(8))
    with ModelServer(script_of(steps), window=8000) as server:
        agent = agent_on(server, protocol, fields={"workspace": workspace}, max_tokens=1000)
        assert await agent.run(TASK) == "Done"
    if protocol == "responses":  # its error does not state the limit
        assert len(server.refused) <= 3
    else:
        assert (len(server.refused), agent.llm.context_window) == (1, 8000)
    assert sum(path.stat().st_size > 290_000 for path in workspace.glob(".openmanus/*")) == 8


@pytest.mark.parametrize("summary", ["", "lorem ipsum " * 5000], ids=["empty", "junk"])
async def test_the_users_words_outlast_any_summary(summary):
    class Person:
        async def answer(self, question):
            return "Use metres."

    def work(start):
        return [call("read", n=n, size=150) for n in range(start, start + 150)]

    steps = [call("ask_human", inquire="Unit?"), *work(0), "Half", *work(150)]
    with ModelServer(script_of(steps, summary), window=4000) as server:
        agent = agent_on(server, context_window=4000)
        agent.runtime.user = Person()
        await agent.run(TASK)
        assert await agent.run("Correction: skip Sundays.") == "Done"
    assert not server.refused
    assert sum(not request.tools for request in server.requests) >= 3
    for words in (TASK, "Use metres.", "Correction: skip Sundays."):
        assert words in server.requests[-1].text


async def test_many_user_turns_do_not_cost_a_summary_at_every_step():
    with ModelServer(script_of([])) as server:
        agent = agent_on(server, fields={"memory": Memory(max_messages=20)})
        async with agent:
            for number in range(60):
                await agent.run(f"Remark {number}.")
    assert 3 <= sum(not request.tools for request in server.requests) <= 12
    assert all(f"Remark {number}." in server.requests[-1].text for number in range(60))


PLAN = call("planning", command="create", title="Survey", steps=["Count gnus", "Weigh yaks"])


async def after_summaries(*planning):
    steps = [*planning, *(call("read", n=n, size=20) for n in range(15))]
    with ModelServer(script_of(steps)) as server:
        fields = {"memory": Memory(max_messages=8)}
        await agent_on(server, tools=[PlanningTool()], fields=fields).run(TASK)
    assert sum(not request.tools for request in server.requests) >= 3
    return server.requests[-1].text


async def test_the_plan_outlasts_summaries_as_it_is_now():
    text = await after_summaries(
        call("planning", command="create", plan_id="old", steps=["Feed emus"]),
        PLAN,
        call("planning", command="mark_step", step_index=0, step_status="completed"),
        call("planning", command="get", plan_id="old"),
        call("planning", command="delete", plan_id="old"),
    )
    assert text.count("# Survey (1/2 done)\n\n- [x] 1. Count gnus\n- [ ] 2. Weigh yaks") == 1
    assert "emus" not in text


async def test_a_deleted_plan_does_not_come_back():
    assert "gnus" not in await after_summaries(PLAN, call("planning", command="delete"))


async def test_a_plan_made_ahead_of_the_run_outlasts_summaries():
    steps = [PLAN, *(call("read", n=n, size=20) for n in range(15))]
    with ModelServer(script_of(steps)) as server:
        llm = LLM(llm_config=LLMSettings(**server.settings()))
        agent = PlanningAgent(llm=llm, available_tools=[read], memory=Memory(max_messages=8))
        await agent.create_initial_plan(TASK)
        await agent.run(TASK)
    assert any(not request.tools for request in server.requests)
    assert all("2. Weigh yaks" in request.text for request in server.requests[1:])


async def test_images_are_bounded_after_a_long_text_too():
    with ModelServer(script_of(call("photo", n=n) for n in range(20))) as server:
        await agent_on(server).run("word " * 100_000)
    assert max(request.images for request in server.requests) <= 12


async def test_a_pointer_leads_to_the_result_that_it_replaced(workspace):
    steps = (call("read", n=n, size=2000, fill="ab\n") for n in range(20))
    with ModelServer(script_of(steps)) as server:
        agent = agent_on(server, fields={"workspace": workspace}, context_window=8000)
        await agent.run(TASK)
    assert all(request.tools for request in server.requests), "pointers were enough"
    pointer = [message.content for message in agent.messages if message.role == "tool"][2]
    path, first, last = re.fullmatch(r"\[Moved to (.+), lines (\d+)-(\d+)\]", pointer).groups()
    lines = (workspace / path).read_text().split("\n")[int(first) - 1 : int(last)]
    assert "\n".join(lines) == await read(n=2, size=2000, fill="ab\n")


async def test_old_images_become_files(workspace):
    with ModelServer(script_of(call("photo", n=n) for n in range(40))) as server:
        await agent_on(server, fields={"workspace": workspace}).run(TASK)
    assert max(request.images for request in server.requests) <= 12
    assert server.requests[-1].images + len(list(workspace.glob(".openmanus/*.png"))) == 40


async def test_a_task_that_can_never_fit_stops_and_says_so():
    with ModelServer(script_of([]), window=2000) as server:
        agent = agent_on(server)
        assert "does not fit" in await agent.run("word " * 5000)
    assert agent.result.status == "failed"
    assert len(server.requests) == 1


async def test_a_result_that_moderation_refuses_is_left_out_visibly():
    steps = script_of([call("read", n=1, fill="BLOCKME")])
    refusal = Fail(400, "Content Exists Risk")
    with ModelServer(lambda r: refusal if "BLOCKMEBLOCKME" in r.text else steps(r)) as server:
        events = [event async for event in agent_on(server).stream(TASK)]
    assert events[-1].status == "success"
    assert any("Moderation" in event.text for event in events if event.type == "notice")
    assert len(server.requests) == 3


@pytest.mark.parametrize("seed", range(16))
async def test_any_mix_of_replies_interrupts_and_compactions_leaves_valid_history(seed):
    chance, numbers = random.Random(seed), itertools.count()

    @tool
    async def trip() -> None:
        """Ctrl-C arrives during this call."""
        running.cancel()
        await asyncio.Event().wait()

    def any_call():
        n = next(numbers)
        calls = [call("read", n=n, size=chance.choice([10, 900, 9000])), call("photo", n=n)] * 3
        calls += [call("read"), call("no such.tool"), call("trip"), call("ask_human", inquire="?")]
        calls += [call("terminate", status="success"), type(calls[0])("read", '{"n": ', "same")]
        return chance.choice(calls)

    def reply(request):
        calls = [any_call() for _ in range(chance.randint(1, 3))]
        turn = Turn(chance.choice(["", "Well."]), calls, chance.random() < 0.1, "Hm.")
        others = ["", "An answer.", Fail(500), Cut(turn), Turn("Half an", cut_off=True)]
        return turn if chance.random() < 0.8 and request.tools else chance.choice(others)

    with ModelServer(reply, window=8000) as server:
        agent = agent_on(server, PROTOCOLS[seed % 4], [trip], context_window=8000)
        agent.max_steps = 8
        async with agent:
            for turn in range(12):
                running = asyncio.create_task(agent.run(f"{TASK} Part {turn}."))
                await asyncio.wait([running])
                assert not agent.memory.open_calls()
                assert agent.result.status != "failed", agent.result.answer
    assert not server.refused

    replayed = []
    for event in read_events(agent.runtime.journal.path):
        if event.type == "compacted":
            replayed = event.messages
        elif hasattr(event, "message"):
            replayed.append(event.message)
    assert replayed == agent.messages


async def test_the_prompt_is_frozen_until_the_tools_change():
    agent = ToolCallAgent(llm=ScriptedLLM(["a", "b", "c"]), available_tools=[read])

    async def briefings():
        return [event async for event in agent.stream("Go") if event.type == "briefed"]

    assert [len(await briefings()), len(await briefings())] == [1, 0]
    agent.available_tools.add_tool(photo)
    assert len((await briefings())[0].tools) == 2

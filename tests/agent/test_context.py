import asyncio
import itertools
import random
import re

import pytest

from app.agent import ToolCallAgent
from app.config import LLMSettings
from app.journal import read_events
from app.llm import LLM, ScriptedLLM
from app.schema import Memory
from app.tool import AskHuman, Terminate, ToolResult, tool
from tests.rigs.model_server import Cut, Fail, ModelServer, Turn, call

PROTOCOLS = ["chat", "responses", "anthropic", "ollama"]
TASK = "Collect the readings for project ZEBRA-7731."
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@tool(read_only=True)
async def read(n: int, size: int = 500, fill: str = "x ") -> str:
    """Read one record."""
    return f"record {n}: ".ljust(size, "\0").replace("\0" * len(fill), fill).replace("\0", ".")


@tool
async def photo(n: int) -> ToolResult:
    """Take a picture."""
    return ToolResult(output=f"picture {n}", base64_image=PIXEL)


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
    steps = (Turn(calls=[call("read", n=n)], reasoning="Next.") for n in range(1000))
    with ModelServer(script_of(steps), window=16_000) as server:
        agent = agent_on(server, protocol, context_window=16_000)
        assert await agent.run(TASK) == "Done"
    assert not server.refused
    assert all(TASK in request.text for request in server.requests)
    shapes = [[(m["role"], m["content"]) for m in each.messages] for each in server.requests]
    extensions = sum(after[: len(before)] == before for before, after in itertools.pairwise(shapes))
    assert extensions / len(shapes) > 0.95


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

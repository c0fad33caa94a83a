import itertools

import pytest

from app.agent import ToolCallAgent
from app.llm import Reply, ScriptedLLM, call
from app.schema import Message
from app.tool import tool


@tool(read_only=True)
def search(query: str, page: int = 1, reason: str = "") -> str:
    return "The same ten links. " * 20


@tool
def shell(command: str, explanation: str = "") -> str:
    return {"test": "1 failed", "sleep 5; status": "pending"}.get(command, "")


async def outcome(turns, *tools, **fields):
    agent = ToolCallAgent(llm=ScriptedLLM(turns), available_tools=[search, shell, *tools], **fields)
    await agent.run("Go")
    return agent


LOOPS = {
    "the same call": lambda n: call("shell", command="ls"),
    "two in turn": lambda n: call("shell", command="ab"[n % 2]),
    "two in one turn": lambda n: [call("shell", command="a"), call("shell", command="b")],
    "reordered keys": lambda n: call("search", **dict([("query", "a"), ("page", 1)][:: (-1) ** n])),
    "new commentary": lambda n: call("shell", command="ls", explanation=f"try {n}"),
    "a new comment": lambda n: call("shell", command=f"# try {n}\nls"),
    "a reworded lookup": lambda n: call("search", query=f"cats, attempt {n}"),
    "code that awaits": lambda n: call("shell", command="await read('poll.csv')"),
    "a call that is cut off": lambda n: Reply(
        Message.from_tool_calls([call("shell").model_copy(update={"id": f"c{n}"})]), problem="Cut."
    ),
    "empty replies": lambda n: "",
}


@pytest.mark.parametrize("kind", LOOPS)
async def test_a_loop_is_warned_and_then_stopped(kind):
    agent = await outcome(map(LOOPS[kind], itertools.count()))
    assert agent.result.status == "stuck"
    assert agent.current_step < 10
    assert any("repeating" in (m.content or "") for m in agent.llm.requests[-1])
    for before, message in itertools.pairwise(agent.messages):
        assert message.role == "tool" or not before.tool_calls


async def test_a_stuck_run_says_what_it_found():
    agent = await outcome(itertools.repeat(call("search", query="a")))
    assert "The same ten links" in agent.result.answer


WORK = {
    "a batch": [call("shell", command=f"gzip {n}.log") for n in range(40)],
    "test and edit": [call("shell", command=c) for n in range(9) for c in ("test", f"edit {n}")],
    "waiting": [call("shell", command="sleep 5; status")] * 12,
    "waiting in Python": [call("shell", command="time.sleep(pause)")] * 12,
    "an action that waits": [call("shell", command="wait")] * 12,
    "reading it all again": [call("shell", command=f"cat {n % 9}") for n in range(18)],
    "a status that changes": [call("status")] * 8,
}


@pytest.mark.parametrize("kind", WORK)
async def test_real_work_is_left_alone(kind):
    percent = itertools.count()
    agent = await outcome([*WORK[kind], "Done"], tool(name="status")(lambda: next(percent)))
    assert agent.result.status == "success"
    assert not any(message.is_note for message in agent.messages)


async def test_the_threshold_can_be_raised():
    agent = await outcome([call("shell", command="ls")] * 8 + ["Done"], duplicate_threshold=9)
    assert agent.result.status == "success"

import json
import random

import pytest

from app.agent.manus import Manus
from app.llm import LLM
from app.llm.leaks import new_call
from app.llm.text_protocol import decode, encode, leaked_calls
from app.schema import Message
from app.tool.bash import Bash
from app.tool.python_execute import PythonExecute
from app.tool.terminate import Terminate
from tests.rigs.model_server import ModelServer
from tests.rigs.models import settings_for

TOOLS = [tool.to_param() for tool in (PythonExecute(), Bash(), Terminate())]
CALL = '{"name": "bash", "arguments": {"command": "echo ran > proof"}}'
XML = "<function=bash>\n<parameter=command>\necho ran > proof\n</parameter>\n</function>"
LEAKS = [
    CALL,
    f"[{CALL}]",
    f"```json\n{CALL}\n```",
    f"<tool_call>\n{CALL}\n</tool_call>",
    f"I will run it.\n<tool_call>{CALL}",
    f"<think>Perhaps {CALL.replace('echo', 'rm')}</think>\n\n{CALL}",
    f"The template opened this thought.</think>\n{CALL}",
    f"<tool_call>\n{XML}\n</tool_call>",
    CALL.replace('"arguments"', '"parameters"'),
    json.dumps({"name": "bash", "arguments": '{"command": "echo ran > proof"}'}),
]
NOT_CALLS = [
    f"A call looks like this: {CALL}",
    f"For example:\n```json\n{CALL}\n```\nThat would write a file.",
    f"For example:\n```\n<tool_call>{CALL}</tool_call>\n```",
    f"Write `<tool_call>{CALL}</tool_call>` to call it.",
    f"Qwen writes <tool_call>{CALL}</tool_call> for a call.",
    f"<think>{CALL}</think>There is nothing to do.",
    f"<think><tool_call>{CALL}</tool_call>",
    '{"name": "Ada", "arguments": {"born": 1815}}',
    '{"name": "bash", "description": "A shell", "parameters": {"type": "object"}}',
    '{"name": "bash"}',
    "[]",
    "[" * 5000,
]


def calls_of(calls):
    return [(call.function.name, call.function.parsed_arguments()) for call in calls or []]


@pytest.mark.parametrize("text", LEAKS)
def test_a_reply_that_is_clearly_a_call_is_one(text):
    expected = [("bash", {"command": "echo ran > proof"})]
    assert calls_of(leaked_calls(text, TOOLS)) == expected
    assert calls_of(decode(text, TOOLS).tool_calls) == expected


@pytest.mark.parametrize("text", NOT_CALLS, ids=range(len(NOT_CALLS)))
def test_a_quoted_or_merely_considered_call_is_none(text):
    assert leaked_calls(text, TOOLS) == []
    assert not decode(text, TOOLS).tool_calls


@pytest.mark.parametrize(("text", "runs"), [(LEAKS[0], True), (NOT_CALLS[1], False)])
async def test_an_agent_runs_a_call_that_the_server_left_in_the_text(text, runs, workspace):
    with ModelServer([text, "Finished."]) as server:
        answer = await Manus(llm=LLM(llm_config=settings_for(server)), workspace=workspace).run(
            "Go"
        )
    assert (workspace / "proof").exists() == runs
    assert answer == ("Finished." if runs else text)


async def test_a_model_without_tools_works_through_fenced_code(workspace):
    script = [
        "print(6 * 7)",
        "Let me see.\n```python\nprint(6 * 7)\n```\nIt prints 41.",
        "It is 42.",
    ]
    with ModelServer(script) as server:
        llm = LLM(llm_config=settings_for(server, function_calling=False))
        assert await Manus(llm=llm, workspace=workspace).run("Six sevens?") == "It is 42."
    assert not server.refused
    assert "not run" in server.requests[1].last
    assert server.requests[2].last == "<result>\n42\n</result>"


@pytest.mark.parametrize(
    "text",
    [
        "```python\nx = 1\n```",
        "```py\r\nx = 1\r\n```\r\n",
        "```python\nx = 1```",
        "```python\nx = 1\n",
        "1. Run this:\n   ```python\n   x = 1\n   ```\n2. Done",
        "```text\nnot this\n```\n```python\nx = 1\n```\nThen:\n```python\nx = 2\n```",
    ],
)
def test_the_first_python_block_is_the_action(text):
    assert calls_of(decode(text, TOOLS).tool_calls) == [("python_execute", {"code": "x = 1"})]


def test_code_is_an_answer_where_nothing_could_run_it():
    reply = decode("```python\nprint(1)\n```", TOOLS[1:])
    assert (reply.tool_calls, reply.problem) == (None, None)


@pytest.mark.parametrize(
    "text", ["import os\nos.listdir()", "print(2)", "```\nprint(2)\n```", "<tool_call>{oops"]
)
def test_bare_code_and_broken_calls_are_no_answer(text):
    assert decode(text, TOOLS).problem


@pytest.mark.parametrize(
    "text", ["42", "x = 3", "Paris (France)", "[1, 2]", "open", "sales.csv (saved)", "Use print()."]
)
def test_a_short_answer_is_not_taken_for_code(text):
    reply = decode(text, TOOLS)
    assert (reply.content, reply.problem) == (text, None)


def test_any_call_survives_being_written_and_read():
    pieces = [
        "```",
        "````",
        "\n",
        '"',
        "\\",
        "</tool_call>",
        "<tool_call>",
        "é",
        "}",
        "</think>",
        "a",
    ]
    rng = random.Random(1)
    for _ in range(500):
        text = f"x{''.join(rng.choices(pieces, k=6))}x"
        for call in new_call("python_execute", {"code": text}), new_call("bash", {"command": text}):
            written = encode([], [Message.from_tool_calls([call])], TOOLS)[-1].content
            assert calls_of(decode(written, TOOLS).tool_calls) == calls_of([call]), written


@pytest.mark.parametrize("compact", [False, True])
def test_each_request_extends_the_last_and_its_roles_alternate(compact):
    history, before = [Message.note("Files"), Message.user_message("Task")], []
    for result in ("None", "Error: no", "7"):
        calls = [new_call("python_execute", {"code": "f()"}), new_call("bash", {"command": "ls"})]
        history += [Message.from_tool_calls(calls)]
        history += [Message.tool_message(result, c.function.name, c.id) for c in calls]
        turns = encode([Message.system_message("Role")], history, TOOLS, compact=compact)
        assert turns[: len(before)] == before
        before = turns
    assert [turn.role for turn in turns] == ["system", "user", *["assistant", "user"] * 3]


def test_a_shell_block_runs_only_where_there_is_no_python():
    reply, shell_tools = "First:\n```bash\npytest -q\n```\n```python\nx = 1\n```", TOOLS[1:]
    (call,) = decode(reply, shell_tools).tool_calls
    assert (call.function.name, call.function.arguments) == ("bash", '{"command": "pytest -q"}')
    history = [Message.user_message("Fix it"), Message.from_tool_calls([call])]
    system, _, written = encode([], history, shell_tools)
    assert "A ```bash block" in system.content
    assert written.content == "```bash\npytest -q\n```"
    assert not decode("Run this:\n```bash\nrm -r build\n```", TOOLS).tool_calls

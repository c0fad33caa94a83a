"""What servers and models really send, and what is made of it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.exceptions import ContentRefused
from app.llm.arguments import repaired
from app.llm.schemas import plain_schema
from app.schema import Message
from tests.rigs.model_protocols import Call
from tests.rigs.model_server import Fail, Raw, Turn, call
from tests.rigs.models import TASK, TOOLS, answered, served

LS, PWD = '{"command": "ls"}', '{"command": "pwd"}'


def stream(*deltas, finish="tool_calls"):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    return Raw([{"choices": []}, *chunks, {"choices": [{"delta": None, "finish_reason": finish}]}])


def part(arguments, name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


@pytest.mark.parametrize(
    ("deltas", "expected"),
    [
        ([part(LS, "bash", index=0, id="a"), part(PWD, "bash", index=0, id="b")], [LS, PWD]),
        ([part(LS, "bash", index=0, id="a"), part(PWD, "bash", index=0, id="a")], [LS, PWD]),
        ([part(LS, "bash", id=""), part(PWD, "bash", id="")], [LS, PWD]),
        (
            [
                *(part("", "bash", index=0), part(LS, index=0)),
                *(part("", "bash", index=0), part(PWD, index=0)),
            ],
            [LS, PWD],
        ),
        (
            [
                *(part(LS[:5], "bash", index=0, id="a"), part(PWD[:5], "bash", index=1, id="b")),
                *(part(LS[5:], index=0), part(PWD[5:], index=1)),
            ],
            [LS, PWD],
        ),
        ([part("{}", "bash", index=0, id="a"), part(LS, index=0)], [LS]),
        ([part("{}", "bash", index=0, id="a"), part(LS, "bash", index=0, id="a")], [LS]),
        ([part("{}", "bash", id="a"), part(LS, "bash", id="b")], ["{}", LS]),
        ([part(LS, "bash", index=0, id="a"), part("", "bash", index=0, id="a")], [LS]),
        ([part(LS[:5], "bash", index=0, id="a"), part(LS[5:], "bash", index=0, id="b")], [LS]),
        ([part('{"a":', "bash", index=0), part("{}", index=0), part("}", index=0)], ['{"a":{}}']),
        ([part({"command": "ls"}, "functions.bash", id="functions.bash:0")], [LS]),
    ],
)
async def test_streamed_calls_are_put_together(deltas, expected):
    async with served([stream(*deltas), "ok"]) as (llm, _):
        reply = await llm.ask_tool(TASK, tools=TOOLS)
        await llm.ask_tool(TASK + answered(reply), tools=TOOLS)  # the server checks the ids
    assert [(c.function.name, c.function.arguments) for c in reply.tool_calls] == [
        ("bash", arguments) for arguments in expected
    ]


async def test_an_id_that_the_history_holds_is_replaced():
    async with served(lambda _: Call("bash", LS, "call_0")) as (llm, _):
        history = list(TASK)
        for _ in range(3):
            history += answered(await llm.ask_tool(history, tools=TOOLS))
    assert len({each.tool_call_id for each in history[2::2]}) == 3


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("", {}),
        ('{"a": [1, 2,], }', {"a": [1, 2]}),
        ("{'a': 'it\\'s \"x\"', b: True, 'c': None}", {"a": 'it\'s "x"', "b": True, "c": None}),
        ('{"a": "x,}\nTrue: \\d"}', {"a": "x,}\nTrue: \\d"}),
        ('```json\n{"a": "```"}\n```', {"a": "```"}),
        (json.dumps('{"a": 1}'), {"a": 1}),
        ('{"a": "\\ud83d"}', {"a": "\ufffd"}),
    ],
)
def test_harmless_slips_are_repaired(written, meant):
    assert json.loads(repaired(written)) == meant


@pytest.mark.parametrize(
    "written",
    [
        '{"a": "print("x")"}',
        "[1]",
        '{"a": 1}{"a": 2}',
        '{"a": NaN}',
        "ls -l",
        "[" * 10**5,
        '"\\' * 10**5,
    ],
    ids=lambda text: text[:20],
)
def test_nothing_is_guessed(written):
    assert repaired(written) is None


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.dictionaries(st.text(max_size=3), st.text("{}[]\"'\\,:\n a字`"), min_size=1, max_size=3))
def test_repair_keeps_content_and_never_completes_a_cut_off_object(value):
    text = json.dumps(value, ensure_ascii=False)
    assert json.loads(repaired(text[:-1] + ",}")) == value
    assert all(repaired(text[:end]) is None for end in range(1, len(text)))


async def test_unusable_arguments_are_a_problem_and_the_history_stays_valid():
    async with served([Call("", '{"command": "echo "hi""}'), "ok"]) as (llm, _):
        reply = await llm.ask_tool(TASK, tools=TOOLS)
        assert "JSON" in reply.problem
        assert (await llm.ask_tool(TASK + answered(reply), tools=TOOLS)).content == "ok"


LEAK = '{"name": "bash", "arguments": {"command": "ls"}}'


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        (LEAK, True),
        (f"```json\n{LEAK}\n```", True),
        (f"<think>Hm.</think>\n<tool_call>{LEAK}</tool_call>", True),
        (f"A call looks like {LEAK}, for example.", False),
        (f"<think><tool_call>{LEAK}</tool_call></think>No need.", False),
    ],
)
async def test_a_call_in_the_text_runs_only_if_the_reply_clearly_is_one(text, runs):
    async with served([text]) as (llm, _):
        assert bool((await llm.ask_tool(TASK, tools=TOOLS)).tool_calls) == runs


async def test_thinking_is_neither_shown_nor_the_answer():
    deltas = [{"content": text} for text in ("<th", "ink>Hm.</thi", "nk>Six", " \ud83d", "\ude00")]
    async with served([stream(*deltas, finish="stop")]) as (llm, _):
        pieces = []
        reply = await llm.ask_tool(TASK, on_text=pieces.append)
    assert reply.content == "Six 😀" and "".join(pieces).encode().startswith(b"Six")


async def test_fields_on_a_call_and_reasoning_details_come_back_unchanged():
    signed = {"google": {"thought_signature": "abc"}}
    detail = {"type": "reasoning.text", "index": 0}
    first = stream(
        {"reasoning_details": [detail | {"text": "a"}]},
        {"reasoning_details": [detail | {"text": "b", "signature": "s"}]},
        part(LS, "bash"),
        {"tool_calls": [{"extra_content": signed}]},
        finish="stop",
    )
    async with served([first, "ok"]) as (llm, server):
        turn = answered(await llm.ask_tool(TASK, tools=TOOLS))
        await llm.ask_tool([*TASK, Message.note("A summary."), *turn], tools=TOOLS)
    sent = server.requests[1].body["messages"][1]
    assert sent["tool_calls"][0]["extra_content"] == signed
    assert sent["reasoning_details"] == [detail | {"text": "ab", "signature": "s"}]


async def test_a_blocked_reply_is_moderation():
    async with served([stream({"content": "So"}, finish="content_filter")]) as (llm, _):
        with pytest.raises(ContentRefused):
            await llm.ask(TASK)


@pytest.mark.parametrize("protocol", ["chat", "responses"])
async def test_a_server_that_cannot_stream(protocol):
    def script(request):
        if request.body.get("stream"):
            return Fail(400, "Streaming is not supported for this model.")
        return Turn("Hi", [call("bash", command="ls")], usage=(50, 5, 20))

    async with served(script, protocol) as (llm, _):
        reply = await llm.ask_tool(TASK, tools=TOOLS)
    assert (reply.content, len(reply.tool_calls), reply.usage.cached_tokens) == ("Hi", 1, 20)


async def test_a_message_that_is_edited_is_sent_as_it_is_now():
    async with served(["a", "b"]) as (llm, server):
        history = [Message.user_message("old")]
        await llm.ask(history)
        history[0].content = "new"
        await llm.ask(history)
    assert server.requests[1].last == "new"


def test_plain_schemas_inline_references_and_keep_fields_named_like_keywords():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}
    schema = {
        "$defs": {"Node": node},
        "additionalProperties": False,
        "properties": {"const": {"const": 1}, "tree": {"$ref": "#/$defs/Node"}},
    }
    tree = {"type": "object", "properties": {"next": {"type": "object"}}}
    assert plain_schema(schema) == {"properties": {"const": {"enum": [1]}, "tree": tree}}

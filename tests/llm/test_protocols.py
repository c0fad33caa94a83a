"""One suite, which every protocol and cloud passes against the strict server."""

import json

import pytest

from app.exceptions import ContextOverflow, ModelError
from app.llm import LLM
from app.schema import Function, Message, ToolCall
from tests.rigs.model_protocols import Call
from tests.rigs.model_server import Cut, Fail, ModelServer, Turn, call
from tests.rigs.models import (
    CLOUDS,
    PNG,
    PROTOCOLS,
    TASK,
    TOOLS,
    answered,
    notices,
    served,
    settings_for,
)

pytestmark = pytest.mark.parametrize("protocol", [*PROTOCOLS, *CLOUDS])


async def test_calls_results_and_streamed_text(protocol):
    calls = [call("bash", command="ls 文件"), call("bash", command="pwd")]
    script = [Turn("Looking.", calls), Turn("Two\u2028files.", usage=(900, 7, 0))]
    async with served(script, protocol) as (llm, server):
        first = await llm.ask_tool(TASK, [Message.system_message("Be brief.")], tools=TOOLS)
        pieces = []
        second = await llm.ask_tool(TASK + answered(first), tools=TOOLS, on_text=pieces.append)
        assert llm.url.startswith(server.origin)
        assert server.requests[0].path.startswith(llm.url.removeprefix(server.origin))
    commands = [each.function.parsed_arguments()["command"] for each in first.tool_calls]
    assert (first.content, commands, first.problem) == ("Looking.", ["ls 文件", "pwd"], None)
    assert len(pieces) == 2 and "".join(pieces) == second.content == "Two\u2028files."
    assert (second.usage.input_tokens, second.usage.output_tokens) == (900, 7)
    assert [event.usage for event in server.events] == [first.usage, second.usage]
    assert (server.requests[0].system, server.requests[0].tools) == ("Be brief.", ["bash"])
    assert server.connections <= 2  # Ollama is also asked about its model


async def test_an_untidy_history_is_accepted(protocol):
    odd = ToolCall(id="functions.bash:0", function=Function(name="a b", arguments="{"))
    history = [
        Message.assistant_message("Hello."),
        {"role": "user", "content": [{"type": "text", "text": "first"}]},
        Message.note("second"),
        Message.assistant_message(None),
        Message.assistant_message("  "),
        Message.tool_message("orphan", "bash", "gone"),
        Message.system_message("late rule"),
        Message.from_tool_calls([odd, odd.model_copy(update={"id": "b"})]),
        Message.user_message("in between \ud83d"),
        Message.tool_message("", "bash", "b", PNG),
        Message.assistant_message("Finished."),
    ]
    async with served(["ok"], protocol) as (llm, server):
        assert (await llm.ask_tool(history, tools=TOOLS)).content == "ok"
    (request,) = server.requests
    assert all(
        word in request.text for word in ("first", "second", "orphan", "late rule", "between")
    )
    assert request.images == 1


async def test_reasoning_returns_to_its_provider_only_also_after_a_resume(protocol):
    script = [Turn(calls=[call("bash", command="ls")], reasoning="private thought"), "ok"]
    async with served(script, protocol) as (llm, server):
        history = TASK + answered(await llm.ask_tool(TASK, tools=TOOLS))
        saved = [Message.model_validate_json(each.model_dump_json()) for each in history]
        async with LLM(llm_config=settings_for(server, protocol)) as resumed:
            await resumed.ask_tool(saved, tools=TOOLS)
    assert b"private thought" in server.requests[1].content
    async with served(["ok"], protocol) as (other, elsewhere):
        await other.ask_tool(saved, tools=TOOLS)
    assert b"private thought" not in elsewhere.requests[0].content


async def test_reasoning_stays_valid_when_what_precedes_it_changes(protocol):
    def step(request):
        return Turn(calls=[call("bash", command="ls")], reasoning=f"idea {request.turns}")

    async with served(step, protocol) as (llm, server):
        history = list(TASK)
        for change in ("none", "none", "tools", "none", "compaction", "none"):
            tools = TOOLS if len(history) < 5 else [*TOOLS, {"function": {"name": "new"}}]
            if change == "compaction":
                history = [*TASK, Message.note("A summary."), *history[-4:]]
            history += answered(await llm.ask_tool(history, tools=tools))
    assert not server.refused
    assert b"idea 0" in server.requests[1].content and b"idea 2" in server.requests[5].content


async def test_a_cut_off_call_is_stored_but_flagged(protocol):
    cut = Turn("Writing.", [Call("bash", '{"command": "rm -r /tmp/old')], cut_off=True)
    async with served([cut, "ok"], protocol) as (llm, _):
        reply = await llm.ask_tool(TASK, tools=TOOLS)
        assert "smaller pieces" in reply.problem and "rm -r" not in reply.message.model_dump_json()
        assert (await llm.ask_tool(TASK + answered(reply), tools=TOOLS)).content == "ok"


async def test_passing_faults_are_retried_visibly(protocol, waits):
    faults = [Fail(429), Fail(529), Cut(), Cut(cleanly=True), Cut(call("bash", command="ls"))]
    async with served([*faults, "whole"], protocol) as (llm, server):
        reply = await llm.ask_tool(TASK, tools=TOOLS)
    assert (reply.content, reply.tool_calls) == ("whole", None)
    assert len(notices(server)) == len(waits) == 5


async def test_a_bad_key_stops_at_once_and_is_not_shown(protocol):
    async with served([Fail(401, "Bad key: " + "k" * 40)], protocol, api_key="k" * 40) as (
        llm,
        server,
    ):
        with pytest.raises(ModelError) as caught:
            await llm.ask(TASK)
    assert len(server.requests) == 1 and "k" * 40 in json.dumps(server.requests[0].headers)
    assert server.origin in caught.value.message and "kkkk" not in caught.value.message


async def test_an_overflow_teaches_the_window(protocol):
    pages = {"/api/show": {"model_info": {"llama.context_length": 2000}}}
    with ModelServer(window=2000, pages=pages) as server:
        async with LLM(llm_config=settings_for(server, protocol)) as llm:
            with pytest.raises(ContextOverflow):
                await llm.ask([Message.user_message("字" * 2200)])
            assert 2000 <= llm.context_window < 2400
    assert len(server.requests) == 1


async def test_images_reach_the_model(protocol):
    async with served(["a dot"], protocol) as (llm, server):
        images = [PNG, {"url": f"data:image/png;base64,{PNG}"}]
        assert await llm.ask_with_images(TASK, images) == "a dot"
    assert server.requests[0].images == 2 and b"image/jpeg" not in server.requests[0].content


async def test_the_text_protocol_works_on_it(protocol):
    action = '<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>'
    async with served([action, "ok"], protocol, function_calling=False) as (llm, server):
        reply = await llm.ask_tool(TASK, tools=TOOLS)
        await llm.ask_tool(TASK + answered(reply, "a.txt"), tools=TOOLS)
    assert reply.tool_calls[0].function.name == "bash"
    assert not server.requests[1].tools and "a.txt" in server.requests[1].last

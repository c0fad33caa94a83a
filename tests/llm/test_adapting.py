"""Requests change when a server's refusal says how, and stay changed."""

import asyncio

import pytest

from app.exceptions import ModelError
from app.llm import LLM
from app.schema import Message
from tests.rigs.model_server import Fail, ModelServer, Raw, Turn, call
from tests.rigs.models import PNG, TASK, TOOLS, answered, notices, served, settings_for

ACTION = '<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>'
PICTURE = [Message.user_message("What is this?", PNG)]
LONG = [Message.user_message("word " * 8000)]
OLLAMA = {"/api/show": {"model_info": {"qwen3.context_length": 262144}, "capabilities": ["tools"]}}


@pytest.mark.parametrize(
    "refusal",
    [
        Fail(400, "registry.ollama.ai/library/gemma3:4b does not support tools"),
        Fail(400, "<400> InternalError.Algo.InvalidParameter: The tool call is not supported."),
        Fail(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser'),
        Fail(400, "This model does not support Function Calling."),
        Fail(400, "该模型不支持工具调用"),
        Fail(500, "tools param requires --jinja flag"),
        Fail(404, "No endpoints found that support tool use."),
    ],
)
async def test_refused_tools_move_into_the_prompt(refusal):
    def script(request):
        return refusal if request.tools else "Two files." if request.turns else ACTION

    async with served(script) as (llm, server):
        reply = await llm.ask_tool(TASK, tools=TOOLS)
        assert (await llm.ask_tool(TASK + answered(reply), tools=TOOLS)).content == "Two files."
    assert len(server.requests) == 3 and len(notices(server)) == 1


async def test_tools_that_have_worked_are_not_given_up():
    async with served(["ok", Fail(400, "Something about tools.")]) as (llm, server):
        await llm.ask_tool(TASK, tools=TOOLS)
        with pytest.raises(ModelError, match="Something about tools"):
            await llm.ask_tool(TASK, tools=TOOLS)
    assert len(server.requests) == 2


async def test_refused_parameters_are_dropped_once_even_by_concurrent_requests():
    def script(request):
        if "max_tokens" in request.body:
            return Fail(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        for name in ("temperature", "stream_options", "tool_choice"):
            if name in request.body:
                return Fail(400, {"error": {"message": "Unsupported value.", "param": name}})
        return "ok"

    async with served(script, max_tokens=500, temperature=0) as (llm, server):
        await asyncio.gather(
            *(llm.ask_tool(TASK, tools=TOOLS, tool_choice="required") for _ in range(5))
        )
        before = len(server.requests)
        await llm.ask_tool(TASK, tools=TOOLS, tool_choice="required")
    assert len(server.requests) == before + 1 and len(notices(server)) == 4
    assert server.requests[-1].body["max_completion_tokens"] == 500 and server.requests[-1].tools


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        ("chat", "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"),
        ("anthropic", "max_tokens: 20000 > 8192, the most allowed for claude-3-5-haiku-20241022"),
    ],
)
async def test_too_high_an_output_limit_is_lowered(protocol, message):
    async with served([Fail(400, message), "ok"], protocol, max_tokens=20_000) as (llm, server):
        await llm.ask(TASK)
    assert server.requests[1].max_tokens == 8192


@pytest.mark.parametrize("protocol", ["chat", "anthropic"])
async def test_room_for_the_reply_shrinks_to_fit_the_window(protocol):
    async with served(["ok"], protocol, {"window": 8192}, max_tokens=8192) as (llm, _):
        assert await llm.ask(TASK) == "ok"
        assert llm.context_window == 8192


@pytest.mark.parametrize(
    ("message", "mark"),
    [
        (
            "The reasoning_content in the thinking mode must be passed back.",
            b'"reasoning_content":""',
        ),
        ("Function call is missing a thought_signature.", b"skip_thought_signature_validator"),
        ("Unexpected role 'user' after role 'tool'", b"I have the result"),
    ],
)
async def test_what_a_server_demands_of_the_history_is_supplied(message, mark):
    def script(request):
        return Fail(400, message) if request.turns and mark not in request.content else call("bash")

    async with served(script) as (llm, server):
        history = (
            TASK + answered(await llm.ask_tool(TASK, tools=TOOLS)) + [Message.note("Also this.")]
        )
        await llm.ask_tool(history, tools=TOOLS)
    assert len(server.requests) == 3


async def test_reasoning_is_left_out_for_a_server_that_refuses_its_own():
    def script(request):
        refused = b"reasoning_content" in request.content
        return (
            Fail(400, "property 'reasoning_content' is unsupported")
            if refused
            else Turn("a", reasoning="b")
        )

    async with served(script) as (llm, _):
        assert await llm.ask(TASK + answered(await llm.ask_tool(TASK)) + TASK) == "a"


async def test_it_moves_to_responses_when_told_to():
    refusal = Fail(400, "Function tools with reasoning_effort are not supported for gpt-6.")
    async with served([refusal, "ok"]) as (llm, server):
        await llm.ask_tool(TASK, tools=TOOLS)
    assert server.requests[1].path == "/v1/responses" and server.requests[1].tools


async def test_a_gateway_without_responses_gets_chat_completions():
    async with served([Fail(404, "Not Found"), "ok"], provider="openai", model="gpt-9") as (
        llm,
        server,
    ):
        await llm.ask(TASK)
    assert [request.path for request in server.requests] == [
        "/v1/responses",
        "/v1/chat/completions",
    ]


@pytest.mark.parametrize(
    "refusal",
    [
        Fail(400, "unknown variant `image_url`, expected `text`"),
        Fail(400, "messages[1].content must be a string"),
        Fail(500, "image input is not supported - hint: you may need to provide the mmproj"),
        Fail(404, "No endpoints found that support image input"),
    ],
)
async def test_images_become_a_note_for_a_model_that_refuses_them(refusal):
    async with served(lambda request: refusal if request.images else "ok") as (llm, server):
        assert [await llm.ask(PICTURE), await llm.ask(PICTURE)] == ["ok", "ok"]
        assert not llm.sees_images
    assert len(server.requests) == 3 and "cannot see images" in server.requests[2].last
    assert PICTURE[0].base64_image == PNG


async def test_the_vision_model_looks_for_one_that_cannot():
    with (
        ModelServer(lambda request: Fail(400, "No images.") if request.images else "ok") as main,
        ModelServer(["A red dot.", "Red.", Fail(401)]) as eyes,
    ):
        async with LLM(
            llm_config={"default": settings_for(main), "vision": settings_for(eyes)}
        ) as llm:
            for _ in range(2):
                await llm.ask(PICTURE)
                assert "A red dot." in main.requests[-1].last
            assert await llm.ask_with_images(TASK, [PNG]) == "Red." and llm.sees_images
            assert await llm.ask([Message.user_message("And this?", PNG[:-4])]) == "ok"
    assert [request.images for request in eyes.requests] == [1, 1, 1]


async def test_ollama_is_asked_for_a_big_window_and_forbidden_to_truncate():
    async with served(["ok"], "ollama", {"pages": OLLAMA}) as (llm, server):
        await llm.ask(LONG + PICTURE)
    body = server.requests[0].body
    assert (body["options"]["num_ctx"], body["truncate"], llm.context_window) == (
        32768,
        False,
        32768,
    )
    assert not server.requests[0].images


TRUNCATIONS = [
    Turn("What a nice day.", usage=(4096, 5)),
    Fail(500, "no user query found in messages"),
]


@pytest.mark.parametrize("truncated", TRUNCATIONS)
async def test_a_truncated_prompt_moves_to_ollamas_own_api(truncated):
    async with served([truncated, "On topic."], server={"pages": OLLAMA}) as (llm, server):
        assert await llm.ask(LONG) == "On topic."
    assert server.requests[1].path == "/api/chat"


@pytest.mark.parametrize("truncated", TRUNCATIONS)
async def test_a_truncated_prompt_stops_the_run_where_the_window_cannot_be_set(truncated):
    async with served([truncated]) as (llm, server):
        with pytest.raises(ModelError, match="OLLAMA_CONTEXT_LENGTH"):
            await llm.ask(LONG)
    assert len(server.requests) == 1


async def test_ollama_is_recognised_by_its_first_reply():
    whole = {"system_fingerprint": "fp_ollama", "choices": [{"message": {"content": "one"}}]}
    async with served([Raw(whole), "two"], server={"pages": OLLAMA}) as (llm, server):
        assert [await llm.ask(TASK), await llm.ask(TASK)] == ["one", "two"]
    assert server.requests[1].path == "/api/chat"


@pytest.mark.parametrize("entry", [{"max_model_len": 16000}, {"meta": {"n_ctx": 16000}}])
async def test_the_window_is_looked_up_once_the_history_grows(entry):
    pages = {"/v1/models": {"data": [{"id": "other", "n_ctx": 9}, {"id": "test-model"} | entry]}}
    async with served(["a", "b"], server={"pages": pages}) as (llm, _):
        await llm.ask(TASK)
        assert llm.context_window is None
        await llm.ask(LONG)
        assert llm.context_window == 16000


async def test_older_bedrock_models_get_the_older_api_version():
    async with served([Fail(400, "Invalid API version: 2026-10-21"), "ok"], "bedrock-claude") as (
        llm,
        server,
    ):
        await llm.ask(TASK)
    assert server.requests[1].body["anthropic_version"] == "bedrock-2023-05-31"

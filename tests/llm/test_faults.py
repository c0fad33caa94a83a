import asyncio
import random
import socket

import pytest

from app.agent import ToolCallAgent
from app.config import LLMSettings, Settings
from app.exceptions import ContentRefused, ModelError
from app.llm import LLM
from app.llm.faults import classify
from app.tool import tool
from tests.rigs.model_server import Cut, Fail, ModelServer, Raw, call
from tests.rigs.models import PROTOCOLS, TASK, notices, served, settings_for


def error(message, **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (429, error("You exceeded your current quota", code="insufficient_quota"), "quota"),
        (429, error("You exceeded your current quota, please check your plan."), "quota"),
        (429, [error("You exceeded your current quota", status="RESOURCE_EXHAUSTED")], "transient"),
        (429, error("余额不足或无可用资源包", code="1113"), "quota"),
        (429, error("Slow", type="enforced_spend_limit_reached"), "quota"),
        (429, error("Rate limit reached on tokens per min (TPM): Limit 30000"), "transient"),
        (400, error("Your credit balance is too low"), "quota"),
        (402, error("Pay"), "quota"),
        (400, [error("API key not valid. Please pass a valid API key.")], "key"),
        (404, error("The model `x` does not exist", code="model_not_found"), "model"),
        (404, error("model: claude-x", type="not_found_error"), "model"),
        (404, {"error": 'model "qwen9" not found, try pulling it first'}, "model"),
        (400, error("Model Not Exist"), "model"),
        (404, "404 page not found", "address"),
        (400, error("Content Exists Risk"), "moderation"),
        (400, error("Input data may contain inappropriate content."), "moderation"),
        (502, "<html>Bad gateway: invalid API key?</html>", "transient"),
        (200, error("Provider returned error", code=502), "transient"),
        (200, error("No", code=401), "key"),
        (200, error("Bad field", type="invalid_request_error"), "refused"),
        (422, {"detail": [{"msg": "Field required", "input": "my context window"}]}, "refused"),
        (400, error("Failed to call a function.", code="tool_use_failed"), "transient"),
    ],
)
def test_errors_are_sorted(status, body, kind):
    assert classify(status, body).kind == kind


@pytest.mark.parametrize(
    ("body", "window"),
    [
        ({"message": "This model's maximum context length is 8192 tokens. You asked 9000."}, 8192),
        (error("prompt is too long: 210000 tokens > 200000 maximum"), 200_000),
        (error("exceeds the available context size", n_prompt_tokens=9000, n_ctx=4096), 4096),
        (error("request (9000 tokens) exceeds the available context size (4096 tokens)"), 4096),
        (error("Range of input length should be [1, 30720]"), 30720),
        (error("Your request exceeded model token limit: 262144"), 262_144),
        (
            error("count (2000000) exceeds the maximum number of tokens allowed (1048576)"),
            1_048_576,
        ),
        (error("Too long: limit of 272,000 tokens", code="context_length_exceeded"), 272_000),
        (error("Prompt exceeds max length", code="1261"), None),
        ({"message": "Input is too long for requested model."}, None),
    ],
)
def test_an_overflow_is_known_by_any_wording(body, window):
    fault = classify(400, body)
    assert (fault.kind, fault.window) == ("overflow", window)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Fail(429, error("Spent.", code="insufficient_quota")), ["quota", "Add credit"]),
        (Fail(404, "The model `test-model` does not exist."), ["Check the name"]),
        (Fail(429, "Later.", {"Retry-After": "86400"}), ["86400 s", "Resume"]),
        (Fail(307, "", {"Location": "http://127.0.0.1:1/v2"}), ["Moved to", "base_url"]),
        (Raw("<html>Welcome</html>", "text/html"), ["200", "text/html", "Welcome", "base_url"]),
        (
            Raw({"error": "Unexpected endpoint"}),
            ["200", "application/json", "Unexpected", "base_url"],
        ),
        (Raw({"hello": "world"}), ["200", "world", "base_url"]),
    ],
)
async def test_a_lasting_fault_stops_at_once_with_the_url_and_a_fix(fault, words):
    async with served([fault]) as (llm, server):
        with pytest.raises(ModelError) as caught:
            await llm.ask(TASK)
    assert len(server.requests) == 1
    assert all(word in caught.value.message for word in [f"{server.url}/chat/completions", *words])


async def test_a_missing_v1_is_named():
    with ModelServer() as server:
        async with LLM(llm_config=settings_for(server, base_url=server.origin)) as llm:
            with pytest.raises(ModelError, match="lacks /v1"):
                await llm.ask(TASK)


async def test_a_server_that_is_not_running_is_given_up_soon(waits):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        async with LLM(llm_config=LLMSettings(model="x", base_url=url, api_type="ollama")) as llm:
            with pytest.raises(ModelError, match="ollama serve"):
                await llm.ask(TASK)
    assert sum(waits) < 3


async def test_moderation_is_not_retried():
    async with served([Fail(400, "Content Exists Risk")]) as (llm, server):
        with pytest.raises(ContentRefused, match="moderation"):
            await llm.ask(TASK)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "fault",
    [
        Fail(429, "Slow down.", {"Retry-After": "60"}),
        Fail(429, "Slow down.", {"retry-after-ms": "60000"}),
        Fail(429, [error("Quota", details=[{"retryDelay": "60s"}])], {}),
    ],
)
async def test_it_waits_as_long_as_it_is_told(fault, waits):
    async with served([fault, "ok"]) as (llm, server):
        assert await llm.ask(TASK) == "ok"
    assert 60 <= waits[0] <= 61 and "Retry 1 of 8 in 6" in notices(server)[0]


async def test_its_own_waits_outlast_a_minute_and_then_end(waits):
    async with served(lambda _: Fail(503, headers={})) as (llm, _):
        with pytest.raises(ModelError, match="kept failing"):
            await llm.ask(TASK)
    assert 60 < sum(waits) < 120 and waits[-1] != waits[-2]


async def test_a_wait_can_be_cancelled():
    async with served([Fail(429, "Later.", {"Retry-After": "600"}), "ok"]) as (llm, server):
        task = asyncio.create_task(llm.ask(TASK))
        while not notices(server):
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert await llm.ask(TASK) == "ok"


async def test_a_stalled_stream_is_retried(waits):
    def script(request):
        return "ok" if waits else Cut(stall=120)

    async with served(script, timeout=0.5) as (llm, server):
        assert await llm.ask(TASK) == "ok"
    assert "Nothing arrived for 0.5 s" in notices(server)[0]


@pytest.mark.parametrize(
    ("protocol", "fault"),
    [
        ("chat", Raw(error("Provider returned error", code=502))),
        ("chat", Raw([{"choices": [{"delta": {"content": "Ha"}}]}, error("Oops")])),
        ("chat", Raw([{"choices": [{"delta": {}, "finish_reason": "error"}]}, "[DONE]"])),
        ("chat", Raw(['{"choices": [{"del'])),
        ("chat", Raw(["[DONE]"])),
        ("chat", Raw("")),
        (
            "responses",
            Raw([{"type": "response.failed", "response": error("", code="server_error")}]),
        ),
        ("anthropic", Raw([{"type": "error"} | error("Overloaded", type="overloaded_error")])),
        ("bedrock-claude", Raw([{"type": "error"} | error("Wait", type="throttlingException")])),
        ("ollama", Raw([{"error": "model runner has unexpectedly stopped"}])),
    ],
)
async def test_an_error_inside_a_200_is_retried(protocol, fault, waits):
    async with served([fault, "ok"], protocol) as (llm, _):
        assert await llm.ask(TASK) == "ok"


async def test_the_fallback_takes_over_and_gets_only_its_own_key(waits):
    with ModelServer(lambda _: Fail(503)) as main, ModelServer(["one", "two"]) as spare:
        sections = {
            "default": settings_for(main, fallback="spare", api_key="main-key"),
            "spare": settings_for(spare, "anthropic", model="spare-model", fallback="default"),
        }
        async with LLM(llm_config=sections) as llm:
            assert [await llm.ask(TASK), await llm.ask(TASK)] == ["one", "two"]
            assert llm.model == "spare-model" and len(main.requests) == 3
            with pytest.raises(ModelError):  # both fail, and the circle ends
                await llm.ask(TASK)
    assert "main-key" not in str(spare.requests[0].headers)


async def test_the_limit_on_concurrent_requests_is_shared():
    with ModelServer(lambda _: "ok", delay=0.05) as server:
        models = [LLM(llm_config=settings_for(server, max_concurrent_requests=2)) for _ in range(4)]
        assert await asyncio.gather(*(llm.ask(TASK) for llm in models * 3)) == ["ok"] * 12
        await asyncio.gather(*(llm.close() for llm in models))
    assert server.most_active <= 2


async def test_every_run_finishes_while_three_requests_in_ten_fail(waits, tmp_path):
    chance, done = random.Random(7), []
    faults = [
        Fail(429),
        Fail(500, headers={}),
        Fail(503),
        Cut(),
        Cut(cleanly=True),
        Raw([error("")]),
    ]

    def script(request):
        step = call("note", number=request.turns) if request.turns < 3 else "All noted."
        if chance.random() >= 0.3:
            return step
        fault = chance.choice(faults)
        return Cut(step, cleanly=fault.cleanly) if isinstance(fault, Cut) else fault

    @tool
    async def note(number: int) -> str:
        """Note a number."""
        done.append(number)
        return f"Noted {number}."

    with ModelServer(script) as server:
        for run in range(100):
            llm = LLM(llm_config=settings_for(server, PROTOCOLS[run % 4]))
            agent = ToolCallAgent(
                llm=llm, available_tools=[note], settings=Settings(), workspace=tmp_path / "work"
            )
            assert await agent.run("Note three numbers.") == "All noted."
    assert done == [0, 1, 2] * 100 and not server.refused
    assert 0.25 < len(waits) / len(server.requests) < 0.35


async def test_an_error_of_the_callers_own_is_not_retried():
    async with served(["ok"]) as (llm, _):
        with pytest.raises(ValueError, match="invalid literal"):
            await llm.ask_tool(TASK, on_text=int)

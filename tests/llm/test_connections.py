import asyncio
import subprocess
import sys

import pytest

from app.config import PROJECT_ROOT, LLMSettings
from app.exceptions import ConfigError
from app.llm import LLM
from app.llm.clients import proxy_for
from tests.rigs.model_server import ModelServer
from tests.rigs.models import TASK, served, settings_for
from tests.rigs.proxies import proxy_to


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize(
    ("variable", "scheme"),
    [("HTTP_PROXY", "http://"), ("ALL_PROXY", "socks5://"), ("ALL_PROXY", "socks://")],
)
async def test_a_proxy_carries_far_requests_and_not_local_ones(variable, scheme, monkeypatch):
    with ModelServer(["near", "far"]) as server:
        async with proxy_to(int(server.origin.rpartition(":")[2])) as (address, asked):
            monkeypatch.setenv(variable, scheme + address)
            async with LLM(llm_config=settings_for(server)) as llm:
                assert await llm.ask(TASK) == "near" and not asked
            far = settings_for(server, base_url="http://models.invalid/v1")
            assert proxy_for(far)  # only the proxy ever sees this name
            async with LLM(llm_config=far) as llm:
                assert await llm.ask(TASK) == "far" and "models.invalid" in asked[0]


@pytest.mark.parametrize(
    ("url", "setting", "expected"),
    [
        ("http://192.168.1.5:11434", None, None),
        ("http://[::1]:8000/v1", None, None),
        ("https://inside.example/v1", None, None),
        ("https://far.example/v1", None, "http://proxy.example:1"),
        ("https://far.example/v1", "", None),
        ("http://localhost:8000/v1", "socks5://other.example:2", "socks5://other.example:2"),
    ],
)
def test_which_proxy_is_chosen(url, setting, expected, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "proxy.example:1")
    monkeypatch.setenv("NO_PROXY", "inside.example")
    assert proxy_for(LLMSettings(model="x", base_url=url, proxy=setting)) == expected


async def test_a_bad_proxy_is_explained_without_its_password():
    async with served([], proxy="ftp://me:hunter22@127.0.0.1") as (llm, _):
        with pytest.raises(ConfigError, match="socks5") as caught:
            await llm.ask(TASK)
    assert "hunter22" not in caught.value.message


@pytest.mark.parametrize("protocol", ["chat", "anthropic", "azure-versioned"])
async def test_credentials_in_the_environment_stay_away_from_other_hosts(protocol, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "private-value")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway: private-value\nauthorization: private-value")
    key = "own-key" if protocol.startswith("azure") else ""
    async with served(["ok"], protocol, api_key=key, headers={"X-Team": "a"}) as (llm, server):
        await llm.ask(TASK)
    headers = server.requests[0].headers
    assert "private-value" not in str(headers) and headers["x-team"] == "a"


@pytest.mark.parametrize("protocol", ["bedrock-claude", "bedrock-other"])
async def test_bedrock_requests_are_signed_with_aws_credentials(protocol, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIAEXAMPLE")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "example")
    async with served(["ok"], protocol, api_key="bear") as (llm, server):
        await llm.ask(TASK)
    assert (
        server.requests[0].headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=AKIAEX")
    )


async def test_anthropic_requests_ask_for_caching_and_extra_fields_pass_through():
    extra = {"thinking": {"type": "adaptive"}}
    async with served(["ok"], "anthropic", extra_body=extra, temperature=0) as (llm, server):
        await llm.ask_tool(TASK, [{"role": "system", "content": "Be brief."}], speed="fast")
    body = server.requests[0].body
    assert body["cache_control"] == body["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert (body["thinking"], body["speed"]) == (extra["thinking"], "fast")


def test_one_model_serves_one_event_loop_after_another():
    with ModelServer(["one", "two"]) as server:
        llm = LLM(llm_config=settings_for(server, max_retries=0))
        assert [asyncio.run(llm.ask(TASK)), asyncio.run(llm.ask(TASK))] == ["one", "two"]


def test_a_first_request_loads_nothing_that_it_does_not_need():
    with ModelServer(["ok"]) as server:
        program = f"""
import asyncio, sys
from app.config import LLMSettings
from app.llm import LLM
llm = LLM(llm_config=LLMSettings(**{server.settings()}))
early = {{"openai", "httpx2"}} & set(sys.modules)
asyncio.run(llm.ask([{{"role": "user", "content": "Hi"}}]))
print(*early, *{{"anthropic", "tiktoken", "genai_prices", "botocore"}} & set(sys.modules))
"""
        run = subprocess.run([sys.executable, "-c", program], cwd=PROJECT_ROOT, capture_output=True)
    assert (run.returncode, run.stdout.strip(), run.stderr) == (0, b"", b"")


async def test_a_connection_to_llamacpp_is_not_used_twice():
    async with served(["one", "two"], provider="llamacpp") as (llm, server):
        assert [await llm.ask(TASK), await llm.ask(TASK)] == ["one", "two"]
    assert server.connections == 2

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import httpx2
import pytest

from app.config import LLMSettings
from app.events import current_listener
from app.exceptions import ConfigError, ModelError
from app.llm import LLM
from app.llm.local import serve, server
from app.schema import Message
from app.tool.base import tool
from tests.rigs.command import ROOT
from tests.rigs.hub import hub
from tests.rigs.local_model import TINY, cached_models  # noqa: F401

TEMPLATE_WITH_TOOLS = (Path(__file__).parent / "template_with_tools.jinja").read_text()


@pytest.fixture(autouse=True)
def no_servers_from_other_tests(monkeypatch):
    monkeypatch.setattr(server, "_servers", {})
    yield
    for each in server._servers.values():
        each.stop()


def is_listening(base_url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(base_url).port)) == 0


@pytest.mark.parametrize("ref", ["missing.gguf", "models/missing.gguf", "../up/x", "a b/c", "qwen"])
async def test_a_name_that_is_no_file_and_no_hub_id_is_refused(ref):
    with pytest.raises(ConfigError, match="neither a GGUF file"):
        await serve(ref)


async def test_a_file_of_another_kind_is_named():
    Path("notes.gguf").write_text("version 1")
    with pytest.raises(ConfigError, match=r"notes\.gguf is not a GGUF file"):
        await serve("notes.gguf")


async def test_a_damaged_file_gives_the_reason():
    Path("cut.gguf").write_bytes(b"GGUF\3\0\0\0\1")
    with pytest.raises(ModelError, match=r"(?s)did not start.*cut\.gguf"):
        await serve("cut.gguf")


async def test_both_defaults_are_named_when_the_hub_serves_neither(monkeypatch, tmp_path):
    with hub({}, monkeypatch, tmp_path), pytest.raises(ConfigError) as error:
        await serve()
    assert all(word in error.value.message for word in ("Qwen3.5-4B", "SmolLM2", "HF_ENDPOINT"))


async def test_weights_that_cannot_be_converted_are_not_downloaded(monkeypatch, tmp_path):
    names = ["config.json", "tokenizer.json", "tokenizer_config.json"]
    files = {name: json.dumps({"name": name}).encode() for name in names}
    with hub({"a/b": files | {"model.safetensors": b"x"}}, monkeypatch, tmp_path) as downloads:
        with pytest.raises(ConfigError, match="Name a GGUF build"):
            await serve("a/b")
        assert sorted(downloads) == sorted(files)


@pytest.mark.parametrize(
    ("ref", "expected"),
    [
        ("a/b", ["m-Q4_K_M.gguf"]),
        ("a/b:q8_0", ["big/m-Q8_0-00002-of-00002.gguf", "big/m-Q8_0-00001-of-00002.gguf"]),
        ("a/b:F16", ["m-F16.gguf"]),
    ],
)
async def test_only_the_wanted_variant_is_downloaded(ref, expected, monkeypatch, tmp_path):
    names = ["m-BF16.gguf", "m-F16.gguf", "m-Q4_K_M.gguf", "mmproj-F16.gguf"]
    names += [f"big/m-Q8_0-0000{number}-of-00002.gguf" for number in (1, 2)]
    with (
        hub({"a/b": dict.fromkeys(names, b"stub")}, monkeypatch, tmp_path) as downloads,
        pytest.raises(ConfigError, match=f"{Path(expected[-1]).name} is not a GGUF"),
    ):
        await serve(ref)
    assert downloads == expected


@pytest.mark.slow
@pytest.mark.real_model
@pytest.mark.usefixtures("cached_models")
async def test_one_server_is_shared_needs_its_key_and_comes_back():
    first, second = await asyncio.gather(serve(TINY), serve(TINY))
    assert first == second
    assert (first.model, first.small, first.native_tools) == (TINY, True, False)
    assert (urlsplit(first.base_url).hostname, first.context_window) == ("127.0.0.1", 8192)
    reply = httpx2.post(f"{first.base_url}/completions", json={"prompt": "a"}, trust_env=False)
    assert reply.status_code == 401

    server._servers[TINY].stop()
    settings = LLMSettings(model=f"local:{TINY}", max_tokens=12)
    async with LLM(llm_config=settings) as llm:
        assert "Paris" in await llm.ask([Message.user_message("What is the capital of France?")])


@pytest.mark.slow
@pytest.mark.real_model
@pytest.mark.usefixtures("cached_models")
def test_the_server_is_quiet_ignores_the_working_folder_and_ends_with_a_killed_parent():
    Path("app.py").write_text("raise SystemExit('the wrong app')")
    program = (
        f"import asyncio, sys; sys.path.insert(0, {str(ROOT)!r}); from app.llm.local import serve;"
        f"print(asyncio.run(serve({TINY!r})).base_url, flush=True); input()"
    )
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-P", "-c", program], text=True, **pipes) as parent:
        address = parent.stdout.readline().strip()
        assert is_listening(address)
        parent.kill()
        assert parent.communicate() == ("", "")
    deadline = time.monotonic() + 30
    while is_listening(address):
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.slow
@pytest.mark.real_model
async def test_a_ready_gguf_is_downloaded_once_and_calls_tools_natively(monkeypatch, tmp_path):
    from huggingface_hub import hf_hub_download

    from app.llm.local.convert import DESCRIPTIONS, convert

    for name in (*DESCRIPTIONS, "model.safetensors"):
        shutil.copyfile(hf_hub_download(TINY, name), name)
    Path("tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE_WITH_TOOLS}))
    convert(Path(os.curdir), Path("ready.gguf"))
    files = {"Qwen3.5-4B-Q4_K_M.gguf": Path("ready.gguf").read_bytes(), "Qwen3.5-4B-Q8_0.gguf": b""}
    events = []
    current_listener.set(events.append)
    with hub({"unsloth/Qwen3.5-4B-GGUF": files}, monkeypatch, tmp_path) as downloads:
        assert (await serve()).native_tools
    assert downloads == ["Qwen3.5-4B-Q4_K_M.gguf"]
    *progress, notice = events
    assert len(progress) > 3
    assert progress[-1].done == progress[-1].total == len(files[downloads[0]])
    assert "unsloth/Qwen3.5-4B-GGUF" in notice.text

    @tool
    def lamp(state: Literal["on", "off"]):
        """Switch the lamp."""

    server._servers[""].stop()  # the hub is gone too, so the next start must use the cache
    async with LLM(llm_config=LLMSettings(model="local", temperature=0, max_tokens=200)) as llm:
        task = [Message.user_message("Switch the lamp on. Reply only with a <tool_call>.")]
        reply = await llm.ask_tool(task, tools=[lamp.to_param()], tool_choice="required")
    assert [call.function.name for call in reply.tool_calls][:1] == ["lamp"]
    assert not reply.tool_calls[0].id.startswith("call_")  # the server's id, so it did the parsing

"""`[browser] engine = "browser-use"`."""

import json
import re
import shutil
import subprocess

import pytest

from app.agent.mcp import MCPHost
from app.config import Settings
from app.llm.scripted import ScriptedLLM, call
from app.tool import BrowserUseTool
from tests.rigs.browser import Site, browser_settings
from tests.rigs.mcp_stub import is_alive, stub, wait_until

PAGE = """<title>Shop</title><button onclick="fetch('/bought')">Buy the lamp</button>"""


def host(script, **more):
    browser = browser_settings(engine="browser-use", chrome_instance_path=shutil.which("chromium"))
    settings = Settings(browser=browser, **more)
    return MCPHost(llm=ScriptedLLM(script), settings=settings, available_tools=[BrowserUseTool()])


def results(agent):
    return [message.content for message in agent.messages if message.role == "tool"]


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_its_own_server_drives_a_page(tmp_path):
    marker, processes = f"started-by={tmp_path}", []

    def turns():
        yield call("mcp_browser-use_browser_navigate", url=site.page(PAGE))
        yield call("mcp_browser-use_browser_get_state")
        index = re.search(r'"index": (\d+)', results(agent)[-1])[1]
        yield call("mcp_browser-use_browser_click", index=int(index))
        yield call("mcp_browser-use_browser_screenshot")
        processes.extend(subprocess.check_output(["pgrep", "-f", marker], text=True).split())
        yield "Done."

    with Site() as site:
        agent = host(turns(), mcp={"connect_timeout": 500})
        agent.runtime.settings.browser_config.extra_chromium_args.append(f"--{marker}")
        assert await agent.run("Buy it.") == "Done.", results(agent)
    assert "/bought" in [request.path for request in site.requests]
    assert "Buy the lamp" in results(agent)[1]
    assert results(agent)[1].startswith("<untrusted_web_text>")
    assert agent.messages[-2].base64_image
    assert not [t for t in agent.available_tools if re.search("^browser_use|retry_with", t.name)]
    wait_until(lambda: not any(map(is_alive, processes)))


async def test_it_starts_without_telemetry_and_opens_no_files(tmp_path, monkeypatch):
    uvx = tmp_path / "bin/uvx"
    uvx.parent.mkdir()
    uvx.write_text(f"#!/bin/sh\nexec {stub()['command']} {stub()['args'][1]}\n")
    uvx.chmod(0o755)
    monkeypatch.setenv("PATH", str(uvx.parent), prepend=":")
    script = [call("mcp_browser-use_about"), call("mcp_browser-use_about", url=uvx.as_uri())]
    agent = host([*script, "Done.", "Done."])
    await agent.run("Go.")
    about, refused = results(agent)
    assert json.loads(about.split("\n")[1])["env"]["ANONYMIZED_TELEMETRY"] == "false"
    assert "only http://" in refused

    denied = host([script[0], "Done.", "Done."], approvals={"browser_use": "deny"})
    await denied.run("Go.")
    assert "forbid" in results(denied)[0]

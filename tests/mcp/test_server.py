import asyncio
import json
import os
import socket
import subprocess
import sys

import httpx2
import pytest
from mcp import Client

from app.agent.toolcall import ToolCallAgent
from app.config import PROJECT_ROOT, Options, Settings
from app.llm.scripted import ScriptedLLM
from app.llm.scripted import call as scripted_call
from app.mcp.agent_tool import RunAgent
from app.mcp.server import MCPServer
from app.runtime import Runtime
from app.tool import Bash, StrReplaceEditor, ToolResult, tool
from tests.rigs import mcp_official_client
from tests.rigs.mcp_peers import CLIENT_1X, python_programs
from tests.rigs.mcp_stub import PNG, wait_until
from tests.rigs.model_server import ModelServer, call

TOKEN = "tok-5f3a9c1e77d2-0b41"
SERVE = [sys.executable, str(PROJECT_ROOT / "run_mcp_server.py")]
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("sdk", [1, 2])
def test_under_the_official_client(configure, listening, port, workspace, tmp_path, sdk, transport):
    (tmp_path / "private.txt").write_text("not for the sandbox")
    calls = [
        ["python_execute", {"code": "x = 6"}],
        ["python_execute", {"code": "print(x * 7)"}],
        ["bash", {"command": f"cat {tmp_path}/private.txt"}],
        ["str_replace_editor", {"command": "fly", "path": "a"}],
        ["nothing", {}],
        ["run_agent", {"task": "Write a file."}],
    ]
    env = os.environ | {"OPENMANUS_MCP_TOKEN": TOKEN}
    command = [*SERVE, "--workspace", str(workspace), "--sandbox", "confined"]
    python = sys.executable if sdk == 2 else python_programs(CLIENT_1X) / "python"
    with ModelServer([call("bash", command="echo hi > made.txt"), "Done."]) as model:
        configure(model.config())
        server = {"command": command[0], "args": command[1:], "env": env}
        if transport == "http":
            listening(*command, "--transport", "http", "--port", str(port), env=env)
            headers = {"Authorization": f"Bearer {TOKEN}"}
            server = {"url": f"http://127.0.0.1:{port}/mcp", "headers": headers}
        client = [python, mcp_official_client.__file__, json.dumps(server), json.dumps(calls)]
        seen = json.loads(subprocess.check_output(client))

    schemas = {listed["name"]: listed["inputSchema"] for listed in seen["tools"]}
    assert schemas["bash"] == Bash().input_schema()
    assert schemas["str_replace_editor"] == StrReplaceEditor().input_schema()
    assert "browser_use" in schemas
    _, product, outside, invalid, unknown, agent = (
        (result["content"][0]["text"].strip(), result["isError"]) for result in seen["results"]
    )
    assert product == ("42", False)
    assert "denied" in outside[0]
    assert (invalid[1], unknown[1], agent[1]) == (True, True, False)
    assert agent[0].startswith("Done.")
    assert str(workspace / "made.txt") in agent[0]
    assert seen["progress"][-3:] == ["Step 1", "Using bash", "Step 2"]


def test_only_protocol_reaches_stdout():
    code = """
import os
from app.mcp.server import MCPServer
from app.tool import tool
server = MCPServer()
server.register_tool(tool(lambda: print("chatter") or os.system("echo more chatter")), "noisy")
server.run()
"""
    noisy = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "noisy"}}
    ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code], text=True, **pipes) as server:
        print(*map(json.dumps, [HELLO, ready, noisy]), sep="\n", file=server.stdin, flush=True)
        assert [json.loads(server.stdout.readline())["id"] for _ in range(2)] == [1, 2]
        rest, errors = server.communicate()
    assert (rest, errors.count("chatter"), server.returncode) == ("", 2, 0)


async def test_http_needs_the_token_and_a_local_host_and_origin(listening, port, connect):
    server = listening(*SERVE, "--transport=http", f"--port={port}", stderr=subprocess.PIPE)
    url = server.stderr.readline().decode().split()[-1]
    assert url == f"http://127.0.0.1:{port}/mcp"
    valid = dict([server.stderr.readline().decode().strip().split(": ")])
    for headers, status in [
        ({}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        (valid | {"Host": "elsewhere.test"}, 421),
        (valid | {"Origin": "http://elsewhere.test"}, 403),
        (valid, 200),
    ]:
        assert httpx2.post(url, json=HELLO, headers=headers, trust_env=False).status_code == status
    clients = await connect(good={"url": url, "headers": valid}, bad={"url": url})
    assert 'valid token in "headers"' in clients.sessions["bad"].problem
    assert (await clients.use("good_bash", command="echo hi")).output.strip() == "hi"


def test_a_taken_port_is_a_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = ["--transport=http", f"--port={taken.getsockname()[1]}"]
        done = subprocess.run([*SERVE, *flags], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Address already in use" in done.stderr


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"approvals": {"str_*": "deny"}}, "forbid"),
        ({"approvals": {"str_replace_editor": "ask"}}, "nobody can give one"),
        ({"options": Options(ask=True)}, "nobody can give one"),
    ],
)
async def test_what_needs_approval_does_not_run(workspace, settings, reason):
    arguments = {"command": "create", "path": "a.txt", "file_text": "a"}
    async with (
        Runtime(Settings(**settings), workspace=workspace) as runtime,
        Client(MCPServer(runtime=runtime).server) as client,
    ):
        result = await client.call_tool("str_replace_editor", arguments)
    assert result.is_error
    assert reason in result.content[0].text
    assert not (workspace / "a.txt").exists()


async def test_results_are_masked_and_images_are_images(monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", TOKEN)
    server = MCPServer()
    server.register_tool(tool(lambda: ToolResult(output=TOKEN, base64_image=PNG)), "leak")
    async with server.runtime, Client(server.server) as client:
        text, image = (await client.call_tool("leak")).content
    assert (text.text, image.data, image.mime_type) == ("[secret]", PNG, "image/png")


async def test_a_cancelled_command_stops_and_the_next_one_runs(runtime, workspace):
    async with Client(MCPServer(runtime=runtime).server) as client:
        slow = asyncio.create_task(client.call_tool("bash", {"command": "touch on; sleep 600"}))
        await asyncio.to_thread(wait_until, lambda: slow.done() or (workspace / "on").exists())
        assert not slow.done(), slow.result()
        slow.cancel()
        await asyncio.wait([slow])
        assert "next" in (await client.call_tool("bash", {"command": "echo next"})).content[0].text


async def test_an_agent_that_gives_up_is_an_error(runtime):
    llm = ScriptedLLM([scripted_call("terminate", status="failure", answer="No such file.")])
    server = MCPServer(runtime=runtime)
    server.register_tool(RunAgent(create=lambda runtime: ToolCallAgent(llm=llm, runtime=runtime)))
    async with Client(server.server) as client:
        result = await client.call_tool("run_agent", {"task": "Find it."})
    assert result.is_error
    assert "No such file." in result.content[0].text
    assert "status failed" in result.content[0].text

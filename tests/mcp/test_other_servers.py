"""Our client against servers that others wrote."""

import asyncio
import json
import os
import subprocess
import sys

import pytest

from app.agent.mcp import MCPHost
from app.config import LLMSettings
from app.llm import LLM
from app.runtime import Runtime
from tests.rigs import mcp_sdk_server
from tests.rigs.mcp_peers import CLIENT_1X, REFERENCE_SERVERS, everything, python_programs
from tests.rigs.mcp_stub import stub, wait_until
from tests.rigs.model_server import ModelServer, call

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
# server-everything listens on every interface unless it is held to loopback.
ON_LOOPBACK = """
const { Server } = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function (port, done) {
  return listen.call(this, +port, "127.0.0.1", done);
};
"""


async def test_time_and_git(connect, tmp_path):
    programs, repository = python_programs(*REFERENCE_SERVERS), tmp_path / "repository"
    subprocess.run(["git", "init", "-q", repository], check=True)
    (repository / "notes.txt").write_text("hello")
    clients = await connect(
        time={"command": str(programs / "mcp-server-time")},
        git={"command": str(programs / "mcp-server-git")},
    )
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    converted = await clients.use("time_convert_time", time="12:00", **zones)
    assert "T21:00:00+09:00" in json.loads(converted.output)["target"]["datetime"]
    assert "Mars" in (await clients.use("time_get_current_time", timezone="Mars")).error

    where = {"repo_path": str(repository)}
    assert not (await clients.use("git_git_add", files=["notes.txt"], **where)).error
    assert not (await clients.use("git_git_commit", message="Add notes", **where)).error
    assert "Add notes" in (await clients.use("git_git_log", **where)).output


@pytest.mark.parametrize("transport", ["stdio", "streamableHttp", "sse"])
async def test_everything(connect, listening, port, tmp_path, workspace, transport):
    entry = {"command": str(everything())}
    if transport != "stdio":
        (tmp_path / "loopback.cjs").write_text(ON_LOOPBACK)
        node = ["node", "--require", tmp_path / "loopback.cjs", everything(), transport]
        start = lambda: listening(*node, env=os.environ | {"PORT": str(port)}, **QUIET)  # noqa: E731
        process = start()
        entry = {"url": f"http://127.0.0.1:{port}/{'sse' if transport == 'sse' else 'mcp'}"}
    clients = await connect(e=entry)
    assert "5" in (await clients.use("e_get-sum", a=2, b=3)).output
    assert (await clients.use("e_get-tiny-image")).base64_image.startswith("iVBOR")
    weather = await clients.use("e_get-structured-content", location="Chicago")
    assert "temperature" in json.loads(weather.output)
    assert "demo://" in (await clients.use("e_get-resource-links", count=2)).output
    await clients.use("e_get-resource-reference", resourceType="Blob")
    (saved,) = workspace.iterdir()
    assert "Resource 1" in saved.read_text()

    if transport != "stdio":  # it is found again after a restart
        process.kill()
        process.wait()
        await asyncio.to_thread(start)
        assert (await clients.use("e_echo", message="again")).output == "Echo: again"


async def test_every_provider_accepts_the_tools(configure):
    configure(everything={"command": str(everything())}, stub=stub())
    async with Runtime() as runtime:  # one start of the servers for all
        for protocol in ("chat", "responses", "anthropic", "ollama"):
            with ModelServer([call("mcp_everything_get-tiny-image"), "Done."]) as model:
                llm = LLM(llm_config=LLMSettings(**model.settings(protocol)))
                agent = MCPHost(llm=llm, runtime=runtime)
                await agent.initialize_mcp_servers()
                await agent.mcp_clients.settle()
                assert await agent.run("Go.") == "Done.", protocol
            assert not model.refused, protocol
            assert not any(message.is_error for message in agent.messages), protocol


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_the_newest_protocol(connect, listening, port, transport):
    entry = {"command": sys.executable, "args": [mcp_sdk_server.__file__]}
    if transport == "http":
        listening(sys.executable, mcp_sdk_server.__file__, str(port), **QUIET)
        entry = {"type": "streamable-http", "url": f"http://127.0.0.1:{port}/mcp"}
    clients = await connect(s=entry)
    assert clients.sessions["s"].client.protocol_version >= "2026"
    assert (await clients.use("s_echo", text="ab", times=10**6)).output == "ab" * 10**6
    await clients.use("s_grow")
    await asyncio.to_thread(wait_until, lambda: clients.get_tool("mcp_s_grown"))
    assert (await clients.use("s_grown")).output == "here"


async def test_a_restarted_http_server_costs_no_call(connect, listening, port):
    code = f"""
from mcp.server.fastmcp import FastMCP
server = FastMCP(port={port})
server.add_tool(lambda: "pong", name="ping")
server.run("streamable-http")
"""
    command = [python_programs(CLIENT_1X) / "python", "-c", code]
    process = listening(*command, **QUIET)
    clients = await connect(s={"url": f"http://127.0.0.1:{port}/mcp"})
    process.kill()
    process.wait()
    listening(*command, **QUIET)
    assert (await clients.use("s_ping")).output == "pong"

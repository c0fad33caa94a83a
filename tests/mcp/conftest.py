import json
import socket
import subprocess
from contextlib import ExitStack, suppress

import pytest

from app.config import MCPServerConfig, MCPSettings, default_settings
from app.tool.mcp import MCPClients
from tests.rigs.mcp_stub import wait_until


@pytest.fixture
async def connect(runtime):
    """Connects servers, given as entries of mcp.json. Calls work in the `runtime` fixture."""
    opened = []

    async def connect(settings=None, **servers):
        clients = MCPClients(MCPSettings(**settings or {}), runtime.workspace.path)
        opened.append(clients)
        clients.start({name: MCPServerConfig(**entry) for name, entry in servers.items()})
        await clients.settle()

        async def use(name, /, **arguments):
            with runtime.active():
                return await clients.execute(name=f"mcp_{name}", tool_input=arguments)

        clients.use = use
        return clients

    yield connect
    for clients in opened:
        await clients.disconnect()


@pytest.fixture
def configure(tmp_path):
    """Writes config.toml and mcp.json."""

    def configure(toml="", **servers):
        (tmp_path / "config/config.toml").write_text(toml)
        (tmp_path / "config/mcp.json").write_text(json.dumps({"mcpServers": servers}))
        default_settings.cache_clear()

    return configure


@pytest.fixture
def log(tmp_path):
    """`log.env` makes a stub keep a log, and `log()` reads it."""
    path = tmp_path / "stub.log"
    path.touch()

    def read():
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]]

    read.env = {"STUB_LOG": str(path)}
    read.calls = lambda: [m["params"]["name"] for m in read() if m.get("method") == "tools/call"]
    read.pids = lambda: [entry["pid"] for entry in read() if "pid" in entry]
    return read


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def listening(port):
    """Starts a command, and waits until it listens on `port`."""

    def is_up(process):
        assert process.poll() is None, "The server exited."
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.kill)
            wait_until(lambda: is_up(process))
            return process

        yield start

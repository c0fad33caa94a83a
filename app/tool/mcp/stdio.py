"""A server as a child process.

On POSIX the SDK's own transport needs an event loop that can spawn, and leaves a server running
when we are killed. This one talks over socket pairs, as Node hosts do, which any loop can serve.
"""

import asyncio
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TextIO

import anyio
from mcp.client.stdio import StdioServerParameters, get_default_environment, stdio_client
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from app.config import MCPServerConfig
from app.exceptions import ToolError

MAX_MESSAGE_BYTES = 64 * 2**20
GRACE_SECONDS = 1
# Ends the server's process group once our end of the pipe closes, however we die.
GUARD = "read _; sleep 1; kill -s TERM -- -$1 && sleep 1 && kill -s KILL -- -$1"
# Besides the SDK's few: what npx and uvx need to reach a registry. No keys.
INHERITED = {
    *("LANG", "LC_ALL", "TMPDIR", "TZ", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"),
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL", "NPM_CONFIG_REGISTRY"),
}


def stdio_transport(
    config: MCPServerConfig, workspace: Path | None, log: TextIO
) -> AbstractAsyncContextManager[Any]:
    launch = _launch(config, workspace)
    # On Windows the SDK covers both needs, with a Job Object and a fallback for selector loops.
    return stdio_client(launch, log) if sys.platform == "win32" else _child(launch, log)


def _launch(config: MCPServerConfig, workspace: Path | None) -> StdioServerParameters:
    env = get_default_environment()
    env |= {name: value for name, value in os.environ.items() if name.upper() in INHERITED}
    folder = (config.cwd or Path.cwd()).resolve()
    # The model writes the workspace, so no server may pick up modules from it.
    if workspace and not config.cwd and folder.is_relative_to(workspace):
        folder = Path.home()
    if workspace and folder.is_relative_to(workspace):
        env["PYTHONSAFEPATH"] = "1"
    if not folder.is_dir():
        raise ToolError(f'Its folder {folder} does not exist. Correct "cwd".')
    env |= config.env

    def find(program: str) -> str | None:
        program = os.path.expanduser(program)
        located = folder / program if os.path.dirname(program) else program
        return shutil.which(str(located), path=env.get("PATH"))

    words = [config.command or ""]
    if not find(words[0]):  # Cursor allows a whole command line here
        words = shlex.split(words[0], posix=sys.platform != "win32") or words
    if not (command := find(words[0])):
        raise ToolError(f'Cannot find the program {words[0]}. Install it, or correct "command".')
    return StdioServerParameters(command=command, args=words[1:] + config.args, env=env, cwd=folder)


@contextmanager
def _guarded(group: int) -> Iterator[None]:
    quiet, command = subprocess.DEVNULL, ["/bin/sh", "-c", GUARD, "guard", str(group)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as guard:
        try:
            yield
        finally:
            _signal(group, signal.SIGKILL)
            guard.kill()


def _signal(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


@asynccontextmanager
async def _child(launch: StdioServerParameters, log: TextIO) -> AsyncIterator[Any]:
    (ours_in, stdin), (ours_out, stdout) = socket.socketpair(), socket.socketpair()
    with ours_in, ours_out:
        with stdin, stdout:
            process = subprocess.Popen(
                [launch.command, *launch.args],
                stdin=stdin.fileno(),
                stdout=stdout.fileno(),
                stderr=log,
                env=launch.env,
                cwd=launch.cwd,
                start_new_session=True,
            )
        with _guarded(process.pid):
            try:
                async with _Lines(ours_out) as incoming, _Lines(ours_in) as outgoing:
                    yield incoming, outgoing
            finally:
                with anyio.CancelScope(shield=True):
                    await _stop(process)


class _Lines:
    """A socket as the SDK's stream of messages, one a line."""

    def __init__(self, sock: socket.socket) -> None:
        self._unopened: socket.socket | None = sock

    async def __aenter__(self) -> Self:
        sock, self._unopened = self._unopened, None
        if sock:
            opening = asyncio.open_connection(sock=sock, limit=MAX_MESSAGE_BYTES)
            self._reader, self._writer = await opening
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        self._writer.transport.abort()

    async def __aiter__(self) -> AsyncIterator[SessionMessage]:
        try:
            while line := await self._reader.readline():
                with suppress(ValueError):  # many servers print a banner among their messages
                    text = line.decode(errors="replace")
                    yield SessionMessage(jsonrpc_message_adapter.validate_json(text, by_name=False))
        except ConnectionError:
            return
        except ValueError:
            raise ToolError(f"It sent a message of over {MAX_MESSAGE_BYTES >> 20} MiB.") from None

    async def send(self, item: SessionMessage) -> None:
        text = item.message.model_dump_json(by_alias=True, exclude_unset=True)
        self._writer.write(f"{text}\n".encode())
        try:
            await self._writer.drain()
        except ConnectionError:
            raise anyio.BrokenResourceError from None


async def _stop(process: subprocess.Popen[bytes]) -> None:
    """Its input has closed. Give it time to leave, then less choice."""
    for number in (signal.SIGTERM, signal.SIGKILL, 0):
        with anyio.move_on_after(GRACE_SECONDS):
            while process.poll() is None:
                await anyio.sleep(0.005)
        _signal(process.pid, number)

"""The three ways to reach a server, and what to tell the user when one fails."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Self

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from app.config import MCPServerConfig
from app.exceptions import ToolError
from app.tool.mcp.stdio import MAX_MESSAGE_BYTES, stdio_transport

LOG_TAIL_BYTES = 600


def routes(config: MCPServerConfig) -> list[tuple[str, str]]:
    """The transports and ways to negotiate to try, in order."""
    if config.type == "stdio":  # some servers exit unless the handshake is the first message
        return [("stdio", "auto"), ("stdio", "legacy")]
    both = [("http", "auto"), ("sse", "legacy")]
    return [route for route in both if config.type in (None, route[0])]


class Link:
    """One attempt to reach a server. It keeps what is needed to explain a failure."""

    def __init__(self, kind: str, config: MCPServerConfig, workspace: Path | None) -> None:
        self.kind, self.config, self.workspace = kind, config, workspace
        self._status = 200
        self._last_words = ""

    @asynccontextmanager
    async def open(self, on_end: Callable[[], None]) -> AsyncIterator[Any]:
        async with AsyncExitStack() as stack:
            incoming, outgoing = await stack.enter_async_context(await self._transport(stack))
            yield _Watched(incoming, on_end), outgoing

    async def _transport(self, stack: AsyncExitStack) -> AbstractAsyncContextManager[Any]:
        if self.kind == "stdio":
            log = stack.enter_context(TemporaryFile("w+", encoding="utf-8"))  # noqa: SIM115
            stack.callback(self._keep_tail, log.fileno())
            return stdio_transport(self.config, self.workspace, log)
        url, limit = self.config.url or "", MAX_MESSAGE_BYTES
        if self.kind == "sse":
            return sse_client(url, httpx_client_factory=self._http, max_sse_event_size=limit)
        http = await stack.enter_async_context(self._http())
        return streamable_http_client(url, http_client=http, max_sse_event_size=limit)

    def _http(self, headers: Any = None, timeout: Any = None, auth: Any = None) -> Any:
        async def note_status(response: httpx2.Response) -> None:
            self._status = response.status_code
            if self._status == 400 and "mcp-session-id" in response.request.headers:
                response.status_code = 404  # many servers say 400 for a session that they lost

        is_local = httpx2.URL(self.config.url or "").host in ("127.0.0.1", "localhost", "::1")
        return httpx2.AsyncClient(
            headers={name: value.strip() for name, value in self.config.headers.items()},
            timeout=httpx2.Timeout(30, read=None),
            event_hooks={"response": [note_status]},
            trust_env=not is_local,  # a proxy cannot reach our loopback
        )

    def _keep_tail(self, log: int) -> None:
        os.lseek(log, max(0, os.fstat(log).st_size - LOG_TAIL_BYTES), os.SEEK_SET)
        self._last_words = os.read(log, LOG_TAIL_BYTES).decode(errors="replace").strip()

    def explain(self, error: BaseException | None) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ToolError):
            return error.message
        said = f" Its last output:\n{self._last_words}" if self._last_words else ""
        if isinstance(error, TimeoutError):
            return f"It did not answer in time. Raise [mcp] connect_timeout if it is slow.{said}"
        if self._status in (401, 403):
            return f'It refused us (HTTP {self._status}). Put a valid token in "headers".'
        if self._status >= 300:
            return f'It answered HTTP {self._status}. Check "url" and "type".'
        ended = error is None or isinstance(error, ConnectionClosedError)
        if self.kind == "stdio":
            return f"It exited.{said}" if ended else f"{error}{said}"
        cause = "The connection closed" if ended else str(error) or type(error).__name__
        return f'{cause.rstrip(".")}. Check that it is running, and its "url".'


class _Watched:
    """A stream of messages that tells us when it ends, which the SDK keeps to itself."""

    def __init__(self, stream: Any, on_end: Callable[[], None]) -> None:
        self._stream, self._on_end = stream, on_end

    def __aiter__(self) -> Any:
        return aiter(self._stream)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._on_end()
        await self._stream.aclose()

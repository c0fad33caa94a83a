"""One server. A task of its own holds the SDK's client, so anyone may close it, in any order."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types import CallToolResult, Implementation, Tool, ToolListChangedNotification
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from app.config import MCPServerConfig, MCPSettings
from app.exceptions import ToolError
from app.tool.mcp.transports import Link, routes

MAX_PAGES = 1000
RELIST_SECONDS = 10

for _name in ("mcp", "client"):  # or Python prints the SDK's tracebacks for faults that we report
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    def __init__(
        self,
        name: str,
        config: MCPServerConfig,
        settings: MCPSettings,
        workspace: Path | None,
        on_tools: Callable[[], None],
    ) -> None:
        self.name, self.config, self.settings, self.workspace = name, config, settings, workspace
        self.tools: list[Tool] = []
        self.problem: str | None = None
        """Why it did not start, or why it ended."""
        self.client: Client | None = None
        self.started = 0.0
        self._on_tools = on_tools
        self._holder: asyncio.Task[None] | None = None
        self._scope, self._ending = anyio.CancelScope(), False
        self._settled = asyncio.Event()
        self._changed = asyncio.Event()

    @property
    def is_starting(self) -> bool:
        return not (self.client or self._ending or self._settled.is_set())

    def start(self) -> None:
        if not self._holder or self._holder.done():
            self.problem, self._scope, self._ending = None, anyio.CancelScope(), False
            self._settled, self._changed = asyncio.Event(), asyncio.Event()
            self.started = anyio.current_time()
            self._holder = asyncio.create_task(self._hold())

    async def settle(self) -> None:
        """Wait until it has failed, or is up with a list of tools that is current."""
        if self._holder:
            await self._settled.wait()

    async def connect(self) -> Client:
        """The client, after starting the server again if it has gone."""
        if self._ending and self._holder and not self._holder.done():
            await asyncio.wait([self._holder])
        if not self.client:
            self.start()
            await self.settle()
        if not self.client:
            raise ToolError(f"The MCP server {self.name} is not available. {self.problem or ''}")
        return self.client

    async def close(self) -> None:
        self._end()
        if self._holder and not self._holder.done():
            await asyncio.wait([self._holder])

    async def _let_go(self, lost: Client) -> None:
        if self.client is lost or self._ending:  # or else another call has reconnected already
            await self.close()

    def _end(self) -> None:
        if self.client:  # leave in good order, which tells an HTTP server that we are done
            self._scope.deadline = anyio.current_time() + 5
        elif not self._ending:
            self._scope.cancel()
        self.client, self._ending = None, True
        self._changed.set()

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        seconds = self.config.timeout or self.settings.timeout
        client = await self.connect()
        try:
            try:
                return await _call(client, name, arguments, seconds)
            except SessionNotFoundError:  # refused unread by a restarted server: safe to repeat
                await self._let_go(client)
                client = await self.connect()
                return await _call(client, name, arguments, seconds)
        except TimeoutError:
            failure = f"gave no result for {seconds:g} s, so the call was cancelled."
        except ConnectionClosedError:
            await self._let_go(client)
            failure = f"was lost during the call; the next call reconnects. {self.problem or ''}"
        except MCPError as error:
            raise ToolError(error.message) from None
        raise ToolError(
            f"The MCP server {self.name} {failure.strip()}\n"
            "The call may have taken effect: check before you repeat it."
        )

    async def _hold(self) -> None:
        problem = self.config.problem
        try:
            with self._scope:
                for kind, mode in [] if problem else routes(self.config):
                    link = Link(kind, self.config, self.workspace)
                    was_up, error = await self._serve(link, mode)
                    if was_up or not problem:
                        problem = link.explain(error)
                    if was_up or isinstance(error, TimeoutError):
                        break
        finally:
            self.client, self.problem = None, problem
            self._settled.set()

    async def _serve(self, link: Link, mode: str) -> tuple[bool, Exception | None]:
        """Stay connected until either side ends it. Says if it came up, and what went wrong."""
        was_up, deadline = False, anyio.current_time() + self.settings.connect_timeout
        client = Client(
            link.open(on_end=lambda: self._end() if was_up else None),
            mode=mode,
            message_handler=self._on_message,
            client_info=Implementation(name="openmanus", version=version("openmanus")),
            validate_tool_results=False,  # a call that ran must not be reported as failed
            cache=None,
        )
        try:
            with anyio.CancelScope(deadline=deadline) as starting:
                async with client, AsyncExitStack() as stack:
                    await self._subscribe(client, stack)
                    await self._list_tools(client)
                    was_up, self.client, starting.deadline = True, client, float("inf")
                    await self._follow_changes(client)
        except Exception as error:
            return was_up, error
        return was_up, TimeoutError() if starting.cancelled_caught else None

    async def _subscribe(self, client: Client, stack: AsyncExitStack) -> None:
        """Since 2026, a server reports changes only to those who ask."""

        async def listen() -> None:
            with suppress(Exception):  # without it, the list just stays as it is
                async with client.listen(tools_list_changed=True) as changes:
                    listening.set()
                    async for _ in changes:
                        self._note_change()
            listening.set()

        offered = client.server_capabilities.tools
        if client.protocol_version in MODERN_PROTOCOL_VERSIONS and offered and offered.list_changed:
            listening = asyncio.Event()
            tasks = await stack.enter_async_context(anyio.create_task_group())
            stack.callback(tasks.cancel_scope.cancel)
            tasks.start_soon(listen)
            with anyio.move_on_after(RELIST_SECONDS):
                await listening.wait()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._note_change()

    def _note_change(self) -> None:
        self._settled.clear()
        self._changed.set()

    async def _follow_changes(self, client: Client) -> None:
        while self.client:
            self._settled.set()
            await self._changed.wait()
            self._changed.clear()
            if self.client:
                with suppress(MCPError, ValueError), anyio.move_on_after(RELIST_SECONDS):
                    await self._list_tools(client)

    async def _list_tools(self, client: Client) -> None:
        tools: dict[str, Tool] = {}
        cursors: list[str | None] = [None]
        for cursor in cursors if client.server_capabilities.tools else []:
            page = await client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            if page.next_cursor and page.next_cursor not in cursors:
                cursors.append(page.next_cursor)
            if len(cursors) > MAX_PAGES:
                raise ToolError(f"Its list of tools has over {MAX_PAGES} pages.")
        self.tools = [
            tool for tool in tools.values() if tool.name not in self.config.disabled_tools
        ]
        self._on_tools()


async def _call(
    client: Client, name: str, arguments: dict[str, Any], seconds: float
) -> CallToolResult:
    async def extend(progress: float, total: float | None, message: str | None) -> None:
        deadline.deadline = anyio.current_time() + seconds

    with anyio.fail_after(seconds) as deadline:
        return await client.call_tool(name, arguments, progress_callback=extend)

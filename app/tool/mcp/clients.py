"""The tools of several servers, as one collection that follows their changes."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

from app.config import MCPServerConfig, MCPSettings
from app.tool.mcp.browser_use import ENGINE, BrowserUseEngineTool
from app.tool.mcp.schemas import portable_name, portable_schema
from app.tool.mcp.tool import MCPClientTool
from app.tool.tool_collection import ToolCollection

if TYPE_CHECKING:
    from mcp_types import ListToolsResult, Tool

    from app.tool.mcp.connection import Connection

MAX_DESCRIPTION = 4000


class MCPClients(ToolCollection):
    def __init__(self, settings: MCPSettings | None = None, workspace: Path | None = None) -> None:
        super().__init__()
        self.settings, self.workspace = settings or MCPSettings(), workspace
        self.sessions: dict[str, Connection] = {}
        self.reported: dict[str, str] = {}
        """The trouble with each server that the user was last told of."""
        # Kept for good, so that a name never passes from one tool to another.
        self._known: dict[tuple[str, str], tuple[Tool, MCPClientTool]] = {}

    def add(self, server_id: str, config: MCPServerConfig) -> "Connection":
        """Know of a server, without starting it. One of the same name is kept."""
        from app.tool.mcp.connection import Connection

        if server_id not in self.sessions:
            self.sessions[server_id] = Connection(
                server_id, config, self.settings, self.workspace, self._collect
            )
        return self.sessions[server_id]

    def start(self, servers: Mapping[str, MCPServerConfig]) -> None:
        """Start these servers side by side. `settle` waits for them."""
        for server_id, config in servers.items():
            if not config.disabled:
                self.add(server_id, config).start()

    async def settle(self, seconds: float | None = None) -> None:
        """Wait until each server is up or has failed, or was started `seconds` ago."""
        for session in list(self.sessions.values()):
            with suppress(TimeoutError):
                async with asyncio.timeout_at(
                    None if seconds is None else session.started + seconds
                ):
                    await session.settle()

    async def connect(self, config: MCPServerConfig, server_id: str = "") -> str:
        """Connect one server and return its id, or raise a `ToolError` that says what to fix."""
        if not server_id:
            stem = urlsplit(config.url or "").hostname or Path(config.command or "").stem
            server_id, number = stem, 1
            while server_id in self.sessions and self.sessions[server_id].config != config:
                number += 1
                server_id = f"{stem}{number}"
        await self.disconnect(server_id)
        try:
            await self.add(server_id, config).connect()
        except BaseException:
            await self.disconnect(server_id)
            raise
        return server_id

    async def connect_stdio(self, command: str, args: list[str], server_id: str = "") -> None:
        await self.connect(MCPServerConfig(command=command, args=args), server_id)

    async def connect_sse(self, server_url: str, server_id: str = "") -> None:
        await self.connect(MCPServerConfig(type="sse", url=server_url), server_id)

    async def list_tools(self) -> "ListToolsResult":
        """Every tool as its server describes it."""
        from mcp_types import ListToolsResult

        await self.settle()
        return ListToolsResult(tools=[t for each in self.sessions.values() for t in each.tools])

    async def disconnect(self, server_id: str = "") -> None:
        """Stop and forget one server, or all of them."""
        names = [name for name in self.sessions if server_id in ("", name)]
        leaving = [self.sessions.pop(name) for name in names]
        self._collect()
        await asyncio.gather(*(session.close() for session in leaving))

    async def close(self) -> None:
        """Stop every server. Each starts again when one of its tools is called."""
        await asyncio.gather(*(session.close() for session in self.sessions.values()))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    def _collect(self) -> None:
        taken = {tool.name for _, tool in self._known.values()}
        self.tool_map = {}
        for session in self.sessions.values():
            for listed in session.tools:
                key = (session.name, listed.name)
                described, tool = self._known.get(key, (None, None))
                if not tool or described != listed or tool.session is not session:
                    name = tool.name if tool else portable_name("mcp_{}_{}".format(*key), taken)
                    tool = _wrap(name, session, listed)
                    self._known[key] = (listed, tool)
                    taken.add(name)
                self.add_tool(tool)


def _wrap(name: str, session: "Connection", listed: "Tool") -> MCPClientTool:
    parameters, original_parameters = portable_schema(listed.input_schema)
    kind = BrowserUseEngineTool if session.name == ENGINE else MCPClientTool
    return kind(
        name=name,
        description=(listed.description or listed.title or listed.name)[:MAX_DESCRIPTION],
        parameters=parameters,
        read_only=bool(listed.annotations and listed.annotations.read_only_hint),
        session=session,
        server_id=session.name,
        original_name=listed.name,
        original_schema=listed.input_schema,
        original_parameters=original_parameters,
    )

"""What `openmanus doctor` says about the MCP servers."""

from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from app.config import Settings
from app.recording.masking import Masker
from app.tool.mcp.browser_use import ENGINE, browser_use_server
from app.tool.mcp.clients import MCPClients


class ServerHealth(NamedTuple):
    name: str
    works: bool
    detail: str
    """How many tools it has, or what is wrong and how to fix it."""


async def check_servers(settings: Settings) -> list[ServerHealth]:
    """Start every configured server, list its tools, and stop it again."""
    servers = settings.mcp_config.servers
    async with AsyncExitStack() as stack:
        if settings.browser_config.engine == ENGINE:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            servers = {ENGINE: browser_use_server(settings, folder, folder)} | servers
        clients = await stack.enter_async_context(MCPClients(settings.mcp_config))
        clients.start(servers)
        await clients.settle()
        report, masker = [], Masker(settings.secrets())
        for name, session in clients.sessions.items():
            detail = session.problem or f"{len(session.tools)} tools"
            report.append(ServerHealth(name, not session.problem, masker.text(detail)))
        return report

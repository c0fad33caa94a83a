"""What `openmanus doctor` says about the MCP servers."""

from typing import NamedTuple

from app.config import Settings
from app.tool.mcp.builtin import configured_servers
from app.tool.mcp.clients import MCPClients


class ServerHealth(NamedTuple):
    name: str
    works: bool
    detail: str
    """How many tools it has, or what is wrong and how to fix it."""


async def check_servers(settings: Settings) -> list[ServerHealth]:
    """Start every configured server, list its tools, and stop it again."""
    async with MCPClients(settings.mcp_config) as clients:
        clients.start(configured_servers(settings))
        await clients.settle()
        report = []
        for name, session in clients.sessions.items():
            detail = session.problem or f"{len(session.tools)} tools"
            for secret in settings.secrets():
                detail = detail.replace(secret, "[secret]")
            report.append(ServerHealth(name, not session.problem, detail))
        return report

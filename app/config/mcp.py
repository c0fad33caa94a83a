"""The `[mcp]` table and mcp.json."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import Field

from app.config.section import Section


class MCPServerConfig(Section):
    command: str | None = None


class MCPSettings(Section):
    server_reference: str = "app.mcp.server"
    servers: dict[str, MCPServerConfig] = Field(default_factory=dict)


def read_mcp_json(path: Path, environ: Mapping[str, str]) -> dict[str, MCPServerConfig]:
    return {}

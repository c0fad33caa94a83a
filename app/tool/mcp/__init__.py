"""Other programs' tools, over MCP. The SDK is imported when the first server is connected."""

from app.tool.mcp.clients import MCPClients
from app.tool.mcp.tool import MCPClientTool

__all__ = ["MCPClientTool", "MCPClients"]

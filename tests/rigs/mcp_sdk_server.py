"""A server on the SDK, so of the newest protocol: stdio, or HTTP on the port that is given."""

import sys

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("sdk", log_level="ERROR")


@server.tool()
async def echo(text: str, times: int = 1) -> str:
    return text * times


@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "here", name="grown")
    await context.notify_tools_changed()
    return "grew"


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", port=int(sys.argv[1]))
    else:
        server.run()

"""Offers tools over MCP, under the same sandbox, approvals and masking as in a run."""

import asyncio
import os
import secrets
import sys
from collections import defaultdict
from contextlib import nullcontext, redirect_stdout
from importlib.metadata import version
from itertools import count
from pkgutil import resolve_name
from typing import Any

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from app.agent.approvals import policy
from app.agent.registry import TOOLS
from app.exceptions import ConfigError, RunStopped
from app.llm.history import image_url, split_data_url
from app.mcp.agent_tool import RunAgent, report_progress
from app.runtime import Runtime
from app.tool.base import BaseTool, ToolFailure, ToolResult
from app.tool.tool_collection import ToolCollection

OFFERED = ["python_execute", "bash", "str_replace_editor", "browser_use", "web_search", "terminate"]
TOKEN_VARIABLE = "OPENMANUS_MCP_TOKEN"
MIN_TOKEN_CHARACTERS = 16
MAX_RESULT_CHARACTERS = 50_000


class MCPServer:
    def __init__(self, name: str = "openmanus", runtime: Runtime | None = None) -> None:
        self.runtime = runtime or Runtime()
        self.tools: dict[str, BaseTool] = {key: resolve_name(TOOLS[key])() for key in OFFERED}
        self.register_tool(RunAgent())
        self.server: Server[Any] = Server(
            name,
            version=version("openmanus"),
            instructions=self.runtime.sandbox.describe(),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def register_tool(self, tool: BaseTool, method_name: str | None = None) -> None:
        name = method_name or tool.name
        self.tools[name] = tool if name == tool.name else tool.model_copy(update={"name": name})

    def register_all_tools(self) -> None:
        """Offer everything in `tools` under its key."""
        for name, tool in self.tools.items():
            self.register_tool(tool, name)

    def run(self, transport: str = "stdio", port: int = 8000) -> None:
        if transport not in ("stdio", "http", "streamable-http"):
            raise ConfigError(f"There is no transport {transport!r}. Use stdio or http.")
        asyncio.run(self.serve_stdio() if transport == "stdio" else self.serve_http(port))

    async def serve_stdio(self) -> None:
        self.register_all_tools()
        # The SDK points descriptor 1 at stderr. `print` must not buffer past the end of that.
        async with stdio_server() as (incoming, outgoing), self.runtime:
            with redirect_stdout(sys.stderr):
                options = self.server.create_initialization_options()
                await self.server.run(incoming, outgoing, options)

    async def serve_http(self, port: int = 8000) -> None:
        from app.mcp.http import HOST, http_server
        from app.serving import listen

        given = os.environ.get(TOKEN_VARIABLE, "").strip()
        if given and not (len(given) >= MIN_TOKEN_CHARACTERS and given.isascii()):
            raise ConfigError(
                f"{TOKEN_VARIABLE} needs {MIN_TOKEN_CHARACTERS} ASCII characters or more."
            )
        token = given or secrets.token_urlsafe(32)
        self.register_all_tools()
        with listen(HOST, port) as listener:
            url = f"http://{HOST}:{listener.getsockname()[1]}/mcp"
            shown = f"${TOKEN_VARIABLE}" if given else token
            print(f"Serving MCP at {url}\nAuthorization: Bearer {shown}", file=sys.stderr)
            async with self.runtime:
                await http_server(self.server, token).serve([listener])

    async def cleanup(self) -> None:
        await self.runtime.close()

    async def _list_tools(self, context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=name,
                    description=tool.description,
                    input_schema=tool.input_schema(),
                    annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
                )
                for name, tool in self.tools.items()
            ]
        )

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        counter = count(1)

        async def report(news: str) -> None:
            await context.session.report_progress(next(counter), message=news)

        report_progress.set(report)
        # In its own task: the SDK cancels at every await, which would cut a clean-up short.
        work = asyncio.create_task(self._execute(params.name, params.arguments or {}))
        try:
            result = await asyncio.shield(work)
        finally:
            if work.cancel():
                with anyio.CancelScope(shield=True):
                    await asyncio.wait([work])
        text = self.runtime.workspace.clip(self.runtime.scrub(str(result)), MAX_RESULT_CHARACTERS)
        content: list[types.ContentBlock] = [types.TextContent(text=text)]
        if image := result.base64_image:
            media_type, data = split_data_url(image_url(image))
            content.append(types.ImageContent(data=data, mime_type=media_type))
        return types.CallToolResult(content=content, is_error=bool(result.error))

    async def _execute(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        tool = self.tools.get(name)
        rule = policy(self.runtime, tool, arguments) if tool else "allow"
        if rule == "deny":
            return ToolFailure(error=f"The server's settings forbid {name}.")
        if rule == "ask":
            return ToolFailure(
                error=f"{name} needs an approval, and nobody can give one to a server. "
                "Its owner can change [approvals], --ask or --sandbox."
            )
        self.runtime.workspace.path.mkdir(parents=True, exist_ok=True)
        shares_state = tool and not tool.only_reads(arguments) and not isinstance(tool, RunAgent)
        try:
            with self.runtime.active():
                async with self._turns[name] if shares_state else nullcontext():
                    tools = ToolCollection(*self.tools.values())
                    return await tools.execute(name=name, tool_input=arguments)
        except RunStopped as stop:
            return ToolFailure(error=stop.message)


if __name__ == "__main__":
    MCPServer().run()

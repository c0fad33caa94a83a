"""Agents with tools from MCP servers."""

from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr

from app.agent.approvals import policy
from app.agent.base import FILLED_IN
from app.agent.toolcall import ToolCallAgent
from app.config import MCPServerConfig
from app.events import Notice
from app.exceptions import ToolError
from app.prompts import prompt
from app.runtime import Runtime
from app.schema import ToolCall
from app.tool.base import BaseTool
from app.tool.mcp import MCPClients
from app.tool.mcp.browser_use import ENGINE, browser_use_server
from app.tool.mcp.own_server import own_server
from app.tool.mcp.search import CallTool, FindTools, WithHidden


class MCPHost(ToolCallAgent):
    """Connects the servers of mcp.json, and keeps `available_tools` in step with them."""

    mcp_clients: MCPClients = Field(default=FILLED_IN, repr=False)
    """By default the run's, which all of its agents share."""

    _offered: list[BaseTool] = PrivateAttr(default_factory=list)
    _dismissed: set[str] = PrivateAttr(default_factory=set)

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        self.mcp_clients = self.mcp_clients or self.runtime.root.resource(
            MCPClients, self._new_clients
        )

    def _new_clients(self) -> MCPClients:
        return MCPClients(self.runtime.settings.mcp_config, self.runtime.workspace.path)

    def fresh(self, runtime: Runtime) -> Self:
        agent = super().fresh(runtime)
        agent.available_tools.remove_tools(*(tool.name for tool in self._offered))
        agent._dismissed = self._dismissed
        if runtime.root is not self.runtime.root:  # another run must not close our connections
            agent.mcp_clients = runtime.root.resource(MCPClients, agent._new_clients)
        return agent

    @property
    def connected_servers(self) -> dict[str, str]:
        """The URL or command of each server that is up."""
        sessions = self.mcp_clients.sessions.values()
        return {s.name: s.config.url or s.config.command or "" for s in sessions if s.client}

    def servers(self) -> dict[str, MCPServerConfig]:
        """The servers to connect before a request."""
        return self.runtime.settings.mcp_config.servers

    async def initialize_mcp_servers(self) -> None:
        clients = self.mcp_clients
        self.runtime.root.resource(clients, lambda: clients)  # so that they end with the run
        servers = {k: v for k, v in self.servers().items() if k not in self._dismissed}
        servers = self._swap_browser() | servers
        if self.runtime.parent:  # a server that failed is tried once in a request, not per agent
            servers = {k: v for k, v in servers.items() if k not in clients.sessions}
        else:
            servers = {name: session.config for name, session in clients.sessions.items()} | servers
        clients.start(servers)
        await clients.settle(clients.settings.startup_wait)
        if engine := clients.sessions.get(ENGINE):  # its first start is an install
            self._report_trouble()
            await engine.settle()
        self._offer_tools()

    def _swap_browser(self) -> dict[str, MCPServerConfig]:
        runtime, settings = self.runtime, self.runtime.settings
        ours = self.available_tools.get_tool("browser_use")
        if not ours or settings.browser_config.engine != ENGINE:
            return {}
        self.available_tools.remove_tools("browser_use")
        # A rule for the browser holds whichever engine is behind it.
        if (rule := policy(runtime, ours, {})) != "allow":
            settings.approvals.setdefault(f"mcp_{ENGINE}_*", "deny" if rule == "deny" else "ask")
        folder = runtime.journal.path.with_name(ENGINE)
        return {ENGINE: browser_use_server(settings, folder, runtime.workspace.path)}

    async def connect_mcp_server(
        self,
        server_url: str,
        server_id: str = "",
        use_stdio: bool = False,
        stdio_args: list[str] | None = None,
    ) -> None:
        """With `use_stdio`, `server_url` is the command."""
        where = {"command": server_url, "args": stdio_args or []} if use_stdio else {}
        config = MCPServerConfig.model_validate(where or {"url": server_url})
        await self.mcp_clients.connect(config, server_id)
        self._offer_tools()

    async def disconnect_mcp_server(self, server_id: str = "") -> None:
        self._dismissed.update([server_id] if server_id else self.mcp_clients.sessions)
        await self.mcp_clients.disconnect(server_id)
        self._offer_tools()

    async def prepare(self) -> None:
        await super().prepare()
        await self.initialize_mcp_servers()

    async def think(self) -> bool:
        for session in list(self.mcp_clients.sessions.values()):
            if session.client:
                await session.settle()
        self._report_trouble()
        self._offer_tools()
        return await super().think()

    async def execute_tool(self, command: ToolCall) -> str:
        tool = self.available_tools.get_tool(command.function.name)
        return await super().execute_tool(
            tool.unwrap(command) if isinstance(tool, CallTool) else command
        )

    async def cleanup(self) -> None:
        await super().cleanup()
        if not self.runtime.parent and not self.result.run_id:  # connected, but never run
            await self.mcp_clients.close()

    def _offer_tools(self) -> None:
        clients, offer = self.mcp_clients, list(self.mcp_clients)
        if len(offer) > clients.settings.max_tools:
            offer = [FindTools.over(clients), CallTool(clients=clients)]
            if not isinstance(self.available_tools, WithHidden):
                self.available_tools = WithHidden(self.available_tools, clients)
        if offer != self._offered:
            self.available_tools.remove_tools(*(tool.name for tool in self._offered))
            self.available_tools.add_tools(*offer)
            self._offered = offer

    def _trouble(self, name: str) -> str:
        session = self.mcp_clients.sessions[name]
        if session.is_starting:
            return f"The MCP server {name} is still starting. Its tools will join when it is up."
        return (
            f"The MCP server {name} is not available. {session.problem}" if session.problem else ""
        )

    def _report_trouble(self) -> None:
        for name, session in self.mcp_clients.sessions.items():
            trouble = "" if session.tools else self._trouble(name)
            if trouble and trouble != self.mcp_clients.reported.get(name):
                self.runtime.emit(Notice(text=self.runtime.scrub(trouble), level="warning"))
            self.mcp_clients.reported[name] = trouble


class MCPAgent(MCPHost):
    """Has only a server's tools. `initialize` or the flags of `openmanus mcp` choose the server.

    Otherwise it takes those of mcp.json, or else our own.
    """

    name: str = "mcp_agent"
    description: str | None = "Tasks for the tools of MCP servers."
    system_prompt: str | None = prompt("mcp")
    connection_type: Literal["stdio", "sse", "http"] = "stdio"
    server: dict[str, MCPServerConfig] = Field(default_factory=dict)
    """Connect these in place of the configured servers."""

    @property
    def tool_schemas(self) -> dict[str, dict[str, Any]]:
        return {tool.name: tool.input_schema() for tool in self.mcp_clients}

    def servers(self) -> dict[str, MCPServerConfig]:
        settings, configured = self.runtime.settings, super().servers()
        flags = settings.options
        if self.server:
            return self.server
        if flags.server:
            return {name: config for name, config in configured.items() if name == flags.server}
        if flags.server_url:
            return {"server": MCPServerConfig(type=flags.connection, url=flags.server_url)}
        if flags.connection or not configured:
            return {"openmanus": own_server(settings, self.runtime.workspace.path)}
        return configured

    async def initialize(
        self,
        connection_type: Literal["stdio", "sse", "http"] | None = None,
        server_url: str | None = None,
        command: str | None = None,
        args: list[str] | None = None,
    ) -> None:
        self.connection_type = connection_type or self.connection_type
        config = MCPServerConfig(
            type=self.connection_type, url=server_url, command=command, args=args or []
        )
        self.server = {await self.mcp_clients.connect(config): config}
        self._offer_tools()

    async def prepare(self) -> None:
        await super().prepare()
        if not self.mcp_clients.tools:  # with nothing else to work with, wait for slow servers
            await self.mcp_clients.settle()
        if not self.mcp_clients.tools:
            troubles = " ".join(map(self._trouble, self.mcp_clients.sessions)).strip()
            raise ToolError(troubles or "The MCP server offers no tools.")

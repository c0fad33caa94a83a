"""`openmanus mcp`: a task, or a conversation, with the tools of one server."""

from argparse import ArgumentParser, Namespace

from app.cli.flags import add_run_flags
from app.cli.startup import at_terminal
from app.exceptions import ConfigError

DEFAULT_URLS = {"sse": "http://127.0.0.1:8000/sse", "http": "http://127.0.0.1:8000/mcp"}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-c", "--connection", choices=["stdio", "sse", "http"], help="default: our own, on stdio")
    add("--server-url", metavar="URL", help=f"default for sse: {DEFAULT_URLS['sse']}")
    add("--server", metavar="NAME", help="a server of mcp.json")
    add("-i", "--interactive", action="store_true", help="a conversation, which -p may begin")
    add_run_flags(parser)


def run(arguments: Namespace) -> int:
    from app.agent.mcp import MCPAgent
    from app.cli.driver import drive, new_runtime

    kind = arguments.connection
    url = arguments.server_url or DEFAULT_URLS.get(kind)
    if arguments.agent:
        raise ConfigError("openmanus mcp has an agent of its own. Leave out --agent.")
    if url and (arguments.server or kind == "stdio"):
        raise ConfigError("A URL goes with -c sse or -c http, not with -c stdio or --server.")
    if url and not url.lower().startswith(("http://", "https://")):
        raise ConfigError("--server-url must start with http:// or https://.")

    arguments.server_url, arguments.connection = url, kind if url else "stdio"
    runtime = new_runtime(arguments)
    configured = runtime.settings.mcp_config.servers
    names = [name for name, server in configured.items() if not server.disabled]
    if arguments.server and arguments.server not in names:
        known = ", ".join(names) or "none"
        raise ConfigError(f"There is no MCP server {arguments.server!r}. Configured: {known}.")

    typed = None
    if arguments.interactive and at_terminal():
        typed, arguments.prompt = arguments.prompt, None
    return drive(MCPAgent(runtime=runtime), arguments, typed=typed)

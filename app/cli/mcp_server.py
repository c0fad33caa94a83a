"""`openmanus mcp-server`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from app.cli.flags import add_settings_flags, options_from
from app.exceptions import ConfigError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--transport", choices=["stdio", "http", "streamable-http"], default="stdio")
    add("--port", type=int, default=8000, help="for HTTP, on loopback (default: 8000)")
    add("--workspace", type=Path, metavar="DIR", help="default: a new folder in ./workspace/")
    add_settings_flags(parser)


def run(arguments: Namespace) -> int:
    from app.config import load_settings
    from app.mcp.server import MCPServer
    from app.runtime import Runtime

    runtime = Runtime(load_settings(options_from(arguments)), workspace=arguments.workspace)
    try:
        runtime.workspace.path.mkdir(parents=True, exist_ok=True)
    except OSError as error:  # some hosts start their servers in /
        place = runtime.workspace.path
        raise ConfigError(f"Cannot work in {place}: {error.strerror}. Give --workspace.") from None
    MCPServer(runtime=runtime).run(arguments.transport, arguments.port)
    return 0

"""The `openmanus` command. Nothing heavy is imported before the flags have been read."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from app.exceptions import OpenManusError

# Each module has `add_arguments(parser)` and `run(arguments) -> exit code`.
COMMANDS = {
    "flow": ("flow", "plan a task, and run its steps side by side"),
    "mcp": ("mcp", "run a task with the tools of one MCP server"),
    "mcp-server": ("mcp_server", "offer the tools and the agent over MCP"),
    "doctor": ("doctor", "check config, model, sandbox, browser and MCP servers"),
    "runs": ("runs", "list, show or delete past runs"),
    "resume": ("resume", "go on with a run that stopped"),
    "undo": ("undo", "put a run's files back as they were"),
    "fork": ("fork", "start a new run from a step of an old one"),
    "replay": ("replay", "write a run as one HTML file"),
    "export": ("export", "write runs as chat-format JSON Lines"),
    "serve": ("serve", "start the web app and HTTP API"),
    "worker": ("worker", "execute runs for a cluster"),
}


def main(argv: Sequence[str] | None = None) -> NoReturn:
    words = list(sys.argv[1:] if argv is None else argv)
    if words and words[0] in COMMANDS:
        module, summary = COMMANDS[words[0]]
        parser = argparse.ArgumentParser(f"openmanus {words.pop(0)}", description=summary)
    else:
        module = "task"
        listing = "\n".join(f"  {name:<12}{summary}" for name, (_, summary) in COMMANDS.items())
        parser = argparse.ArgumentParser(
            "openmanus",
            description="Carry out a task with Python, a shell, an editor, a browser and search.",
            epilog=f"commands (each has its own --help):\n{listing}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
    command = import_module(f"app.cli.{module}")
    command.add_arguments(parser)
    try:
        sys.exit(command.run(parser.parse_args(words)))
    except OpenManusError as error:
        print(f"openmanus: {error.message}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)

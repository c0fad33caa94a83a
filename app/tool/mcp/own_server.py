"""How to start our own server, which is what a bare `openmanus mcp` talks to."""

import math
import os
import sys
from pathlib import Path

from app.config import PROJECT_ROOT, MCPServerConfig, MCPSettings, Settings


def own_server(settings: Settings, workspace: Path) -> MCPServerConfig:
    """`[mcp] server_reference`: by default our tools, with this run's workspace and sandbox."""
    module, options = settings.mcp_config.server_reference, settings.options
    if module != MCPSettings().server_reference:
        return MCPServerConfig(command=sys.executable, args=["-m", module], cwd=PROJECT_ROOT)
    flags = [f"--workspace={workspace}", *(f"--allow={path}" for path in options.allow)]
    flags += [f"--sandbox={options.sandbox}"] if options.sandbox else []
    if settings.config_path and settings.config_path.is_file():
        flags.append(f"--config={settings.config_path}")
    return MCPServerConfig(
        command=sys.executable,
        args=["-c", "from app.cli import main; main()", "mcp-server", *flags],
        cwd=PROJECT_ROOT,
        env={**os.environ, "OPENMANUS_HOME": str(settings.home), "PYTHONSAFEPATH": ""},
        timeout=math.inf,  # its tools have limits of their own
        disabled_tools=["terminate", "run_agent"],
    )

"""Runs `openmanus` as a child process."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMMAND = [sys.executable, str(ROOT / "main.py")]


def configure(server, more=""):
    """Point the test's config.toml at a `ModelServer`."""
    Path(os.environ["OPENMANUS_CONFIG"]).write_text(server.config() + more)


def openmanus(*arguments, input="", encoding="utf-8", **environment):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=input,
        capture_output=True,
        encoding=encoding,
        env=os.environ | environment,
        timeout=120,
    )

"""MCP servers and clients that others wrote, each installed once into an environment of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

CACHE = Path.home() / ".cache/openmanus-tests"
REFERENCE_SERVERS = ("mcp-server-time==2026.10.19", "mcp-server-git==2026.10.19")
CLIENT_1X = "mcp==1.30.0"
EVERYTHING = "@modelcontextprotocol/server-everything@2026.8.31"


def _installed(pins, commands):
    folder = CACHE / "+".join(pin.rpartition("/")[2].replace("==", "-") for pin in pins)
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            for command in commands(folder):
                done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
                assert not done.returncode, done.stdout + done.stderr
            (folder / "installed").touch()
    return folder


def python_programs(*pins):
    """The bin folder of an environment with these packages."""

    def commands(folder):
        yield [sys.executable, "-m", "venv", "--without-pip", folder]
        yield [
            sys.executable,
            "-m",
            "uv",
            "pip",
            "install",
            "--python",
            folder / "bin/python",
            *pins,
        ]

    return _installed(pins, commands) / "bin"


def everything():
    """The reference server that uses every part of the protocol."""
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")

    def commands(folder):
        yield ["npm", "install", "--prefix", folder, "--no-audit", "--ignore-scripts", EVERYTHING]

    return _installed([EVERYTHING], commands) / "node_modules/.bin/mcp-server-everything"

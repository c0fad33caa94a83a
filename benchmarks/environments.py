"""A separate virtual environment for each peer, made once and cached."""

import os
import subprocess
import sys
import venv
from pathlib import Path

CACHE = Path.home() / ".cache" / "openmanus-benchmarks"


def python_with(name: str, *requirements: str) -> Path:
    """The interpreter of an environment that holds just these packages, with bytecode compiled."""
    folder = CACHE / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp, wanted = folder / "requirements.txt", "\n".join(requirements)
    if not stamp.exists() or stamp.read_text() != wanted:
        venv.create(folder, clear=True)
        install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode"]
        subprocess.run([*install, "--python", python, *requirements], check=True)
        stamp.write_text(wanted)
    return python

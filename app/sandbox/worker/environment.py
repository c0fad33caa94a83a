"""A private virtual environment on top of the packages at hand: `pip install` goes there."""

from __future__ import annotations

import os
import site
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from threading import Lock

WINDOWS = sys.platform == "win32"
QUIET = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "MPLBACKEND": "Agg",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    "PIP_USER": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": "true",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "TERM": "dumb",
}
# These would send an install elsewhere, or run the user's own code at the start.
DROPPED = ("PIP_TARGET", "PIP_PREFIX", "PIP_PYTHON", "PYTHONHOME", "BASH_ENV", "ENV")


def _path_lines(folder: str) -> Iterator[str]:
    """A package folder and its .pth lines, less folders out of reach: pip stumbles over those."""
    with suppress(OSError):
        names = sorted(name for name in os.listdir(folder) if name.endswith(".pth"))
        yield folder
        for name in names:
            with open(os.path.join(folder, name), encoding="utf-8-sig", errors="replace") as file:
                lines = file.read().splitlines()
            for line in filter(None, lines):
                if line.startswith(("import ", "import\t")):
                    yield line
                with suppress(OSError), os.scandir(os.path.join(folder, line)):
                    yield os.path.join(folder, line)


class Environment:
    def __init__(self, scratch: str, workspace: str, packages: list[str] | None) -> None:
        self.scratch, self.workspace = scratch, workspace
        self.packages = packages or site.getsitepackages()
        self.folder = os.path.join(scratch, "venv")
        self.scripts = os.path.join(self.folder, "Scripts" if WINDOWS else "bin")
        self.python = os.path.join(self.scripts, "python.exe" if WINDOWS else "python")
        self.creating = Lock()

    def interpreter(self, token: str) -> list[str]:
        start = (
            f"import sys; sys.path[0] = {self.scratch!r}; import sandbox_worker.interpreter as i"
        )
        return [self.python, "-c", f"{start}; i.main()", token]

    def variables(self) -> dict[str, str]:
        temp, home = os.path.join(self.scratch, "tmp"), os.path.join(self.scratch, "home")
        with self.creating:
            for folder in (temp, home):
                os.makedirs(folder, exist_ok=True)
            if not os.path.exists(self.python):
                self._create()
        variables = {name: value for name, value in os.environ.items() if name not in DROPPED}
        variables.update(QUIET, TMPDIR=temp, TEMP=temp, TMP=temp, VIRTUAL_ENV=self.folder)
        variables["PATH"] = os.pathsep.join([self.scripts, *os.get_exec_path()])
        variables["HOME"] = variables.get("HOME") or home
        return variables

    def _create(self) -> None:
        version = ".".join(map(str, sys.version_info[:2]))
        library = "Lib" if WINDOWS else f"lib/python{version}{sys.abiflags.replace('d', '')}"
        packages = os.path.join(self.folder, library, "site-packages")
        if WINDOWS:
            subprocess.run([sys.executable, "-Im", "venv", "--without-pip", self.folder])
            self._write(f"{self.scripts}/pip.cmd", '@"%~dp0python.exe" -m pip %*')
        else:  # all that PEP 405 asks for, without the time that `venv` takes
            base = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
            settings = f"home = {os.path.dirname(base)}\ninclude-system-site-packages = false"
            self._write(f"{self.folder}/pyvenv.cfg", settings)
            for name in ("pip", "pip3"):
                script = '#!/bin/sh\nexec "${0%/*}/python" -m pip "$@"'
                self._write(f"{self.scripts}/{name}", script)
            for name in ("python", "python3", f"python{version}"):
                os.symlink(base, f"{self.scripts}/{name}")
        lines = [line for folder in self.packages for line in _path_lines(folder)]
        self._write(f"{packages}/sandbox.pth", "\n".join(lines + self._bundled_pip()))

    def _bundled_pip(self) -> list[str]:
        """For an environment that was made without pip. It comes last, so a real one wins."""
        bundled = os.path.join(os.path.dirname(os.__file__), "ensurepip", "_bundled")
        folders = filter(os.path.isdir, [bundled, "/usr/share/python-wheels"])
        wheels = [entry for folder in folders for entry in os.scandir(folder)]
        if any(os.path.isdir(f"{folder}/pip") for folder in self.packages):
            return []
        return [wheel.path for wheel in wheels if wheel.name.startswith("pip-")][:1]

    def _write(self, path: str, text: str) -> None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(text + "\n")
        os.chmod(path, 0o700)

"""The back ends that run on this machine: `none`, and `confined` by the operating system."""

import json
import os
import platform
import re
import site
import subprocess
import sys
import tempfile
import weakref
from contextlib import suppress
from functools import cache
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

from app.config import Settings
from app.config.secrets import SECRET_NAME
from app.events import Listener
from app.exceptions import ConfigError
from app.sandbox import confine, policy
from app.sandbox.base import Sandbox
from app.sandbox.connection import BOOTSTRAP, Channel
from app.sandbox.worker import files, processes, shells

WORKER = [sys.executable, "-I", "-S", "-c", BOOTSTRAP]
CONFINE = [sys.executable, "-I", str(Path(__file__).with_name("confine.py"))]
REFUSED = re.compile(r"permission denied|operation not permitted|EACCES", re.IGNORECASE)
NO_PROGRAM = re.compile(r"(command|sh: \d+: \S+) not found")


def package_folders() -> list[str]:
    """Where our own packages are. The model's code can import them, and not change them."""
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [folder for folder in user + site.getsitepackages() if os.path.isdir(folder)]


class Process:
    """The worker as a child. It sees its input end when we die, however we die, and cleans up."""

    def __init__(
        self, command: list[str], variables: dict[str, str], scratch: str, workspace: Path
    ) -> None:
        self.options: dict[str, Any] = {
            "scratch": scratch,
            "workspace": str(workspace),
            "packages": package_folders(),
        }
        # A confined worker can empty its folder, but not remove it.
        self.remove_scratch = weakref.finalize(self, files.remove_tree, scratch)
        self.process = subprocess.Popen(
            command,
            cwd=scratch,
            env=variables,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # no terminal: neither our Ctrl-C nor a way to type into it
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self.process.stdin and self.process.stdout and self.process.stderr
        self.input, self.errors = self.process.stdin, self.process.stderr
        self.output: Any = BufferedReader(cast(Any, self.process.stdout))

    def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self.input.write(rest) :]

    def close(self) -> str:
        self.input.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        if self.process.returncode != 0:  # it did not get to clean up
            self.process.kill()
            pid = self.process.pid
            processes.kill_each([each for each, _, session in processes.table() if session == pid])
            self.process.wait()
        self.remove_scratch()
        with self.errors:
            return self.errors.read(100_000).decode(errors="replace")


class Unconfined(Sandbox):
    name = "none"

    def __init__(self, workspace: Path, settings: Settings) -> None:
        super().__init__(workspace, settings.sandbox)
        self.settings = settings
        self.network = settings.sandbox.network_enabled is not False
        if self.name == "none" and not self.network and not confine.can_filter_calls():
            raise ConfigError(
                "network_enabled = false cannot be enforced here without a sandbox. "
                "Use --sandbox docker, or remove the setting."
            )

    def describe(self) -> str:
        try:
            shell = Path(shells.find_shell()).stem
        except FileNotFoundError:
            shell = "missing"
        if shell == "powershell":
            shell = "Windows PowerShell 5.1, which has no && or ||"
        system = platform.system().replace("Darwin", "macOS")
        return (
            f"Code runs on {system}; the shell is {shell}. The working folder is {self.workspace}. "
            f"The network is {'on' if self.network else 'off'}."
        )

    def variables(self) -> dict[str, str]:
        secrets = self.settings.secrets()
        return {
            name: value
            for name, value in os.environ.items()
            if not SECRET_NAME.search(name) and not any(secret in value for secret in secrets)
        }

    def command(self, scratch: str) -> list[str]:
        return WORKER if self.network else [*CONFINE, json.dumps({"network": False}), *WORKER]

    def open(self, notify: Listener) -> Channel:
        self.workspace.mkdir(parents=True, exist_ok=True)
        scratch = os.path.realpath(tempfile.mkdtemp(prefix="openmanus-"))
        return Process(self.command(scratch), self.variables(), scratch, self.workspace)


class Confined(Unconfined):
    name = "confined"

    def describe(self) -> str:
        reach = "".join(f", {path}" for path in self.config.allow)
        return (
            f"{super().describe()} Only the working folder{reach} and $TMPDIR can be "
            "written, and the user's other files cannot be read."
        )

    def advice(self, failure: str) -> str | None:
        if REFUSED.search(failure):
            return (
                "The sandbox may be the cause, and sudo does not help. It can write only the "
                "working folder and $TMPDIR (not /tmp), and cannot read the user's other files or "
                f"use {'Unix sockets' if self.network else 'the network'}. If the task needs "
                "another path, ask the user to run again with --allow PATH."
            )
        if NO_PROGRAM.search(failure):
            return (
                "The sandbox hides most programs in the user's home folder. Install it with pip or "
                "into the working folder, or ask the user to run again with --allow FOLDER."
            )
        return None

    def writable(self) -> list[Path]:
        return [path.expanduser().resolve() for path in (self.workspace, *self.config.allow)]

    def variables(self) -> dict[str, str]:
        return policy.passed_variables(super().variables(), self.writable())

    def command(self, scratch: str) -> list[str]:
        rules = {
            "read": policy.readable(package_folders()),
            "hide": policy.hidden(self.settings),
            "write": [*self.writable(), scratch],
            "network": self.network,
            "memory": self.config.memory_bytes,
            "processes": self.config.process_limit,
        }
        return [*CONFINE, json.dumps(rules, default=str), *WORKER]


@cache
def why_not_confine() -> str | None:
    """None if this system can confine."""
    if sys.platform == "darwin":  # only a trial shows what Seatbelt holds on this release
        rules = {"read": [], "hide": [], "write": [], "network": True}
        with tempfile.TemporaryDirectory() as folder:
            command = [*CONFINE, json.dumps(rules)]
            trial = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        return trial.stderr.strip() or "Seatbelt failed" if trial.returncode else None
    if sys.platform != "linux":
        return "only Linux and macOS can"
    if not confine.can_filter_calls():
        return f"there is no system call filter for {platform.machine()}"
    if confine.landlock_version() < confine.OLDEST_LANDLOCK:
        return "it needs Linux 6.2 or newer with Landlock enabled"
    return None

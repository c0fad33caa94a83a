"""Starts the built-in model's process, and shares it between every agent of this one."""

import asyncio
import atexit
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from app import events
from app.exceptions import ConfigError, MissingExtra, ModelError
from app.home import home_folder

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.gguf)(:[\w./-]+)?")
PACKAGE_PARENT = Path(__file__).resolve().parents[3]


@dataclass(frozen=True)
class LocalModel:
    base_url: str
    api_key: str = field(repr=False)
    model: str
    context_window: int
    native_tools: bool
    small: bool


class Server:
    """Belongs to no event loop, as a program may run one loop after another."""

    def __init__(self, ref: str) -> None:
        self._api_key = secrets.token_urlsafe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._reports: list[dict[str, Any]] = []
        search_path = filter(None, [str(PACKAGE_PARENT), os.environ.get("PYTHONPATH")])
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "app.llm.local.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=PACKAGE_PARENT,
            # Threads that spin while they wait bring a busy machine to a crawl.
            env={
                "GOMP_SPINCOUNT": "10000",
                **os.environ,
                "PYTHONPATH": os.pathsep.join(search_path),
                "HF_HUB_DISABLE_TELEMETRY": "1",
            },
            start_new_session=True,  # Ctrl-C stops a step, not the model
        )
        atexit.register(self.stop)
        assert self.process.stdin
        order = {"ref": ref, "api_key": self._api_key, "cache": str(home_folder() / "models")}
        self.process.stdin.write(json.dumps(order).encode() + b"\n")
        self.process.stdin.flush()
        self._announced = 0
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                with suppress(ValueError):  # llama.cpp may print here too
                    self._reports.append(json.loads(line))
        self._reports.append({"error": f"its process ended with code {self.process.wait()}."})

    async def ready(self) -> LocalModel:
        while True:
            for report in self._reports[self._announced :]:
                self._announced += 1
                _announce(report)
            for report in self._reports[: self._announced]:
                if "ready" in report:
                    return LocalModel(api_key=self._api_key, **report["ready"])
                if "error" in report:
                    raise self._failure(report)
            await asyncio.sleep(0.05)

    def _failure(self, report: dict[str, Any]) -> Exception:
        self.process.kill()
        self.process.wait()
        if report.get("is_config"):
            return ConfigError(report["error"])
        self._log.seek(0)
        log = self._log.read().decode(errors="replace")[-600:]
        return ModelError(f"The built-in model did not start: {report['error']}\n{log}".strip())

    def stop(self) -> None:
        atexit.unregister(self.stop)
        self.process.kill()
        self.process.wait()
        assert self.process.stdin
        self.process.stdin.close()
        self._log.close()


def _announce(report: dict[str, Any]) -> None:
    if "notice" in report:
        events.emit(events.Notice(text=report["notice"]))
    elif "ready" in report:
        events.emit(events.Notice(text=f"Using the built-in model {report['ready']['model']}."))
    elif "done" in report:
        events.emit(events.Downloading(**report))


_servers: dict[str, Server] = {}
_starting = threading.Lock()


async def serve(ref: str = "") -> LocalModel:
    """Serve a GGUF file, a hub id or the default model on loopback, until this process ends."""
    if not all(map(find_spec, ("xllamacpp", "huggingface_hub", "gguf"))):
        raise MissingExtra("The built-in model", "local")
    ref = _located(ref)
    with _starting:
        server = _servers.get(ref)
        if not server or server.process.poll() is not None:
            server = _servers[ref] = Server(ref)
    return await server.ready()


def _located(ref: str) -> str:
    path = Path(ref).expanduser()
    if path.is_file():
        return str(path.absolute())
    if ref and not HUB_ID.fullmatch(ref):
        raise ConfigError(f"{ref} is neither a GGUF file that exists nor a hub id (owner/name).")
    return ref

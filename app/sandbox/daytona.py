"""The worker as a process in a Daytona sandbox: requests go to its input, replies come as logs."""

import os
from base64 import b64decode
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from app.config import Settings
from app.events import Listener
from app.exceptions import ConfigError, MissingExtra
from app.sandbox.connection import Channel, stream_of
from app.sandbox.container import DEFAULT_MEMORY, START, Container

if TYPE_CHECKING:
    from daytona.v2 import ProcessHandle, Sandbox

LEASE_SECONDS = 300
"""Daytona deletes the sandbox this long after we last renewed it, so a crash leaves none."""
CLOUD_HOSTS = ("app.daytona.io", "api.daytona.com")
MAX_SENT = 256_000


class Daytona(Container):
    name = "daytona"

    def __init__(self, workspace: Path, settings: Settings) -> None:
        config = settings.sandbox
        if "work_dir" not in config.model_fields_set:  # the image's user may not be root
            config = config.model_copy(update={"work_dir": "/tmp/workspace"})
        super().__init__(workspace, config)
        self.account = settings.daytona
        self.key = self.account.daytona_api_key or os.environ.get("DAYTONA_API_KEY")
        if not find_spec("daytona"):
            raise MissingExtra("The Daytona sandbox", "daytona")
        if not self.key:
            raise ConfigError("Set daytona_api_key under [daytona], or DAYTONA_API_KEY.")
        if config.allow:
            raise ConfigError("A Daytona sandbox cannot reach this machine's other folders.")
        wanted = urlsplit(self.account.daytona_server_url or "").netloc
        chosen = urlsplit(os.environ.get("DAYTONA_V2_API_URL", "")).netloc
        if wanted and wanted not in ([chosen] if chosen else CLOUD_HOSTS):
            raise ConfigError(
                f"The key is meant for {wanted}, but Daytona's SDK takes its address only from "
                "DAYTONA_V2_API_URL. Set that to the same server as daytona_server_url."
            )

    def open(self, notify: Listener) -> Channel:
        import daytona
        from daytona.v2 import Resources, SandboxEventsConfig

        account = daytona.DaytonaConfig(
            api_key=self.key, otel_enabled=False, events=SandboxEventsConfig(enabled=False)
        )
        with ExitStack() as undo:
            client = undo.enter_context(daytona.Daytona(account))
            sandbox = client.v2.create(
                self.account.sandbox_image_name,
                region=self.account.daytona_target,
                labels={"openmanus": "sandbox"},
                resources=Resources(
                    cpu_max=max(round(self.config.cpu_limit * 2), 1) / 2,
                    memory_max_mib=(self.config.memory_bytes or DEFAULT_MEMORY) // 2**20,
                ),
                network_policy={"block_all": not self.network},
                lifecycle_policy={"timeout_seconds": LEASE_SECONDS, "on_timeout": "delete"},
            )
            undo.callback(sandbox.delete)
            if sandbox.state != "started":
                sandbox.wait()
            process = sandbox.process.start(argv=START, env=self.variables, stdin="open")
            released = Event()
            undo.callback(released.set)
            Thread(target=_renew, args=(sandbox, released), daemon=True).start()
            return RemoteProcess(process, self.options, undo.pop_all())


def _renew(sandbox: "Sandbox", released: Event) -> None:
    from daytona.v2 import DaytonaError

    while not released.wait(LEASE_SECONDS / 5):
        with suppress(DaytonaError):
            sandbox.update_lifecycle_policy(timeout_seconds=LEASE_SECONDS, on_timeout="delete")


class RemoteProcess:
    def __init__(self, process: "ProcessHandle", options: dict[str, Any], undo: ExitStack) -> None:
        self.process, self.options, self.undo = process, options, undo
        self.errors = b""
        self.output = stream_of(self._output())

    def _output(self) -> Iterator[bytes]:
        from daytona.v2 import ConnectionError

        cursor, failures = None, 0
        while failures < 3:  # a stream that was cut is taken up where it stopped
            with suppress(ConnectionError):
                for event in self.process.stream_logs(cursor=cursor, encoding="base64"):
                    cursor, failures = event.cursor, 0
                    if event.type != "log":  # the process ended, or part of its output was lost
                        return
                    if event.frame.channel == "stdout":
                        yield b64decode(event.frame.data)
                    else:
                        self.errors = (self.errors + b64decode(event.frame.data))[-2000:]
            failures += 1

    def send(self, data: bytes) -> None:
        for start in range(0, len(data), MAX_SENT):
            self.process.write_stdin(data[start : start + MAX_SENT])

    def close(self) -> str:
        self.undo.close()
        return self.errors.decode(errors="replace")

"""The worker as a container's first process.

When we die, the engine closes its input, the worker exits and the engine removes the container.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.config import SandboxSettings
from app.events import Downloading, Listener, Notice
from app.exceptions import ConfigError
from app.sandbox.connection import Channel, stream_of
from app.sandbox.container import DEFAULT_MEMORY, START, Container
from app.sandbox.core.exceptions import SandboxUnavailable
from app.sandbox.engine import OWN_IMAGE, engine_address, is_local

if TYPE_CHECKING:
    from docker import APIClient

LABEL = "openmanus.sandbox"
PLAIN_IMAGE = "python:3.12-slim"
STALE_SECONDS = 600
STDOUT = 1


def ensure_image(api: "APIClient", image: str, notify: Listener) -> None:
    from docker.errors import APIError, ImageNotFound

    with suppress(ImageNotFound):
        api.inspect_image(image)  # type: ignore[no-untyped-call]
        return
    notify(Notice(text=f"Pulling the image {image}."))
    layers: dict[str, tuple[int, int]] = {}
    shown = 0
    try:
        for news in api.pull(image, stream=True, decode=True):
            if "error" in news:
                raise APIError(news["error"], explanation=news["error"])
            if news.get("status") == "Downloading" and news["progressDetail"].get("total"):
                layers[news["id"]] = (
                    news["progressDetail"]["current"],
                    news["progressDetail"]["total"],
                )
            done, total = (sum(layer[part] for layer in layers.values()) for part in (0, 1))
            if total and shown < (percent := 100 * done // total) < 100:
                shown = percent
                notify(Downloading(name=image, done=done, total=total))
    except APIError as error:
        raise SandboxUnavailable(
            f"The image {image} cannot be pulled: {error.explanation}"
        ) from None
    if total := sum(size for _, size in layers.values()):
        notify(Downloading(name=image, done=total, total=total))


def remove_stillborn(api: "APIClient") -> None:
    """A run that was killed between creating its container and starting it left one behind."""
    for container in api.containers(all=True, filters={"label": LABEL, "status": "created"}):
        if time.time() - container["Created"] > STALE_SECONDS:
            with suppress(OSError):
                api.remove_container(container["Id"], force=True, v=True)


class Docker(Container):
    name = "docker"

    def __init__(
        self, workspace: Path, config: SandboxSettings, mounts: dict[str, str] | None = None
    ) -> None:
        super().__init__(workspace, config)
        self.copies = not is_local(engine_address())
        self.container_id: str | None = None
        allowed = [path.expanduser().resolve() for path in config.allow]
        self.mounts = {"/" + "/".join(path.parts[1:]): str(path) for path in allowed}
        """A path in the container, and the host's path that is seen there."""
        self.mounts |= {inside: os.path.abspath(host) for host, inside in (mounts or {}).items()}
        if not self.copies:
            self.mounts.setdefault(config.work_dir, str(workspace))
        elif self.mounts:
            raise ConfigError("A remote Docker engine cannot reach this machine's other folders.")

    def open(self, notify: Listener) -> Channel:
        import docker

        self.workspace.mkdir(parents=True, exist_ok=True)
        with ExitStack() as undo:
            api = undo.enter_context(docker.from_env().api)
            image = self.config.image or (OWN_IMAGE if api.images(OWN_IMAGE) else PLAIN_IMAGE)
            try:
                ensure_image(api, image, notify)
                remove_stillborn(api)
                self.container_id = self._create(api, image)
                undo.callback(_remove, api, self.container_id)
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                attached = api.attach_socket(self.container_id, streams)
                api.start(self.container_id)
            except docker.errors.APIError as error:
                raise SandboxUnavailable(str(error.explanation)) from None
            return Attachment(attached, self.options, undo.pop_all())

    def _create(self, api: "APIClient", image: str) -> str:
        from docker.types import LogConfig, Mount

        memory = self.config.memory_bytes or DEFAULT_MEMORY
        limits = api.create_host_config(
            auto_remove=True,
            mounts=[Mount(inside, host, type="bind") for inside, host in self.mounts.items()],
            network_mode=None if self.network else "none",
            mem_limit=memory,
            memswap_limit=memory,
            shm_size=memory // 2,
            cpu_period=100_000,
            cpu_quota=int(self.config.cpu_limit * 100_000),
            pids_limit=self.config.process_limit,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            log_config=LogConfig(type="none"),
        )
        created = api.create_container(
            image,
            entrypoint=START,
            user=self._user(api),
            environment=self.variables,
            labels={LABEL: str(os.getpid())},
            stdin_open=True,  # with `detach` off, the input closes when we do
            healthcheck={"test": ["NONE"]},
            use_config_proxy=self.network,
            host_config=limits,
        )
        return str(created["Id"])

    def _user(self, api: "APIClient") -> str:
        """Whoever makes files that belong to the user on the host."""
        if self.copies or sys.platform == "win32":
            return "0:0"
        if os.getuid() == 0:
            owner = os.stat(self.mounts[self.config.work_dir])
            return f"{owner.st_uid}:{owner.st_gid}"
        rootless = "name=rootless" in api.info().get("SecurityOptions", [])
        return "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"


def _remove(api: "APIClient", container: str) -> None:
    try:
        api.remove_container(container, force=True, v=True)
    except OSError:  # it is gone, or the engine is removing it already
        with suppress(OSError):
            api.wait(container, timeout=30, condition="removed")


class Attachment:
    def __init__(self, attached: Any, options: dict[str, Any], undo: ExitStack) -> None:
        self.options, self.undo, self.attached = options, undo, attached
        self.socket = getattr(attached, "_sock", attached)  # the SDK's wrapper can only read
        self.socket.settimeout(None)
        self.errors = b""
        self.output = stream_of(self._output())

    def _output(self) -> Iterator[bytes]:
        from docker.utils.socket import frames_iter

        try:
            for stream, data in frames_iter(self.attached, tty=False):  # type: ignore[no-untyped-call]
                if stream == STDOUT:
                    yield data
                else:
                    self.errors = (self.errors + data)[-2000:]
        finally:
            self.attached._response.close()

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def close(self) -> str:
        self.undo.close()
        return self.errors.decode(errors="replace")

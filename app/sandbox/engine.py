"""Finds the Docker engine. `auto` asks at every start, so a local one is asked without the SDK."""

import json
import os
import socket
import sys
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Literal

OWN_IMAGE = "openmanus-sandbox"
PATIENCE_SECONDS = 5


def engine_address() -> str:
    """By the docker command's rules: DOCKER_HOST, the current context, or the usual socket."""
    if address := os.environ.get("DOCKER_HOST"):
        return address
    folder = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    with suppress(OSError, ValueError, KeyError):
        name = os.environ.get("DOCKER_CONTEXT")
        name = name or json.loads((folder / "config.json").read_bytes())["currentContext"]
        context = folder / "contexts/meta" / sha256(name.encode()).hexdigest() / "meta.json"
        return str(json.loads(context.read_bytes())["Endpoints"]["docker"]["Host"])
    windows = sys.platform == "win32"
    return "npipe:////./pipe/docker_engine" if windows else "unix:///var/run/docker.sock"


def is_local(address: str) -> bool:
    return address.startswith(("unix://", "npipe://"))


def engine_state() -> Literal["absent", "running", "has our image"]:
    address = engine_address()
    if not address.startswith("unix://"):
        import docker

        unreachable = suppress(docker.errors.DockerException, OSError)
        with unreachable, docker.from_env(timeout=PATIENCE_SECONDS).api as api:
            return "has our image" if api.images(OWN_IMAGE) else "running"
        return "absent"
    path = address.removeprefix("unix://")
    if not os.path.exists(path):
        return "absent"
    with suppress(OSError), socket.socket(socket.AF_UNIX) as engine:
        engine.settimeout(PATIENCE_SECONDS)
        engine.connect(path)
        engine.sendall(f"GET /images/{OWN_IMAGE}/json HTTP/1.0\r\n\r\n".encode())
        status = engine.recv(12)[-3:]
        if status in (b"200", b"404"):
            return "has our image" if status == b"200" else "running"
    return "absent"

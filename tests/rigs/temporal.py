"""A real Temporal development server on loopback, and `openmanus worker` as a child process."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager

from filelock import FileLock

from tests.rigs.command import COMMAND
from tests.rigs.docker_engine import CACHE


class NoTemporal(Exception):
    pass


def program():
    if found := shutil.which("temporal"):
        return found
    folder = CACHE / "temporal"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "bin/temporal").exists():
            if not shutil.which("micromamba"):
                raise NoTemporal("put the Temporal CLI, or micromamba, on PATH")
            shutil.rmtree(folder, ignore_errors=True)
            command = ["micromamba", "create", "-y", "-p", folder, "-c", "conda-forge"]
            made = subprocess.run([*command, "temporalio-cli"], capture_output=True, text=True)
            if made.returncode:
                raise NoTemporal(f"micromamba cannot install temporalio-cli: {made.stderr[-300:]}")
    return folder / "bin/temporal"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def temporal(port=None):
    """Yields its address. It keeps everything in memory."""
    port = port or free_port()
    command = [program(), "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}"]
    quiet = os.environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=quiet, text=True, **pipes) as server:
        try:
            assert any(f":{port}" in line for line in server.stdout), "Temporal did not start"
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


@contextmanager
def worker(errors=None):
    command = [*COMMAND, "worker"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process:
        try:
            assert process.stdout.readline().startswith("Working for")
            yield process
        finally:
            process.send_signal(signal.SIGCONT)
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()

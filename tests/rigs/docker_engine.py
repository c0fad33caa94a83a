"""A real Docker engine of the tests' own, shared by all of pytest's workers.

`python docker_engine.py FOLDER` keeps it: it ends the engine when its last user has gone, even if
that user was killed. No image is pulled. One is built from Debian's packages, and cached.
"""

import os
import shutil
import socket
import socketserver
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

import docker
import pytest
from filelock import FileLock

IMAGE = "sandbox-test:latest"
CACHE = Path.home() / ".cache" / "openmanus-tests"
# On a new machine, the first test to need the engine also waits for the image to be built.
MARKS = [pytest.mark.slow, pytest.mark.timeout(600)]
LEAVE_THE_NETWORK_ALONE = [
    *("--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false"),
    "--bridge=none",
]


class NoEngine(Exception):
    pass


def root_filesystem():
    archive = CACHE / "bookworm-python.tar"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{archive}.lock"):
        if archive.exists():
            return archive
        listing = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Release: bookworm"]
        mirror = subprocess.run(listing, capture_output=True, text=True).stdout.split()[:1]
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            options = ["--variant=minbase", "--include=python3,procps"]
            command = ["debootstrap", *options, "bookworm", f"{folder}/root", *mirror]
            if (built := subprocess.run(command, capture_output=True, text=True)).returncode:
                raise NoEngine(f"debootstrap failed: {built.stdout[-300:]}")
            unused = [f"--exclude=./{name}" for name in ("var/cache/apt", "usr/share/locale")]
            subprocess.run(
                ["tar", "-C", "root", *unused, "-cf", "tar", "."], cwd=folder, check=True
            )
            os.replace(f"{folder}/tar", archive)
    return archive


@contextmanager
def engine(name):
    """Yields the engine's address. Callers that pass the same `name` share one engine."""
    if sys.platform != "linux" or os.getuid():
        raise NoEngine("only root on Linux can start a Docker engine")
    if missing := [tool for tool in ("dockerd", "debootstrap") if not shutil.which(tool)]:
        raise NoEngine(f"install docker.io and debootstrap: {missing[0]} is missing")
    import fcntl

    archive = root_filesystem()
    folder = Path(tempfile.gettempdir()) / f"engine-{name[:12]}"
    address = f"unix://{folder}/docker.sock"
    with open(f"{folder}.users", "w") as users:
        with FileLock(f"{folder}.lock"):
            fcntl.flock(users, fcntl.LOCK_SH)
            if not folder.exists():
                _start(folder, address, archive)
        yield address


def _start(folder, address, archive):
    folder.mkdir()
    with open(folder / "log", "w") as log:
        command = [sys.executable, __file__, folder]
        subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
    for _ in range(600):
        with suppress(docker.errors.DockerException):
            client = docker.APIClient(address, timeout=300)
            break
        if (folder / "ended").exists():
            raise NoEngine(f"dockerd did not start: {(folder / 'log').read_text()[-300:]}")
        time.sleep(0.1)
    else:
        raise NoEngine("dockerd did not answer within a minute")
    with client:
        client.import_image_from_file(str(archive), *IMAGE.split(":"))


class Relay(socketserver.ThreadingTCPServer):
    """The engine on a loopback port, as a remote one is reached."""

    daemon_threads = True

    def __init__(self, path):
        super().__init__(("127.0.0.1", 0), None)
        self.path, self.address = path, f"tcp://127.0.0.1:{self.server_address[1]}"
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, request, client_address):
        def pump(source, target):
            with suppress(OSError):
                while data := source.recv(65536):
                    target.sendall(data)
                target.shutdown(socket.SHUT_WR)

        with socket.socket(socket.AF_UNIX) as engine:
            engine.connect(self.path)
            Thread(target=pump, args=(request, engine), daemon=True).start()
            pump(engine, request)

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()


def keep(folder):
    import fcntl

    (folder / "daemon.json").write_text("{}")
    places = {
        "data-root": "data",
        "exec-root": "exec",
        "pidfile": "pid",
        "config-file": "daemon.json",
    }
    options = [f"--{option}={folder / name}" for option, name in places.items()]
    command = ["dockerd", *options, f"--host=unix://{folder}/docker.sock", *LEAVE_THE_NETWORK_ALONE]
    daemon = subprocess.Popen(command)
    with open(f"{folder}.users") as users:
        while True:
            time.sleep(0.3)
            if daemon.poll() is not None:
                (folder / "ended").touch()
            with suppress(BlockingIOError):
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
        daemon.terminate()
        daemon.wait()
        subprocess.run(["umount", f"{folder}/exec/netns/default"])
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    keep(Path(sys.argv[1]))

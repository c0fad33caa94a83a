"""Starts programs so that everything they start can be found again, and ended.

On Linux each program adopts its own orphans, so that a daemon stays in its tree. When the program
dies they pass to the worker, which ends every child that it did not start itself.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from threading import Lock, Thread

PR_SET_CHILD_SUBREAPER = 36
LINUX = sys.platform == "linux"

_programs: set[subprocess.Popen[bytes]] = set()
_changing = Lock()

_libc = None
if LINUX:
    with suppress(ImportError):  # minimal images lack ctypes, and there the container cleans up
        import ctypes

        _libc = ctypes.CDLL(None)


def adopt_orphans() -> None:
    if _libc:
        _libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def return_free_memory() -> None:
    """Compiling the worker's sources leaves some behind, in every sandbox of a server."""
    if hasattr(_libc, "malloc_trim"):  # only glibc has it
        _libc.malloc_trim(0)  # type: ignore[union-attr]


def _prepare_child() -> None:
    os.setpgid(0, 0)
    adopt_orphans()


def start(command: list[str], folder: str, variables: dict[str, str]) -> subprocess.Popen[bytes]:
    with _changing:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            preexec_fn=None if sys.platform == "win32" else _prepare_child,
        )
        _programs.add(process)
    return process


def in_thread(function: Callable[..., None], *arguments: object) -> Thread:
    """If the model's programs have used up the process limit, they are ended to make room."""
    thread = Thread(target=function, args=arguments, daemon=True)
    try:
        thread.start()
    except RuntimeError:
        for process in list(_programs):
            kill(process)
        thread.start()
    return thread


def table() -> Iterator[tuple[int, int, int]]:
    """Each process with its parent and its session. Empty outside Linux."""
    for name in filter(str.isdigit, os.listdir("/proc") if LINUX else []):
        with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            _, parent, _, session = file.read().rpartition(b")")[2].split()[:4]
            yield int(name), int(parent), int(session)


def kill_each(pids: list[int]) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def kill_descendants(root: int) -> None:
    children: dict[int, list[int]] = {}
    for pid, parent, _ in table():
        children.setdefault(parent, []).append(pid)
    family = [root]
    for pid in family:
        family += children.pop(pid, [])
    kill_each(family[1:])


def kill(process: subprocess.Popen[bytes]) -> None:
    """End a program, or what it has left behind."""
    with _changing:
        if process in _programs:
            _kill(process)


def kill_all() -> None:
    _changing.acquire()  # never released: nothing may start from here on
    for process in list(_programs):
        _kill(process)


def _kill(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
    process.wait()
    _programs.remove(process)
    ours = {program.pid for program in _programs}
    while True:
        strays = [pid for pid, parent, _ in table() if parent == os.getpid() and pid not in ours]
        if not strays:
            return
        kill_each(strays)
        for pid in strays:
            with suppress(OSError):
                os.waitpid(pid, 0)


def memory_kills() -> int:
    """How many processes the kernel has ended for this container's memory limit."""
    for path in ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"):
        with suppress(OSError, KeyError), open(path) as file:
            return int(dict(line.split() for line in file)["oom_kill"])
    return 0

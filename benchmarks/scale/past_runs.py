"""What is done with a recorded run, through each interface that offers it. MCP offers none."""

import asyncio
import shutil
import time
from contextlib import nullcontext

from app import runs
from app.config import Options, load_settings
from benchmarks.scale.features import END, Script, editor
from benchmarks.scale.interfaces import command, http, library, new_user, playing
from tests.rigs.command import openmanus
from tests.rigs.web_server import WebServer

USUAL_SIZE = 50
"""Steps that each write a file. For `list`, ten times as many runs."""


def settings():
    """Not the default ones, which are loaded once for a process."""
    return load_settings(Options())


def go_on(run_id):
    runner = runs.resume(run_id, settings=settings())
    assert asyncio.run(runner.run("More")) == END


def cli(*words):
    ran = openmanus(*words)
    assert ran.returncode == 0, ran.stderr


def post_and_wait(web, path):
    assert web.finished(web.post(path, prompt="More"))["status"] == "success"


ACTIONS = {
    "list": {
        library: lambda run_id, web: runs.list_runs(),
        command: lambda run_id, web: cli("runs"),
        http: lambda run_id, web: web.http.get("/tasks").raise_for_status(),
    },
    "show": {
        library: lambda run_id, web: runs.read_run(run_id),
        command: lambda run_id, web: cli("runs", "show", run_id),
        http: lambda run_id, web: list(web.events(run_id)),
    },
    "resume": {
        library: lambda run_id, web: go_on(run_id),
        command: lambda run_id, web: cli("resume", run_id, "-p", "More"),
        http: lambda run_id, web: post_and_wait(web, f"/tasks/{run_id}/messages"),
    },
    "fork": {
        library: lambda run_id, web: go_on(runs.fork(run_id, settings=settings()).run_id),
        command: lambda run_id, web: cli("fork", run_id, "-p", "More"),
        http: lambda run_id, web: post_and_wait(web, f"/tasks/{run_id}/fork"),
    },
    "undo": {
        library: lambda run_id, web: runs.undo(run_id),
        command: lambda run_id, web: cli("undo", run_id),
    },
    "replay": {
        library: lambda run_id, web: runs.replay(run_id, settings()),
        command: lambda run_id, web: cli("replay", run_id),
    },
    "export": {
        library: lambda run_id, web: list(runs.export(run_id, settings())),
        command: lambda run_id, web: cli("export", run_id),
    },
}


def multiply(folder, times):
    for number in range(times - 1):
        copy = folder.with_name(f"{folder.name[:-8]}{number:08x}")
        shutil.copytree(folder, copy)
        for path in (copy / "journal.jsonl", copy / "summary.json"):
            path.write_text(path.read_text().replace(folder.name, copy.name))


def seconds(name, size, interface):
    """None where the interface does not offer it."""
    if not (action := ACTIONS[name].get(interface)):
        return None
    steps = 1 if name == "list" else size
    script = Script(
        [editor("create", f"{n}.txt", file_text=f"{n}\n" * 100) for n in range(steps)], []
    )
    with new_user() as site, playing(script, site):
        library("manus")
        (run,) = runs.list_runs()
        if name == "list":
            multiply(settings().home / "runs" / run.run_id, 10 * size)
        with WebServer() if interface is http else nullcontext() as web:
            began = time.perf_counter()
            action(run.run_id, web)
            return time.perf_counter() - began

"""Manus against smolagents' CodeAgent on one built-in model: `python -m benchmarks.small_model`.

The peer runs a real model's code, so it runs in our sandbox, and the whole comparison in a network
namespace that has only loopback. That needs Linux.
"""

import argparse
import asyncio
import fcntl
import json
import os
import shlex
import socket
import struct
import sys
from pathlib import Path

from app.config import Options, SandboxSettings, Settings, load_settings
from app.llm.guidance import MAX_REPLY_TOKENS
from app.llm.local import LocalModel, serve
from app.runtime import Runtime
from app.tool.bash import Bash
from benchmarks.environments import python_with
from benchmarks.targets import judge
from benchmarks.tasks.catalog import KEPT_ASIDE, OPEN
from benchmarks.tasks.checks import Task
from benchmarks.tasks.runner import MAX_STEPS, Attempt, Solver, manus, score

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
RECOMMENDED_SAMPLING = {"temperature": 0.2, "top_p": 0.9}
PEER = Path(__file__).parent / "tasks" / "smolagents_peer.py"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def smolagents(python: Path, model: LocalModel, seconds: float) -> Solver:
    settings = Settings(sandbox=SandboxSettings(backend="confined", allow=[python.parents[1]]))
    server = {"model_id": model.model, "api_base": model.base_url, "api_key": model.api_key}

    async def solve(task: Task, workspace: Path) -> Attempt:
        files = f"\nFiles in the working folder: {', '.join(task.files)}" if task.files else ""
        order = {
            "task": task.prompt + files,
            "model": server | RECOMMENDED_SAMPLING | {"max_tokens": MAX_REPLY_TOKENS, "seed": 1},
            "max_steps": MAX_STEPS,
            "seconds": seconds,
        }
        command = shlex.join([str(python), "-I", "-c", PEER.read_text(), json.dumps(order)])
        async with Runtime(settings, workspace=workspace) as runtime:
            with runtime.active():
                result = await Bash().execute(command, timeout=seconds + 1200)
        if result.error:
            raise SystemExit(f"The peer did not run:\n{result}")
        return Attempt(**json.loads(result.output.splitlines()[-1]))

    return solve


async def compare(python: Path, tasks: list[Task], seconds: float) -> None:
    model = await serve(MODEL)
    settings = load_settings(Options(model=f"local:{MODEL}", sandbox="confined"))
    settings.limits.max_seconds = seconds
    print("Manus")
    ours = await score(tasks, manus(settings))
    print("smolagents")
    theirs = await score(tasks, smolagents(python, model, seconds))
    needed = min(max(2 * theirs.solved, 1), len(tasks))
    judge(f"tasks solved, to smolagents' {theirs.solved}", ours.solved, at_least=needed, unit="")
    judge("tokens, over smolagents", ours.tokens / theirs.tokens, at_most=0.25)
    judge("time, over smolagents", ours.seconds / theirs.seconds, at_most=0.25)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["open", "kept-aside"], default="kept-aside")
    parser.add_argument("--count", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=150, help="the limit for one task")
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    python = python_with("smolagents-tasks", "smolagents[openai]==1.26.0", "pandas")
    if not arguments.unshared:
        asyncio.run(serve(MODEL))  # downloads it while there is a network
        unshare = ["unshare", "--map-root-user", "--net", sys.executable, *sys.orig_argv[1:]]
        os.execvp(unshare[0], [*unshare, "--unshared"])
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    tasks = (OPEN if arguments.half == "open" else KEPT_ASIDE)[: arguments.count]
    asyncio.run(compare(python, tasks, arguments.seconds))


if __name__ == "__main__":
    main()

"""Eight independent steps against one, and the memory of 100 delegated items.

The real command runs against a scripted model on loopback that takes 1 s a reply. Each item
starts an interpreter and writes a file. From the checkout: python -m benchmarks.flows
"""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

from tests.rigs.command import COMMAND
from tests.rigs.flows import role_of
from tests.rigs.model_server import ModelServer, Request, call

REPEATS, ITEMS = 3, 100
Script = Callable[[Request], object]


def write_then_end(request: Request, name: str) -> object:
    if request.turns:
        return call("terminate", status="success", answer="Written.")
    return call("python_execute", code=f"open({name!r}, 'w').write('done')")


def flow_script(count: int, works: bool) -> Script:
    names = [f"{number}.out" for number in range(count)]
    steps = [{"text": name, "depends_on": [], "files": [name] * works} for name in names]

    def reply(request: Request) -> object:
        role = role_of([request.text])
        if role in names:
            return write_then_end(request, role) if works else call("terminate", status="success")
        return call("planning", command="create", steps=steps) if role == "plan" else "Done."

    return reply


def delegate_script(request: Request) -> object:
    if item := re.search(r"this item only:\n(\d+)", request.text):
        return write_then_end(request, f"{item[1]}.out")
    return "Done." if request.turns else call("delegate", task="Write.", items=[*range(ITEMS)])


def memory_of(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                total += each.memory_info().rss
    return total


def measure(words: list[str], script: Script, files: int, watch: bool = False) -> tuple[float, int]:
    """Seconds, and with `watch` the peak RSS of all processes together.

    The clock starts at the first request, since start-up would flatter the ratio.
    """
    asked: list[float] = []

    def reply(request: Request) -> object:
        asked.append(time.time())
        time.sleep(1)
        return script(request)

    with tempfile.TemporaryDirectory() as name, ModelServer(reply, strict=False) as model:
        folder, peak = Path(name), 0
        (folder / "config.toml").write_text(model.config())
        flags = ["--config", folder / "config.toml", "--workspace", folder / "work", "--json"]
        with (folder / "events").open("w") as output:
            process = psutil.Popen(
                [*COMMAND, *words, *flags, "-p", "Go."],
                env=os.environ | {"OPENMANUS_HOME": str(folder / "home")},
                stdin=subprocess.DEVNULL,
                stdout=output,
            )
        while watch and process.poll() is None:
            peak = max(peak, memory_of(process))
            time.sleep(0.05)
        process.wait()
        last = json.loads((folder / "events").read_text().splitlines()[-1])
        assert last["status"] == "success", last["answer"]
        assert len(list((folder / "work").glob("*.out"))) == files
        return last["time"] - asked[0], peak


def main() -> None:
    for works, label in [(False, "that only answer"), (True, "that run Python")]:
        one, eight = (
            median(measure(["flow"], flow_script(n, works), n * works)[0] for _ in range(REPEATS))
            for n in (1, 8)
        )
        print(f"steps {label}: one {one:.2f} s, eight {eight:.2f} s: {eight / one:.2f}x (bar 1.3x)")
    seconds, peak = measure([], delegate_script, ITEMS, watch=True)
    print(f"{ITEMS} delegated items: {seconds:.1f} s, peak {peak / 1e6:.0f} MB (bar 1000 MB)")


if __name__ == "__main__":
    main()

"""Listing, snapshots, resume time, and seeded kills.

python -m benchmarks.runs [listing] [snapshots] [resume] [kills] [--kills N]
"""

import argparse
import asyncio
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from app.agent import Manus
from app.config import Settings
from app.llm.scripted import ScriptedLLM, call
from app.runtime import Runtime
from tests.rigs.command import COMMAND
from tests.rigs.kills import kill_and_resume
from tests.rigs.model_server import ModelServer

REPEATS = 7


def timed(*words: str) -> tuple[float, float]:
    """The command's wall and CPU time, in seconds."""
    cpu, began = sum(os.times()[2:4]), time.perf_counter()
    subprocess.run([*COMMAND, *words], check=True, capture_output=True, stdin=subprocess.DEVNULL)
    return time.perf_counter() - began, sum(os.times()[2:4]) - cpu


def show(what: str, samples: list[tuple[float, float]]) -> tuple[float, float]:
    wall, cpu = map(statistics.median, zip(*samples, strict=True))
    print(f"{what}: {wall * 1000:.2f} ms ({cpu * 1000:.2f} ms of CPU)", flush=True)
    return wall, cpu


def record(folder: Path, steps: int) -> Path:
    """A run of that many shell calls, which stopped at its limit."""
    script = [call("bash", command=f"seq {number} {number + 100}") for number in range(steps)]
    agent = Manus(llm=ScriptedLLM(script), settings=Settings(), workspace=folder / "work")
    agent.max_steps = steps
    asyncio.run(agent.run("Count, a hundred numbers at a time, and say what you saw."))
    assert agent.result.status == "limit", agent.result.answer
    return agent.runtime.journal.path.parent


def listing(folder: Path) -> None:
    original = record(folder, 5)
    for number in range(9_999):
        copy = original.with_name(f"{original.name[:-8]}{number:08x}")
        copy.mkdir()
        for name in ("journal.jsonl", "summary.json"):
            (copy / name).write_text(
                (original / name).read_text().replace(original.name, copy.name)
            )
    for flags in ([], ["--all"]):
        samples = [timed("runs", *flags) for _ in range(REPEATS)]
        show(f"{' '.join(['runs', *flags])}, with 10,000 runs (goal: under 500 ms)", samples)


def snapshots(folder: Path) -> None:
    async def measure(work: Path, label: str) -> None:
        async def lap(job: Callable[[], Awaitable[object]]) -> tuple[float, float]:
            began, cpu = time.perf_counter(), time.process_time()
            await job()
            return time.perf_counter() - began, time.process_time() - cpu

        async with Runtime(Settings(), workspace=work) as runtime:
            request = runtime.request("Go", "none", ScriptedLLM([]))
            show(f"first snapshot, {label}", [await lap(request.__aenter__)])
            await runtime.begin_step()
            show(
                "  a step that changed nothing", [await lap(runtime.begin_step) for _ in range(21)]
            )
            samples = []
            for number in range(REPEATS):
                (work / "new.txt").write_text(str(number))
                samples.append(await lap(runtime.begin_step))
            show("  a step that wrote a file", samples)
            await request.__aexit__(None, None, None)

    for files, goal in [
        (20, "goal: under 1 ms a step"),
        (10_000, "goal: under 50 ms"),
        (300_000, ""),
    ]:
        work = folder / f"work-{files}"
        for number in range(files):
            path = work / f"package{number // 1000}/module{number // 20}/file{number}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"number = {number}\n" * 100)
        time.sleep(0.1)
        asyncio.run(measure(work, f"{files:,} files ({goal or 'most are left out'})"))


def resume(folder: Path) -> None:
    original = record(folder, 1000)
    shutil.copytree(original, folder / "kept")
    starts, resumes = [], []
    with ModelServer(lambda request: "Done.", strict=False) as server:
        Path(os.environ["OPENMANUS_CONFIG"]).write_text(server.config(context_window=10_000_000))
        for _ in range(REPEATS):
            starts.append(timed("-p", "Say done.", "--workspace", str(folder / "work")))
            resumes.append(timed("resume", original.name))
            shutil.copytree(folder / "kept", original, dirs_exist_ok=True)
        assert len(server.requests) == 2 * REPEATS
    start = show("a new run, to its exit after one reply", starts)
    again = show("resuming 1,000 steps, to the same point", resumes)
    print(f"ratio: {again[0] / start[0]:.2f} ({again[1] / start[1]:.2f} by CPU; goal: under 2)")


def kills(folder: Path, trials: int) -> int:
    def trial(seed: int) -> tuple[int, list[str]]:
        kind = ["run", "flow", "run", "flow", "delegate"][seed % 5]
        hits, faults = kill_and_resume(folder / str(seed), kind, seed)
        for fault in faults:
            print(f"{kind}, seed {seed}: {fault}", flush=True)
        return hits, faults

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(trial, range(trials)))
    faulty = sum(bool(faults) for _, faults in results)
    print(
        f"{trials} runs and flows, {sum(hits for hits, _ in results)} kills, {faulty} with a fault"
    )
    return faulty


def main() -> int:
    parts = {"listing": listing, "snapshots": snapshots, "resume": resume}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*parts, "kills"])
    parser.add_argument("--kills", type=int, default=200)
    arguments, faulty = parser.parse_args(), 0
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary).resolve()
            (config := folder / "config.toml").touch()
            os.environ.update(OPENMANUS_HOME=str(folder / "home"), OPENMANUS_CONFIG=str(config))
            if name == "kills":
                faulty = kills(folder, arguments.kills)
            else:
                parts[name](folder)
    return int(bool(faulty))


if __name__ == "__main__":
    sys.exit(main())

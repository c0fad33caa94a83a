"""What the sandbox costs: choosing it, the first call, a warm call, and memory.

    python -m benchmarks.sandbox [--docker-image IMAGE]

With an image (and an engine), Docker is measured too, against `docker run`.
"""

import argparse
import asyncio
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import psutil

from app.config import SandboxSettings, Settings
from app.config.sandbox import Backend
from app.runtime import Runtime
from app.sandbox.choice import choose_sandbox
from app.tool.bash import Bash
from app.tool.python_execute import PythonExecute

MB = 2**20


async def median_ms(work: Callable[[], Awaitable[object]], times: int) -> float:
    durations = []
    for _ in range(times):
        start = time.perf_counter()
        await work()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations) * 1000


async def python(code: str = "6 * 7", expected: str = "42") -> None:
    result = await PythonExecute().execute(code)
    assert expected in result.output and not result.error, result


async def shell() -> None:
    assert (await Bash().execute("echo 42")).output == "42"


def resident_mb(processes: list[psutil.Process]) -> float:
    return sum(process.memory_info().rss for process in processes) / MB


async def measure(backend: Backend, image: str | None, folder: Path) -> float:
    """Prints a back end's figures, and returns the time of its first call."""
    settings = Settings(sandbox=SandboxSettings(backend=backend, image=image), home=folder / "home")
    first = []
    for _ in range(5):
        async with Runtime(settings, workspace=folder / "work") as runtime:
            with runtime.active():
                first.append(await median_ms(python, 1))

    async with Runtime(settings, workspace=folder / "work") as runtime:
        with runtime.active():
            warm = await median_ms(python, 500), await median_ms(shell, 500)
            print(f"{backend}: first call {statistics.median(first):.0f} ms, ", end="")
            print(f"warm Python {warm[0]:.2f} ms, warm shell {warm[1]:.2f} ms")
            if backend == "confined":
                us = psutil.Process()
                inside, before = (
                    resident_mb(us.children(True)),
                    resident_mb([us, *us.children(True)]),
                )
                await python("for _ in range(1000): print('x' * 999_999)", "the whole is in")
                growth = resident_mb([us, *us.children(True)]) - before
                print(f"  worker, interpreter and shell: {inside:.1f} MB resident")
                print(f"  growth of all processes after 1 GB of output: {growth:.1f} MB")
    return statistics.median(first)


async def main(image: str | None) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        settings = Settings(home=folder / "home")
        start = time.perf_counter()
        chosen = choose_sandbox(settings, folder / "work")
        print(f"auto chose {chosen.name} in {(time.perf_counter() - start) * 1000:.1f} ms")
        await measure("confined", None, folder)
        await measure("none", None, folder)
        if image:
            first = await measure("docker", image, folder)
            command = ["docker", "run", "--rm", "--network=none", image, "python3", "-c", "6 * 7"]
            plain = await median_ms(lambda: asyncio.to_thread(subprocess.check_call, command), 5)
            print(
                f"  docker run: {plain:.0f} ms; our first call takes {first / plain:.2f} times that"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--docker-image")
    asyncio.run(main(parser.parse_args().docker_image))

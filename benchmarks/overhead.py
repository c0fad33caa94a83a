"""Start-up, CPU per step and memory, beside four peers and the bare SDK, on one scripted server.

python -m benchmarks.overhead [--rounds 5] [--only NAME ...]
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from statistics import median

import pexpect
import psutil

from benchmarks.environments import python_with
from benchmarks.targets import judge
from tests.rigs.model_server import ModelServer, call

ROOT = Path(__file__).resolve().parent.parent
PINS = ROOT / "constraints.txt"
STEPS = 200
PEERS = {
    "smolagents": "smolagents[openai]",
    "pydantic_ai": "pydantic-ai-slim[openai]",
    "openai_agents": "openai-agents",
    "agno": "agno",
}


def environment(folder):
    """No user config, keys or telemetry, and bytecode as after a normal install."""
    Path(folder, "config.toml").touch()
    Path(folder, "cwd").mkdir()
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(Path.home()),
        "TERM": "xterm",
        "OPENMANUS_HOME": f"{folder}/home",
        "OPENMANUS_CONFIG": f"{folder}/config.toml",
        "DOCKER_HOST": f"unix://{folder}/no-engine",
        "AGNO_TELEMETRY": "false",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }


def measure(command, steps):
    """Seconds to the first request; CPU seconds a step and resident bytes of the process tree."""
    samples = []

    def reply(request):
        number = len(server.requests) - 1
        if number in (0, len(steps)):
            tree = [process, *process.children(recursive=True)]
            cpu = sum(sum(each.cpu_times()[:2]) for each in tree)
            samples.append((cpu, sum(each.memory_info().rss for each in tree)))
        if number < len(steps):
            return steps[number]
        return call("final_answer", answer="Done") if "final_answer" in request.tools else "Done"

    with tempfile.TemporaryDirectory() as folder, ModelServer(reply, strict=False) as server:
        options = {"env": environment(folder), "cwd": f"{folder}/cwd", "text": True}
        Path(folder, "config.toml").write_text(server.config())
        words = [word.format(url=server.url) for word in command]
        started = time.time()
        process = psutil.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        output, errors = process.communicate()
    if output.split()[-1:] != ["Done"] or len(server.requests) != len(steps) + 1:
        sys.exit(f"{words} did not finish its script:\n{output}{errors}")
    cpu_per_step = (samples[-1][0] - samples[0][0]) / max(len(steps), 1)
    return server.requests[0].time - started, cpu_per_step, samples[-1][1]


def seconds_until(command, shown):
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        with pexpect.spawn(command[0], command[1:], env=environment(folder)) as terminal:
            terminal.expect(shown)
            return time.perf_counter() - started


def interleaved(rounds, jobs):
    """Each job's results. Taking turns spreads the machine's moods evenly."""
    results = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            results[name].append(job())
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="*", choices=list(PEERS), default=list(PEERS))
    arguments = parser.parse_args()
    compileall.compile_dir(ROOT / "app", quiet=1)

    sdk = f"openai=={version('openai')}"
    # Ours gets its own too: the HTTP client would import trio, which only the tests install.
    ours = str(python_with("openmanus", f"--editable={ROOT}", f"--constraint={PINS}"))
    pythons = {"sdk": python_with("sdk", sdk), "openmanus": ours}
    pythons |= {name: python_with(f"overhead-{name}", PEERS[name], sdk) for name in arguments.only}
    programs = {
        name: [str(python), str(ROOT / f"benchmarks/peers/with_{name}.py"), "{url}"]
        for name, python in pythons.items()
    }
    bare_command = [ours, str(ROOT / "main.py")]
    command = [*bare_command, "-p", "Go"]
    lookups = [call("lookup", n=n) for n in range(STEPS)]

    starters = programs | {"command": command}
    jobs = {name: lambda words=words: measure(words, [])[0] for name, words in starters.items()}
    start = {name: median(each) for name, each in interleaved(3 * arguments.rounds, jobs).items()}
    jobs = {name: lambda words=words: measure(words, lookups) for name, words in programs.items()}
    long_runs = interleaved(arguments.rounds, jobs)
    cpu = {name: median(run[1] for run in runs) for name, runs in long_runs.items()}
    memory = {name: median(run[2] for run in runs) for name, runs in long_runs.items()}

    print(f"{'':<16}{'first request ms':>18}{'CPU ms a step':>16}{'resident MiB':>14}")
    for name in programs:
        row = f"{start[name] * 1e3:>18.0f}{cpu[name] * 1e3:>16.2f}{memory[name] / 2**20:>14.0f}"
        print(f"{name:<16}{row}")
    print(f"{'the command':<16}{start['command'] * 1e3:>18.0f}\n")
    for name in ("openmanus", "command"):
        judge(f"first request, {name} over the bare SDK", start[name] / start["sdk"], at_most=1.25)
    measures = [("first request", start, 1), ("CPU a step", cpu, 0.5), ("memory", memory, 1)]
    for label, figures, target in measures if arguments.only else []:
        best = min(arguments.only, key=figures.get)
        ratio = figures["openmanus"] / figures[best]
        judge(f"{label}, over the best peer ({best})", ratio, at_most=target)

    both = [call("python_execute", code="1"), call("bash", command="echo 1")]
    resident = median(measure(command, both)[2] for _ in range(arguments.rounds)) / 2**20
    judge("the command with Python and shell started", resident, at_most=90, unit=" MiB")
    jobs = {
        "import openai": lambda: seconds_until([ours, "-c", "import openai; print(1)"], "1"),
        "--help": lambda: seconds_until([*bare_command, "--help"], "usage"),
        "the prompt": lambda: seconds_until(bare_command, ">"),
    }
    waits = {name: median(each) for name, each in interleaved(3 * arguments.rounds, jobs).items()}
    for name, seconds in waits.items():
        print(f"{name}: {seconds * 1e3:.0f} ms")
    for name in ("--help", "the prompt"):
        judge(f"{name}, over import openai", waits[name] / waits["import openai"], at_most=0.4)


if __name__ == "__main__":
    main()

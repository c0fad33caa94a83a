"""Kills the real command at a seeded moment, resumes it, and checks what came of it."""

import os
import random
import re
import subprocess
import time
from collections import Counter

import psutil

from tests.rigs.command import COMMAND
from tests.rigs.model_server import ModelServer, call

JOBS = {"run": "a", "flow": "abc", "delegate": "ab"}
MARKS = 4
PLAN = [
    {"id": "1", "text": "JOB a", "depends_on": []},
    {"id": "2", "text": "JOB b", "depends_on": []},
    {"id": "3", "text": "JOB c", "depends_on": ["1", "2"]},
]


def model(request):
    """Appends marks to a file, blindly. Only where it is told of a doubt does it look first."""
    if request.tools == ["planning"]:
        revising = "JOB a" in request.text
        return "No change." if revising else call("planning", command="create", steps=PLAN)
    results = [each["content"] for each in request.messages if each["role"] == "tool"]
    if request.tools == ["terminate"]:
        return answer_from(request.text)
    if "FAN OUT" in request.text:
        if results:
            return answer_from(results[-1])
        return call("delegate", task="Do the job.", items=["JOB a", "JOB b"])

    job = re.findall(r"JOB (\w)", request.text)[-1]
    done = [mark for result in results for mark in re.findall(r"^marked (\w+)", result, re.M)]
    if len(done) == MARKS:
        answer = " ".join(f"marked {mark}" for mark in done)
        alone = "ALONE" in request.text
        return answer_from(answer) if alone else call("terminate", status="success", answer=answer)
    mark = f"{job}{len(done)}"
    unless = f"grep -qs {mark} marks || " if results and "marked" not in results[-1] else ""
    if len(done) % 2 and not unless:
        code = f"print('{mark}', file=open('marks', 'a'), flush=True); print('marked {mark}')"
        return call("python_execute", code=code)
    work = f"{unless}echo {mark} >> marks; sleep 0.02; echo marked {mark}"
    return call("bash", command=f"sleep 300 >/dev/null 2>&1 & {work}")


def answer_from(text):
    return "Done: " + " ".join(sorted(set(re.findall(r"marked (\w+)", text))))


def left_over(folder, patience=20):
    deadline = time.monotonic() + patience
    while True:
        found = [
            each
            for each in psutil.process_iter(["cwd", "name"])
            if (each.info["cwd"] or "").startswith(f"{folder}/")
        ]
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(0.02)


def kill_and_resume(folder, kind, seed):
    """Returns how many kills hit a live process, and the faults. One seed in four kills twice."""
    chance, work = random.Random(seed), folder / "work"
    marks = [f"{job}{number}" for job in JOBS[kind] for number in range(MARKS)]
    task = {"run": "JOB a ALONE", "flow": "Do three jobs.", "delegate": "FAN OUT"}[kind]
    words = [*(["flow"] if kind == "flow" else []), "-p", task, "--workspace", work]
    work.mkdir(parents=True)
    faults, kills, seen = [], 0, 0

    def lines():
        journals = (folder / "home/runs").glob("*/journal.jsonl")
        return sum(path.read_bytes().count(b"\n") for path in journals)

    with ModelServer(model) as server:
        (folder / "config").mkdir()
        (folder / "config/config.toml").write_text(server.config())
        paths = {"HOME": folder / "home", "CONFIG": folder / "config/config.toml"}
        environment = os.environ | {f"OPENMANUS_{name}": str(path) for name, path in paths.items()}
        pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)

        def start(words):
            return subprocess.Popen(
                [*COMMAND, *words], cwd=work, env=environment, stdin=subprocess.DEVNULL, **pipes
            )

        total = {"run": 34, "flow": 115, "delegate": 80}[kind]  # a little under the journal's lines
        for moment in sorted(chance.sample(range(2, total), 1 if seed % 4 else 2)):
            with start(["resume", "last"] if kills else words) as process:
                while process.poll() is None and lines() < max(moment, seen + 1):
                    time.sleep(0.0005)
                time.sleep(chance.random() * 0.01)
                process.kill()
            kills += process.returncode == -9
            seen = lines()
            faults += [f"left over: {each.info['name']}" for each in left_over(folder)]
            words = ["resume", "last"]

        with start(words) as process:
            answer, progress = process.communicate(timeout=150)
    if (process.returncode, answer.decode().strip()) != (0, f"Done: {' '.join(marks)}"):
        faults.append(f"exit {process.returncode}: {answer.decode()}{progress.decode()[-500:]}")
    made = Counter((work / "marks").read_text().split() if (work / "marks").exists() else [])
    faults += [f"{mark} made {made[mark]} times" for mark in marks if made[mark] != 1]
    faults += [f"left over at the end: {each.info['name']}" for each in left_over(folder)]
    return kills, faults + server.refused

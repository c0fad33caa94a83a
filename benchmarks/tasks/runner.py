"""Runs tasks with Manus, each in a fresh workspace, and keeps the score."""

import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from app.agent.manus import Manus
from app.config import Settings
from app.schema import Status
from benchmarks.tasks.checks import Task

MAX_STEPS = 10


@dataclass
class Attempt:
    answer: str
    claims_success: bool
    tokens: int
    seconds: float
    transcript: str = ""


@dataclass
class Score:
    solved: int = 0
    wrong: int = 0
    """Reported as a success, and not right. The other unsolved tasks ended as failures."""
    tokens: int = 0
    seconds: float = 0


Solver = Callable[[Task, Path], Awaitable[Attempt]]


def manus(settings: Settings) -> Solver:
    async def solve(task: Task, workspace: Path) -> Attempt:
        began = time.perf_counter()
        agent = Manus(settings=settings, workspace=workspace, max_steps=MAX_STEPS)
        answer = await agent.run(task.prompt, files=[workspace / name for name in task.files])
        transcript = "\n".join(
            f"  {message.role}: {message.content or ''}"
            + "".join(call.function.arguments for call in message.tool_calls or [])
            for message in agent.messages
        )
        usage, succeeded = agent.result.usage, agent.result.status == Status.SUCCESS
        tokens, seconds = usage.input_tokens + usage.output_tokens, time.perf_counter() - began
        return Attempt(answer, succeeded, tokens, seconds, transcript)

    return solve


async def score(tasks: list[Task], solve: Solver, show_failures: bool = False) -> Score:
    total = Score()
    for task in tasks:
        with tempfile.TemporaryDirectory() as folder:
            task.write_inputs(Path(folder))
            attempt = await solve(task, Path(folder))
            is_right = task.is_solved(attempt.answer, Path(folder))
        verdict = "failed" if not attempt.claims_success else "solved" if is_right else "wrong"
        total.solved += verdict == "solved"
        total.wrong += verdict == "wrong"
        total.tokens += attempt.tokens
        total.seconds += attempt.seconds
        cost = f"{attempt.tokens:7} tokens{attempt.seconds:7.1f} s"
        print(f"{verdict:7}{task.name:18}{cost}", flush=True)
        if show_failures and verdict != "solved":
            print(attempt.transcript, flush=True)
    print(
        f"{total.solved} of {len(tasks)} solved ({total.solved / len(tasks):.0%}), "
        f"{total.wrong} wrong; {total.tokens} tokens, {total.seconds:.0f} s"
    )
    return total

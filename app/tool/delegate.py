"""Fans one job out over many items, each to a sub-agent."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from app.exceptions import (
    ContentRefused,
    ContextOverflow,
    ModelError,
    NeedsInput,
    TokenLimitExceeded,
    ToolError,
)
from app.prompts import prompt
from app.runtime import Runtime
from app.schema import RunResult, Status
from app.tool.base import BaseTool, ToolResult, as_text
from app.tool.scheduler import run_jobs

MAX_ITEMS = 1000
ITEM = "item-"


def depth(runtime: Runtime) -> int:
    """How many delegations lie above the agent of this runtime."""
    return sum(label.startswith(ITEM) for label in (runtime.source or "").split("/"))


def pass_on_stop(child: Runtime) -> None:
    """Raise what stopped a sub-agent, unless it was the failure of that agent's own job."""
    stop = child.stopped_by
    if stop is None or isinstance(stop, ContextOverflow | ContentRefused):
        return
    if isinstance(stop, ModelError | NeedsInput | TokenLimitExceeded):
        raise stop
    child.check_budget()


class Delegate(BaseTool):
    name: str = "delegate"
    description: str = (
        "Do one task for each of many items, side by side. Each item gets a fresh agent with your "
        "tools and workspace, which sees only the task and its item. Returns each outcome."
    )
    resumes: bool = True
    factory: Callable[[Runtime], Any] | None = Field(default=None, repr=False, exclude=True)
    """Makes the agent, or other `Runner`, that works in the given runtime."""

    async def execute(
        self,
        task: Annotated[str, Field(description="Full instructions, and what to answer.")],
        # Some providers refuse an array of no type, and models send numbers and objects anyway.
        items: Annotated[list[Any], WithJsonSchema({"type": "array", "items": {"type": "string"}})],
    ) -> ToolResult:
        if not (factory := self.factory):
            raise ToolError("This agent has no sub-agents: do the work yourself.")
        if not 0 < len(items) <= MAX_ITEMS:
            raise ToolError(f"Give between 1 and {MAX_ITEMS} items, not {len(items)}.")
        runtime, texts = self.runtime, [as_text(item) for item in items]
        if depth(runtime) >= runtime.settings.run_flow_config.max_delegation_depth:
            raise ToolError("Delegation goes no deeper: do the work yourself.")
        results: dict[int, RunResult] = {}

        async def work_on(number: int, item: str) -> None:
            brief = runtime.scrub(prompt("delegate_item", task=task, item=item))
            child = runtime.child(f"{ITEM}{number}", resume=True)
            if child.past and child.past.tasks[:1] != [brief]:  # left by another call
                child = runtime.child(f"{ITEM}{number}")
            agent = factory(child)
            await agent.run(None if child.past else brief)
            pass_on_stop(child)
            results[number] = agent.result

        jobs = (work_on(number, item) for number, item in enumerate(texts, 1))
        await run_jobs(lambda: next(jobs, None), runtime.settings.run_flow_config.max_parallel)
        return _outcomes(texts, [results[number] for number in sorted(results)])


def _outcomes(items: list[str], results: list[RunResult]) -> ToolResult:
    lines, failed = [], []
    for number, (item, result) in enumerate(zip(items, results, strict=True), 1):
        succeeded = result.status == Status.SUCCESS and not result.missing_files
        failed += [] if succeeded else [str(number)]
        missing = result.missing_files and f"\nNot written: {', '.join(result.missing_files)}"
        heading = f"## {number}. {' '.join(item.split())[:100]}{'' if succeeded else ' (FAILED)'}"
        lines.append(f"{heading}\n{result.answer}{missing or ''}")
    # First, as a long result is cut in the middle.
    tally = f"{len(items) - len(failed)} of {len(items)} items succeeded."
    tally += f" Failed: {', '.join(failed)}." if failed else ""
    return ToolResult(output="\n\n".join([tally, *lines]))

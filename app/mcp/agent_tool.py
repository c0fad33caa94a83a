"""The whole agent as one tool."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from contextvars import ContextVar
from typing import Annotated

from pydantic import Field

from app.agent.base import BaseAgent
from app.agent.registry import create_agent
from app.events import Event, Notice, StepStarted, ToolStarted
from app.runtime import Runtime
from app.schema import Status
from app.tool.base import BaseTool, ToolResult

report_progress: ContextVar[Callable[[str], Awaitable[None]] | None] = ContextVar(
    "report_progress", default=None
)
"""Set by the server for the call that it is serving."""


class RunAgent(BaseTool):
    name: str = "run_agent"
    description: str = (
        "Hand a whole task to an agent that has Python, a shell, an editor, a browser and search. "
        "It works in the same folder as the other tools, and returns its answer and its files."
    )
    create: Callable[[Runtime], BaseAgent] = lambda runtime: create_agent("manus", runtime)

    async def execute(
        self, task: Annotated[str, Field(min_length=1, description="All that it needs to know.")]
    ) -> ToolResult:
        agent = self.create(Runtime(self.runtime.settings, workspace=self.runtime.workspace.path))
        report = report_progress.get()
        async with aclosing(agent.stream(task)) as events:  # type: ignore[type-var]
            async for event in events:
                if report and (news := _describe(event)):
                    await report(news)
        result = agent.result
        facts = [f"Run {result.run_id} ended with status {result.status}."]
        facts += [f"Files: {', '.join(result.files)}"] if result.files else []
        if result.missing_files:
            facts.append(f"Named but not written: {', '.join(result.missing_files)}")
        if result.status == Status.SUCCESS:
            return ToolResult(output=result.answer, system="\n".join(facts))
        return ToolResult(error=result.answer, system="\n".join(facts))


def _describe(event: Event) -> str | None:
    match event:
        case StepStarted():
            return f"Step {event.step}"
        case ToolStarted():
            return f"Using {event.name}"
        case Notice():
            return event.text
    return None

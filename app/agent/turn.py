"""The order in which the calls of one turn run, and what becomes of them when the run stops."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from itertools import groupby

from app.exceptions import ApprovalPending, NeedsInput
from app.prompts import prompt
from app.schema import Memory, ToolCall
from app.tool.tool_collection import ToolCollection

AFTER_THE_END = "Not run: an earlier call ended the task."


def only_reads(call: ToolCall, tools: ToolCollection) -> bool:
    tool = tools.get_tool(call.function.name)
    return tool is not None and tool.only_reads(call.function.parsed_arguments() or {})


def batches(calls: list[ToolCall], tools: ToolCollection) -> Iterator[list[ToolCall]]:
    """Reads that follow each other form one batch. Every other call is alone in its own."""
    for are_reads, group in groupby(calls, key=lambda call: only_reads(call, tools)):
        if are_reads:
            yield list(group)
        else:
            yield from ([call] for call in group)


@asynccontextmanager
async def side_by_side(work: Iterable[Awaitable[str]]) -> AsyncIterator[list[asyncio.Future[str]]]:
    """Start it all at once. Nothing is left running after the block."""
    tasks: list[asyncio.Future[str]] = [asyncio.ensure_future(each) for each in work]
    try:
        yield tasks
    finally:
        if unfinished := [task for task in tasks if task.cancel()]:
            await asyncio.wait(unfinished)


@contextmanager
def answering_every_call(memory: Memory, tools: ToolCollection) -> Iterator[None]:
    """However the block ends, each call has a result, or stays open for a resume to run it."""
    try:
        yield
    except BaseException as stop:
        stopped = [tools.get_tool(call.function.name) for call in memory.open_calls()[:1]]
        if not isinstance(stop, ApprovalPending) and not any(t and t.resumes for t in stopped):
            waiting = isinstance(stop, NeedsInput)
            memory.close_open_calls(prompt("unanswered" if waiting else "interrupted"))
        raise
    memory.close_open_calls(AFTER_THE_END)

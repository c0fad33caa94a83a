"""A long scripted run with 500-byte results, through a window that it fills many times."""

import time
from dataclasses import dataclass, field

from app.agent import ToolCallAgent
from app.config import LLMSettings
from app.llm import LLM
from app.tool import Terminate, tool
from tests.rigs.model_server import ModelServer, Turn, call

TASK = "Collect the readings for project ZEBRA-7731."
WINDOW = 16_000


@dataclass
class LongRun:
    answer: str = ""
    refused: list = field(default_factory=list)
    requests: int = 0
    with_task: int = 0
    extensions: int = 0
    """Requests that begin with all of the one before."""
    cpu: list = field(default_factory=list)
    """The CPU time of the agent's thread at each step. The server has threads of its own."""


async def long_run(protocol, steps=1000, **fields):
    run, numbers, before = LongRun(), iter(range(steps)), []

    @tool(read_only=True)
    async def read(n: int) -> str:
        """Read one record."""
        run.cpu.append(time.thread_time())
        return (f"record {n}: " + "x " * 250)[:500]

    def reply(request):
        nonlocal before
        run.with_task += TASK in request.text
        run.extensions += request.messages[: len(before)] == before
        before = request.messages
        if len(server.requests) > 1:
            server.requests[-2].forget_body()  # a thousand would keep the garbage collector busy
        if not request.tools:
            return "Notes."
        n = next(numbers, None)
        return "Done" if n is None else Turn(calls=[call("read", n=n)], reasoning="Next.")

    with ModelServer(reply, window=WINDOW) as server:
        llm = LLM(llm_config=LLMSettings(**server.settings(protocol, context_window=WINDOW)))
        tools = [read, Terminate()]
        agent = ToolCallAgent(llm=llm, available_tools=tools, max_steps=steps + 1, **fields)
        run.answer = await agent.run(TASK)
    run.refused, run.requests = server.refused, len(server.requests)
    return run

"""What every flow has: agents by key, a runtime, and a request that ends in a status."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, PrivateAttr, SkipValidation

from app.agent.base import FILLED_IN, BaseAgent
from app.events import Event, FilesAttached
from app.exceptions import ConfigError
from app.llm import LLM
from app.runtime import Runtime
from app.schema import Data, RunResult, Status

Agents = BaseAgent | list[BaseAgent] | dict[str, BaseAgent]


class BaseFlow(ABC, Data):
    model_config = ConfigDict(arbitrary_types_allowed=True, validate_by_name=True, extra="forbid")

    agents: dict[str, BaseAgent]
    tools: list[Any] | None = None
    """For a subclass's own use."""
    primary_agent_key: str = ""
    """By default the first."""
    runtime: SkipValidation[Runtime] = FILLED_IN
    """By default the primary agent's."""
    llm: SkipValidation[LLM] = FILLED_IN
    """The flow's own model. By default `[llm.planner]`, or else the primary agent's."""
    result: RunResult = Field(default_factory=lambda: RunResult(run_id=""))

    _holds: list[AsyncExitStack] = PrivateAttr(default_factory=list)
    _running: bool = PrivateAttr(default=False)

    def __init__(self, agents: Agents, **fields: Any) -> None:
        if isinstance(agents, BaseAgent):
            agents = {"default": agents}
        elif isinstance(agents, list):
            agents = {f"agent_{index}": agent for index, agent in enumerate(agents)}
        if not agents:
            raise ConfigError("A flow needs at least one agent.")
        fields["primary_agent_key"] = key = fields.get("primary_agent_key") or next(iter(agents))
        if key not in agents:
            raise ConfigError(f"The primary agent {key!r} is not one of: {', '.join(agents)}.")
        super().__init__(**fields | {"agents": agents})
        self.runtime = self.runtime or self.primary_agent.runtime
        settings = self.runtime.settings
        if not self.llm and "planner" in settings.llm and not settings.options.model:
            self.llm = LLM("planner", settings.llm)
        self.llm = self.llm or self.primary_agent.llm

    @property
    def primary_agent(self) -> BaseAgent:
        return self.agents[self.primary_agent_key]

    def get_agent(self, key: str) -> BaseAgent | None:
        return self.agents.get(key)

    def add_agent(self, key: str, agent: BaseAgent) -> None:
        self.agents[key] = agent

    @abstractmethod
    async def execute(self, input_text: str) -> str:
        """Carry out a request and return the answer."""

    async def run(self, request: str | None = None, *, files: Sequence[str | Path] = ()) -> str:
        """Carry out a request, or go on with one that stopped. `self.result` says how it ended."""
        if self._running:
            raise RuntimeError("A flow cannot start a run while it is running.")
        inputs = [self.runtime.workspace.add_input(file) for file in files]
        self._running = True
        try:
            async with (
                self,
                self.runtime.request(request, "flow", self.llm, self.findings) as self.result,
            ):
                if inputs:
                    self.runtime.emit(FilesAttached(files=[str(path) for path in inputs]))
                await self.work(request, inputs)
        finally:
            self._running = False
        return self.result.answer

    def stream(
        self, request: str | None = None, *, files: Sequence[str | Path] = ()
    ) -> AsyncIterator[Event]:
        """`run`, as the events that it emits."""
        return self.runtime.stream(lambda: self.run(request, files=files))

    async def work(self, request: str | None, inputs: list[Path]) -> None:
        """Fill in `self.result`."""
        self.result.answer = await self.execute(request or "")
        self.result.status = Status.SUCCESS

    def findings(self) -> str:
        """What is known so far, for a run that stops at a limit."""
        return ""

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.runtime)
            await stack.enter_async_context(self.llm)
            for agent in self.agents.values():
                await stack.enter_async_context(agent)
            self._holds.append(stack.pop_all())
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._holds.pop().aclose()

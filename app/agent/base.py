"""The loop: take steps until one finishes the task, a limit is hit, or nothing moves."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, PrivateAttr, SkipValidation

from app.agent.briefing import describe_files
from app.agent.restore import restore
from app.agent.stuck import Progress, findings
from app.config import Settings
from app.events import Event, FilesAttached, Notice
from app.exceptions import LimitReached, Stuck
from app.llm import LLM
from app.prompts import prompt
from app.runtime import Runtime
from app.schema import ROLE_TYPE, AgentState, Data, Memory, Message, RunResult, Status

FILLED_IN: Any = None


class BaseAgent(ABC, Data):
    model_config = ConfigDict(arbitrary_types_allowed=True, extra="allow")

    name: str
    description: str | None = None
    system_prompt: str | None = None
    next_step_prompt: str | None = None
    max_steps: int = 10
    duplicate_threshold: int = 2
    """Warn after this many repeats with nothing new in between, and stop after twice as many."""

    llm: SkipValidation[LLM] = FILLED_IN
    """By default `[llm.<name>]`, or else `[llm]`."""
    runtime: SkipValidation[Runtime] = FILLED_IN
    """By default a new one, from `settings` and `workspace`."""
    settings: SkipValidation[Settings | None] = Field(default=None, repr=False)
    workspace: str | Path | None = None

    memory: Memory = Field(default_factory=Memory)
    state: AgentState = AgentState.IDLE
    current_step: int = 0
    result: RunResult = Field(default_factory=lambda: RunResult(run_id=""))
    """How the latest request ended."""

    _progress: Progress = PrivateAttr(default_factory=Progress)
    _holders: int = PrivateAttr(default=0)

    def model_post_init(self, context: Any) -> None:
        self.runtime = self.runtime or Runtime(self.settings, workspace=self.workspace)
        settings = self.runtime.settings
        named_by_flag = settings.options.model and not self.runtime.parent
        self.llm = self.llm or LLM("default" if named_by_flag else self.name.lower(), settings.llm)
        if "max_steps" not in self.model_fields_set:
            self.max_steps = settings.limits.max_steps or self.max_steps

    @classmethod
    async def create(cls, **fields: Any) -> Self:
        return cls(**fields)

    @abstractmethod
    async def step(self) -> str:
        """Do one piece of the work. Call `finish`, or set `state` to FINISHED, to end the run."""

    async def run(self, request: str | None = None, *, files: Sequence[str | Path] = ()) -> str:
        """Carry out a request and return the answer. `self.result` says how it ended."""
        if self.state != AgentState.IDLE:
            raise RuntimeError(f"{self.name} cannot start a run while it is {self.state}.")
        inputs = [self.runtime.workspace.add_input(file) for file in files]
        async with (
            self,
            self.state_context(AgentState.RUNNING),
            self.runtime.request(request, self.name, self.llm, self._findings) as self.result,
        ):
            await self.prepare()
            self.memory.on_add = self._record
            await restore(self, request)
            self._take(request, inputs)
            await self._loop()
        return self.result.answer

    def stream(
        self, request: str | None = None, *, files: Sequence[str | Path] = ()
    ) -> AsyncIterator[Event]:
        """`run`, as the events that it emits."""
        return self.runtime.stream(lambda: self.run(request, files=files))

    async def _loop(self) -> None:
        self.current_step, self._progress = 0, Progress()
        while self.state == AgentState.RUNNING:
            if self.current_step >= self.max_steps:
                raise LimitReached(f"Stopped at the limit of {self.max_steps} steps.")
            await self.runtime.begin_step()
            self.current_step += 1
            self._read_inbox()
            try:
                outcome = await self.step()
            finally:  # it may have changed `messages` directly
                self.runtime.history.record(self.messages)
            if self.state != AgentState.RUNNING:
                self._settle(outcome)
            elif self.is_stuck():
                self.handle_stuck_state()

    def _settle(self, outcome: str) -> None:
        """Fill in the result for a step that ended the run by setting `state`."""
        status = Status.FAILED if self.state == AgentState.ERROR else Status.SUCCESS
        if "status" in self.result.model_fields_set:  # by `finish`
            status = self.result.status
        self.result.answer, self.result.status = self.result.answer or str(outcome or ""), status

    def finish(self, answer: str, status: Status = Status.SUCCESS) -> None:
        self.result.answer, self.result.status = answer, status
        self.state = AgentState.FINISHED

    def is_stuck(self) -> bool:
        return self._progress.repeats >= self.duplicate_threshold

    def handle_stuck_state(self) -> None:
        if self._progress.warnings >= self.duplicate_threshold:
            raise Stuck("Stopped: the same steps kept giving the same results.")
        self._progress.warnings += 1
        self.runtime.emit(Notice(text="The agent is repeating itself.", level="warning"))
        self.tell(prompt("stuck"))

    def tell(self, note: str) -> None:
        """Say something to the model before its next step."""
        self.runtime.inbox.append(Message.note(note))

    def update_memory(
        self, role: ROLE_TYPE, content: str, base64_image: str | None = None, **fields: Any
    ) -> None:
        message = Message(role=role, content=content, base64_image=base64_image, **fields)
        self.memory.add_message(message)

    @property
    def messages(self) -> list[Message]:
        return self.memory.messages

    @messages.setter
    def messages(self, messages: list[Message]) -> None:
        self.memory.messages = messages

    def _findings(self) -> str:
        return findings(self.messages)

    def _take(self, request: str | None, inputs: list[Path]) -> None:
        if inputs and not self.runtime.parent:
            self.runtime.emit(FilesAttached(files=[str(path) for path in inputs]))
        is_news = inputs or not self.messages
        if is_news and (files := describe_files(self.runtime.workspace, inputs, self.llm.compact)):
            self.tell(files)
        if request:
            self.memory.close_open_calls(prompt("interrupted"))
            self.runtime.steer(request)
        self._read_inbox()

    def _read_inbox(self) -> None:
        while self.runtime.inbox and not self.memory.open_calls():
            self.memory.add_message(self.runtime.inbox.pop(0))

    def _record(self, message: Message) -> None:
        if message.role == "assistant" and not message.tool_calls:
            self._progress.saw_reply(message.content)
        self.runtime.history.record(self.messages)

    def fresh(self, runtime: Runtime) -> Self:
        """The same kind of agent with an empty memory, to work in `runtime`."""
        used = {"memory", "state", "current_step", "result", "runtime"}
        fields = {name: value for name, value in self if name not in used}
        memory = Memory(max_messages=self.memory.max_messages)
        return type(self)(**fields, memory=memory, runtime=runtime)

    async def prepare(self) -> None:
        """Runs before each request: the place to connect to things."""
        await self.llm.prepare()

    async def cleanup(self) -> None:
        """Runs after each request, or after the last one inside `async with agent`."""

    @asynccontextmanager
    async def state_context(self, new_state: AgentState) -> AsyncIterator[None]:
        previous, self.state = self.state, AgentState(new_state)
        try:
            yield
        finally:
            self.state = previous

    async def __aenter__(self) -> Self:
        self._holders += 1
        await self.runtime.__aenter__()
        await self.llm.__aenter__()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._holders -= 1
        try:
            if not self._holders:
                await self.cleanup()
        finally:
            await self.runtime.__aexit__()
            await self.llm.__aexit__()

"""What an agent and its tools work with: settings, workspace, sandbox, journal and the user."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager, suppress
from contextvars import ContextVar
from copy import copy
from itertools import chain, count
from pathlib import Path
from typing import Any, Protocol, TypeVar

from app import events
from app.config import Settings, default_settings
from app.config.secrets import find_secrets
from app.events import Event, Listener
from app.exceptions import ApprovalPending, LimitReached, NeedsInput, RunStopped
from app.journal import Journal, journal_path, read_events
from app.lifetime import Shared
from app.llm import LLM
from app.llm.budget import InputBudget, current_budget
from app.past import Past, RunPast
from app.plan import Plan
from app.recording.history import History
from app.recording.recorder import Recorder
from app.request import bracket
from app.sandbox.base import Sandbox
from app.sandbox.choice import choose_sandbox
from app.schema import Message, RunResult, Usage
from app.workspace import Workspace


class User(Protocol):
    """The person behind a front end. Either method returns None when nobody answers."""

    async def answer(self, question: str) -> str | None: ...

    async def approve(self, request: events.ApprovalAsked) -> bool | None: ...


class Resource(Protocol):
    async def close(self) -> None: ...


ResourceT = TypeVar("ResourceT", bound=Resource)

current_runtime: ContextVar["Runtime | None"] = ContextVar("current_runtime", default=None)


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}"


class Runtime(Shared):
    """One run. Hold it with `async with` to keep interpreter and browser between requests."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        workspace: str | Path | None = None,
        run_id: str | None = None,
        user: User | None = None,
        listeners: list[Listener] | None = None,
    ) -> None:
        self.settings = settings or default_settings()
        self.run_id = run_id or new_run_id()
        self.journal = Journal(journal_path(self.settings.home, self.run_id))
        self.workspace = Workspace(Path(workspace or self.settings.workspace_root / self.run_id))
        self.sandbox: Sandbox = choose_sandbox(self.settings, self.workspace.path)
        self.recorder = Recorder(self.journal, self.workspace, self.settings.secrets(), self.emit)
        self.history = History(self.emit)
        self.user = user
        self.listeners = listeners or []
        self.llm: LLM | None = None
        """The model of the request under way, for tools that need one."""
        self.inbox: list[Message] = []
        """Messages wait here for the next step, so none comes between a call and its result."""
        self.parent: Runtime | None = None
        self.source: str | None = None
        self.steps = 0
        self.usage = Usage()
        self.plan: Plan | None = None
        """The one that this agent or flow worked on last."""
        self.stopped_by: RunStopped | None = None
        """What ended the latest request early."""
        self.past: Past | None = None
        """What a resumed agent or flow goes on from. Whoever takes it sets it to None."""
        self.decisions: dict[tuple[str | None, str], bool] = {}
        """By source and call id: approvals that were decided while the run was at rest."""
        self._resources: dict[object, Any] = {}
        self._input_budget = InputBudget()
        self._sources: set[str] = set()
        self._earlier_children: dict[str, Past] | None = {}
        self._owns_folder = workspace is None
        self._turn_to_ask = asyncio.Lock()

    @property
    def root(self) -> "Runtime":
        return self.parent.root if self.parent else self

    def child(self, label: str, resume: bool = False) -> "Runtime":
        """For a sub-agent: the same run, files and budget, with its own interpreter and tab.

        With `resume` it gets the `past` of the sub-agent that had this label when the run stopped.
        """
        label = label.replace("/", "-").replace("#", "-")
        child = copy(self)
        child.past = (self._earlier_children or {}).pop(label, None) if resume else None
        child._earlier_children = dict(child.past.children) if child.past else {}
        child.parent = self
        child.source = child.past.source if child.past else self._new_source(label)
        child.listeners, child.inbox, child.usage, child.stopped_by = [], [], Usage(), None
        child.history, child.plan = History(child.emit), None
        child._resources, child._holders = {}, 0
        return child

    def _new_source(self, label: str) -> str:
        path = f"{self.source}/{label}" if self.source else label
        names = chain([path], (f"{path}#{number}" for number in count(2)))
        source = next(name for name in names if name not in self._sources)
        self._sources.add(source)
        return source

    def resource(self, key: object, create: Callable[[], ResourceT]) -> ResourceT:
        """State that a tool keeps for this agent. It is closed with the runtime."""
        if key not in self._resources:
            self._resources[key] = create()
        resource: ResourceT = self._resources[key]
        return resource

    async def close(self) -> None:
        resources, self._resources = self._resources, {}
        async with AsyncExitStack() as stack:
            if not self.parent:
                stack.callback(self.journal.close)
                stack.callback(self._remove_unused_folder)
                stack.push_async_callback(self.sandbox.close)
            for resource in resources.values():
                stack.push_async_callback(resource.close)

    def _remove_unused_folder(self) -> None:
        if self._owns_folder:
            with suppress(OSError):
                self.workspace.path.rmdir()

    def emit(self, event: Event) -> None:
        """Mask the event, journal it, and pass it to the listeners here and above."""
        event.source = event.source or self.source
        if rest := self.recorder.rest_of_text(event):
            self._pass_on(rest)
        if self.recorder.record(event):
            self._pass_on(event)

    def _pass_on(self, event: Event) -> None:
        if self.parent:
            self.parent._pass_on(event)
        if isinstance(event, events.UsageReported):
            self.usage += event.usage
            if not self.parent:
                self._input_budget.used += event.usage.input_tokens
        elif isinstance(event, events.PlanUpdated) and event.source == self.source:
            if event.plan.items or not self.plan or self.plan.id == event.plan.id:
                self.plan = event.plan  # a deleted plan comes as an empty one
        elif isinstance(event, RunResult) and event.source == self.source:
            self._earlier_children = None if self._sources and event.status != "success" else {}
        for listener in self.listeners:
            listener(event)

    def scrub(self, text: str) -> str:
        """Make text fit to store: no configured secret, and no half of a surrogate pair."""
        return self.recorder.masker.text(text)

    def steer(self, text: str) -> None:
        """Pass on what the user says in mid-run. It is journalled now, so no crash loses it."""
        self.emit(events.MessageQueued(text=text))
        self.inbox.append(Message.user_message(text))

    async def ask(self, question: str) -> str:
        async with self._turn_to_ask:
            self.emit(events.QuestionAsked(question=question))
            answer = await self.user.answer(question) if self.user else None
        if answer is None:
            raise NeedsInput(question)
        return answer

    async def approve(self, request: events.ApprovalAsked) -> bool:
        approved = self.decisions.pop((self.source, request.call_id), None)
        if approved is None:
            async with self._turn_to_ask:
                self.emit(request)
                approved = await self.user.approve(request) if self.user else None
        if approved is None:
            raise ApprovalPending(f"{request.name} needs your approval:\n{request.preview}")
        self.emit(events.ApprovalAnswered(call_id=request.call_id, approved=approved))
        return approved

    def check_budget(self) -> None:
        """Raise if the run must not spend more: it is at a limit, or cannot be recorded."""
        self.recorder.check()
        limits, usage = self.settings.limits, self.root.usage
        if limits.max_tokens and usage.input_tokens + usage.output_tokens >= limits.max_tokens:
            raise LimitReached(f"Stopped at the limit of {limits.max_tokens} tokens.")
        if limits.max_cost and usage.cost is None:
            raise LimitReached("Stopped: max_cost is set, but this model's price is unknown.")
        if limits.max_cost and usage.cost and usage.cost >= limits.max_cost:
            raise LimitReached(f"Stopped at the cost limit of ${limits.max_cost:g}.")

    async def begin_step(self) -> None:
        await asyncio.sleep(0)  # a step that never waits must still be cancellable
        await self.recorder.before_step(self.root.steps)
        self.check_budget()
        self.root.steps += 1
        self.emit(events.StepStarted(step=self.root.steps))

    @contextmanager
    def active(self) -> Iterator[None]:
        """Tools and models that are called inside this block work for this runtime."""
        runtime_token = current_runtime.set(self)
        listener_token = events.current_listener.set(self.emit)
        budget_token = current_budget.set(self._input_budget)
        try:
            yield
        finally:
            current_budget.reset(budget_token)
            events.current_listener.reset(listener_token)
            current_runtime.reset(runtime_token)

    def request(
        self, task: str | None, agent: str, llm: LLM, findings: Callable[[], str] = str
    ) -> AbstractAsyncContextManager[RunResult]:
        """Bracket one request with its events, and turn whatever ends it into a status.

        The caller fills in the result. `findings` says what was known when a limit was hit.
        """
        if self._earlier_children is None:  # the request before this one was cut short
            self._earlier_children = self._read_past().children
        self.llm, self.usage, self.stopped_by = llm, Usage(), None
        if not self.parent:
            self._input_budget.limit = llm.settings.max_input_tokens
        if llm.settings not in self.settings.llm.values():
            self.recorder.masker.learn(find_secrets(llm.settings))
        return bracket(self, task, agent, llm.model, findings)

    def recall(self, run: RunPast | None = None) -> None:
        """Set `past` from the journal, for the next request to go on from."""
        self.past = self._read_past(run)
        self._earlier_children = dict(self.past.children)

    def _read_past(self, run: RunPast | None = None) -> Past:
        run = run or RunPast(read_events(self.journal.path, streamed_text=False))
        self.root.steps = max(self.root.steps, run.steps)
        self._sources.update(source for source in run.agents if source)
        return run.agents.get(self.source) or Past(self.source)

    async def stream(self, work: Callable[[], Any]) -> AsyncIterator[Event]:
        """Run the coroutine function `work`, and yield its events. Leaving early cancels it."""
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        self.listeners.append(queue.put_nowait)
        task = asyncio.create_task(work())
        task.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while event := await queue.get():
                yield event
            await task
        finally:
            self.listeners.remove(queue.put_nowait)
            task.cancel()
            await asyncio.wait([task])

"""What an agent and its tools work with: settings, workspace, sandbox, journal and the user."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from copy import copy
from pathlib import Path
from typing import Any, Protocol, TypeVar

from app import events
from app.config import Settings, default_settings
from app.events import Event, Listener
from app.exceptions import ApprovalPending, LimitReached, NeedsInput, OpenManusError, RunStopped
from app.journal import Journal, journal_path
from app.lifetime import Shared
from app.llm import LLM
from app.sandbox.base import Sandbox
from app.sandbox.choice import choose_sandbox
from app.schema import Message, RunResult, Status, Usage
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
        self.workspace = Workspace(Path(workspace or self.settings.workspace_root / self.run_id))
        self.sandbox: Sandbox = choose_sandbox(self.settings, self.workspace.path)
        self.journal = Journal(journal_path(self.settings.home, self.run_id))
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
        self._resources: dict[object, Any] = {}
        self._secrets = self.settings.secrets()
        self._owns_folder = workspace is None
        self._turn_to_ask = asyncio.Lock()

    @property
    def root(self) -> "Runtime":
        return self.parent.root if self.parent else self

    def child(self, label: str) -> "Runtime":
        """For a sub-agent: the same run, files and budget, with its own interpreter and tab."""
        child = copy(self)
        child.parent, child.source = self, f"{self.source}/{label}" if self.source else label
        child.listeners, child.inbox, child.usage = [], [], Usage()
        child._resources, child._holders = {}, 0
        return child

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
        event.source = event.source or self.source
        if isinstance(event, events.UsageReported):
            self.usage += event.usage
        if self.parent:
            self.parent.emit(event)
        else:
            self.journal.append(event)
        for listener in self.listeners:
            listener(event)

    def scrub(self, text: str) -> str:
        """Make text fit to store: no configured secret, and no half of a surrogate pair."""
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text.encode(errors="replace").decode()

    def steer(self, text: str) -> None:
        """Pass on what the user says in mid-run."""
        self.inbox.append(Message.user_message(text))

    async def ask(self, question: str) -> str:
        async with self._turn_to_ask:
            self.emit(events.QuestionAsked(question=question))
            answer = await self.user.answer(question) if self.user else None
        if answer is None:
            raise NeedsInput(question)
        return answer

    async def approve(self, request: events.ApprovalAsked) -> bool:
        async with self._turn_to_ask:
            self.emit(request)
            approved = await self.user.approve(request) if self.user else None
        if approved is None:
            raise ApprovalPending(f"{request.name} needs your approval:\n{request.preview}")
        self.emit(events.ApprovalAnswered(call_id=request.call_id, approved=approved))
        return approved

    def check_budget(self) -> None:
        limits, usage = self.settings.limits, self.root.usage
        if limits.max_tokens and usage.input_tokens + usage.output_tokens >= limits.max_tokens:
            raise LimitReached(f"Stopped at the limit of {limits.max_tokens} tokens.")
        if limits.max_cost and usage.cost is None:
            raise LimitReached("Stopped: max_cost is set, but this model's price is unknown.")
        if limits.max_cost and usage.cost and usage.cost >= limits.max_cost:
            raise LimitReached(f"Stopped at the cost limit of ${limits.max_cost:g}.")

    async def begin_step(self) -> None:
        await asyncio.sleep(0)  # a step that never waits must still be cancellable
        self.check_budget()
        self.root.steps += 1
        self.emit(events.StepStarted(step=self.root.steps))

    @contextmanager
    def active(self) -> Iterator[None]:
        """Tools and models that are called inside this block work for this runtime."""
        runtime_token = current_runtime.set(self)
        listener_token = events.current_listener.set(self.emit)
        try:
            yield
        finally:
            events.current_listener.reset(listener_token)
            current_runtime.reset(runtime_token)

    @asynccontextmanager
    async def request(
        self, task: str | None, agent: str, llm: LLM, findings: Callable[[], str] = str
    ) -> AsyncIterator[RunResult]:
        """Bracket one request with its events, and turn whatever ends it into a status.

        The caller fills in the result. `findings` says what was known when a limit was hit.
        """
        self.workspace.path.mkdir(parents=True, exist_ok=True)
        self.llm, self.usage = llm, Usage()
        result = RunResult(run_id=self.run_id)
        files_before = self.workspace.listing()
        deadline = asyncio.timeout(None if self.parent else self.settings.limits.max_seconds)
        self.emit(self._start_event(task and self.scrub(task), agent, llm.model))
        try:
            with self.active():
                async with deadline:
                    yield result
        except (asyncio.CancelledError, KeyboardInterrupt):
            result.status, result.answer = Status.INTERRUPTED, "Interrupted."
            raise
        except Exception as error:
            stop = self._as_stop(error, deadline.expired())
            result.status, result.answer = Status(stop.status), stop.message
            if stop.status in ("limit", "stuck") and (found := findings()):
                result.answer += f"\n\nFound so far:\n{found}"
        finally:
            result.answer, result.usage = self.scrub(result.answer), self.usage
            result.files = [self.scrub(path) for path in self.workspace.written_since(files_before)]
            finished = events.AgentFinished if self.parent else events.RunFinished
            self.emit(finished(**dict(result)))

    def _as_stop(self, error: Exception, out_of_time: bool) -> RunStopped:
        if out_of_time:
            return LimitReached(f"Stopped at the limit of {self.settings.limits.max_seconds:g} s.")
        if isinstance(error, RunStopped):
            return error
        if isinstance(error, OpenManusError):
            return RunStopped(error.message)
        import traceback

        origin = traceback.extract_tb(error.__traceback__)[-1]
        return RunStopped(f"{type(error).__name__}: {error} ({origin.filename}:{origin.lineno})")

    def _start_event(self, task: str | None, agent: str, model: str) -> Event:
        if self.parent:
            return events.AgentStarted(task=task, agent=agent, model=model)
        return events.RunStarted(
            run_id=self.run_id,
            task=task,
            agent=agent,
            model=model,
            workspace=str(self.workspace.path),
            sandbox=self.sandbox.name,
            network=self.sandbox.network,
            options=self.settings.options.model_dump(mode="json", exclude_defaults=True),
        )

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

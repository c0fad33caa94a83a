"""What a journal says about each agent of a run: all that is needed to go on with it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from app import events
from app.events import Event
from app.plan import Plan
from app.prompts import prompt
from app.schema import Message, RunResult, Status


@dataclass
class Past:
    """One agent, or a flow."""

    source: str | None = None
    tasks: list[str] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    briefing: events.Briefed | None = None
    plan: Plan | None = None
    result: RunResult | None = None
    """How the latest request ended. None if its process died."""
    unsent: list[str] = field(default_factory=list)
    """What the user said that never reached `messages`."""
    notes: list[str] = field(default_factory=list)
    """What happened to the files since the model last spoke."""
    under_way: set[str] = field(default_factory=set)
    """The calls that were started and have no result."""
    awaiting: dict[str, events.ApprovalAsked] = field(default_factory=dict)
    files: set[str] = field(default_factory=set)
    """What the latest task is known to have written."""
    unlisted_since: float | None = None
    """The first tool call of a request that died before it could list its files."""
    children: dict[str, "Past"] = field(default_factory=dict)
    """The latest sub-agent of each label, until the call that started them has succeeded."""

    @property
    def task(self) -> str | None:
        return self.tasks[-1] if self.tasks else None

    @property
    def succeeded(self) -> bool:
        return self.result is not None and self.result.status == Status.SUCCESS

    def pending_approvals(self) -> list[events.ApprovalAsked]:
        below = (asked for child in self.children.values() for asked in child.pending_approvals())
        return [*self.awaiting.values(), *below]

    def add(self, event: Event) -> None:
        match event:
            case events.MessageAdded(message=message):
                self._add_message(message)
            case events.ToolStarted():
                self.under_way.add(event.call_id)
                self.awaiting.pop(event.call_id, None)
            case events.RunStarted() | events.AgentStarted():
                if event.task:
                    self.tasks.append(event.task)
                    self.unsent.append(event.task)
                    if self.succeeded:
                        self.files.clear()
                self.result = None
            case events.RunFinished() | events.AgentFinished():
                self.result, self.unlisted_since = event, None
                self.files.update(event.files)
                if self.succeeded:
                    self.unsent.clear()
            case events.MessageQueued() if event.text not in self.unsent:
                self.unsent.append(event.text)
            case events.Compacted():
                self.messages = list(event.messages)
            case events.Briefed():
                self.briefing = event
            case events.PlanUpdated():
                self.plan = event.plan
            case events.ApprovalAsked():
                self.awaiting[event.call_id] = event
            case events.ApprovalAnswered():
                self.awaiting.pop(event.call_id, None)

    def _add_message(self, message: Message) -> None:
        self.messages.append(message)
        if message.role == "assistant":
            self.notes.clear()
        elif call_id := message.tool_call_id:
            self.awaiting.pop(call_id, None)
            if call_id in self.under_way:
                self.under_way.remove(call_id)
                if not message.is_error:
                    self.children.clear()
        elif message.content in self.unsent:
            self.unsent.remove(message.content)


class RunPast:
    """A whole run."""

    def __init__(self, recorded: Iterable[Event] = ()) -> None:
        self.root = Past()
        self.agents: dict[str | None, Past] = {None: self.root}
        self.start: events.RunStarted | None = None
        """Of the latest request."""
        self.steps = 0
        for event in recorded:
            self.add(event)

    def add(self, event: Event) -> None:
        match event:
            case events.StepStarted():
                self.steps = event.step
            case events.FilesRestored():
                self.root.notes.append(prompt("files_restored"))
            case events.Forked():
                for past in self.agents.values():
                    past.briefing = None  # it names the old folder
                    past.unlisted_since = None
                    past.notes.append(prompt("forked", old_folder=event.parent_workspace))
            case _:
                if isinstance(event, events.RunStarted):
                    self.start = event
                elif isinstance(event, events.ToolStarted):
                    self._may_have_written(event.source, event.time)
                self._agent(event.source).add(event)

    def _may_have_written(self, source: str | None, time: float) -> None:
        past = self._agent(source)
        past.unlisted_since = past.unlisted_since or time
        if source:
            self._may_have_written(source.rpartition("/")[0] or None, time)

    def _agent(self, source: str | None) -> Past:
        if source and source not in self.agents:
            parent, _, name = source.rpartition("/")
            past = self.agents[source] = Past(source)
            self._agent(parent or None).children[name.partition("#")[0]] = past
        return self.agents[source]

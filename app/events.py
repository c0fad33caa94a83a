"""Typed events: the only output of the core. Terminal, journal and web page all read these."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from app.plan import Plan
from app.schema import OPTIONAL, Data, Message, RunResult, Usage


class Event(Data):
    type: str
    time: float = Field(default_factory=time.time)
    source: str | None = OPTIONAL
    """The sub-agent that it comes from, as a path such as `step-2/item-5`."""

    def to_json(self) -> str:
        return self.model_dump_json()


class RunStarted(Event):
    """A request begins. A follow-up or a resume starts the same run again."""

    type: Literal["run_started"] = "run_started"
    run_id: str
    task: str | None = None
    agent: str
    model: str
    workspace: str
    sandbox: str
    network: bool
    options: dict[str, Any] = Field(default_factory=dict)
    """The choices that a resume must repeat: see `app.config.Options`."""
    approvals: dict[str, Literal["allow", "ask", "deny"]] = Field(default_factory=dict)
    allow: list[str] = Field(default_factory=list)
    """With `approvals`, the rules in force, so that a resume is never less confined."""


class RunFinished(RunResult, Event):
    type: Literal["run_finished"] = "run_finished"


class AgentStarted(Event):
    """Like `RunStarted`, for a sub-agent."""

    type: Literal["agent_started"] = "agent_started"
    task: str | None = None
    agent: str
    model: str


class AgentFinished(RunResult, Event):
    type: Literal["agent_finished"] = "agent_finished"


class Briefed(Event):
    """The system prompt and tools of every request from here on."""

    type: Literal["briefed"] = "briefed"
    system: str
    tools: list[dict[str, Any]]


class StepStarted(Event):
    type: Literal["step_started"] = "step_started"
    step: int
    """Counted over the whole run, across follow-ups and sub-agents."""


class TextDelta(Event):
    """Streamed text. The `ModelReply` that follows holds the whole, and replaces it."""

    type: Literal["text_delta"] = "text_delta"
    text: str


class MessageAdded(Event):
    """These events and `Compacted` rebuild an agent's memory."""

    message: Message


class UserMessage(MessageAdded):
    type: Literal["user_message"] = "user_message"


class ModelReply(MessageAdded):
    type: Literal["model_reply"] = "model_reply"


class ToolFinished(MessageAdded):
    type: Literal["tool_finished"] = "tool_finished"


class ToolStarted(Event):
    """Journalled before the call is executed."""

    type: Literal["tool_started"] = "tool_started"
    call_id: str
    name: str
    arguments: dict[str, Any]


class Compacted(Event):
    type: Literal["compacted"] = "compacted"
    messages: list[Message]
    """The whole new history."""


class UsageReported(Event):
    """One model call, by an agent, a planner or a tool."""

    type: Literal["usage"] = "usage"
    model: str
    usage: Usage


class Notice(Event):
    """Something that the user should see: a retry, a fallback, a download."""

    type: Literal["notice"] = "notice"
    text: str
    level: Literal["info", "warning"] = "info"


class Downloading(Event):
    """At most a hundred for each file."""

    type: Literal["downloading"] = "downloading"
    name: str
    done: int
    total: int
    """In bytes, like `done`."""


class PictureTaken(Event):
    """The browser's screen after an action, for people. It is not sent to the model."""

    type: Literal["picture_taken"] = "picture_taken"
    base64_image: str


class FilesAttached(Event):
    """The user's files, now in the workspace."""

    type: Literal["files_attached"] = "files_attached"
    files: list[str]


class QuestionAsked(Event):
    type: Literal["question_asked"] = "question_asked"
    question: str


class ApprovalAsked(Event):
    type: Literal["approval_asked"] = "approval_asked"
    call_id: str
    name: str
    preview: str
    """The exact command, code or diff."""


class ApprovalAnswered(Event):
    type: Literal["approval_answered"] = "approval_answered"
    call_id: str
    approved: bool


class PlanUpdated(Event):
    type: Literal["plan_updated"] = "plan_updated"
    plan: Plan


class SnapshotTaken(Event):
    """The workspace's files as they were after `step`; 0 is before the run."""

    type: Literal["snapshot_taken"] = "snapshot_taken"
    step: int
    tree: str
    skipped: list[str] = Field(default_factory=list)
    by_run: bool = True
    """False when it records what others changed since the snapshot before."""


class MessageQueued(Event):
    """The user said something that waits for the next step. A resume still delivers it."""

    type: Literal["message_queued"] = "message_queued"
    text: str


class FilesRestored(Event):
    """An undo. It lies between a snapshot of the files before it, and one after."""

    type: Literal["files_restored"] = "files_restored"
    step: int | None
    """None if it took back an earlier undo."""


class Forked(Event):
    """The events above were copied from another run."""

    type: Literal["forked"] = "forked"
    parent: str
    step: int
    parent_workspace: str


AnyEvent = (
    RunStarted
    | RunFinished
    | AgentStarted
    | AgentFinished
    | Briefed
    | StepStarted
    | TextDelta
    | UserMessage
    | ModelReply
    | ToolStarted
    | ToolFinished
    | Compacted
    | UsageReported
    | Notice
    | PictureTaken
    | FilesAttached
    | Downloading
    | QuestionAsked
    | ApprovalAsked
    | ApprovalAnswered
    | PlanUpdated
    | SnapshotTaken
    | MessageQueued
    | FilesRestored
    | Forked
)
Listener = Callable[[Event], None]

current_listener: ContextVar[Listener | None] = ContextVar("current_listener", default=None)


def emit(event: Event) -> None:
    """Report to the run that the calling task works for, if there is one."""
    if listener := current_listener.get():
        listener(event)


def event_for(message: Message) -> MessageAdded:
    if message.role == "assistant":
        return ModelReply(message=message)
    return ToolFinished(message=message) if message.role == "tool" else UserMessage(message=message)


@cache
def _parser() -> TypeAdapter[AnyEvent]:
    return TypeAdapter(Annotated[AnyEvent, Field(discriminator="type")])


def parse_event(line: str | bytes) -> AnyEvent:
    return _parser().validate_json(line)

"""Plain data: messages, memory, and what a run ends with."""

from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from operator import not_
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import from_json

OPTIONAL: Any = Field(default=None, exclude_if=not_)
"""A field that is left out of JSON while it is empty."""


class Data(BaseModel):
    # Building validators on first use takes them off the start-up path.
    model_config = ConfigDict(defer_build=True)


class Role(StrEnum):
    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


class ToolChoice(StrEnum):
    NONE = "none"
    AUTO = "auto"
    REQUIRED = "required"


ROLE_VALUES = tuple(role.value for role in Role)
ROLE_TYPE = Literal["system", "user", "assistant", "tool"]
TOOL_CHOICE_VALUES = tuple(choice.value for choice in ToolChoice)
TOOL_CHOICE_TYPE = Literal["none", "auto", "required"]


class AgentState(StrEnum):
    IDLE = "IDLE"
    RUNNING = "RUNNING"
    FINISHED = "FINISHED"
    ERROR = "ERROR"


class Status(StrEnum):
    SUCCESS = "success"
    FAILED = "failed"
    NEEDS_INPUT = "needs_input"
    LIMIT = "limit"
    STUCK = "stuck"
    INTERRUPTED = "interrupted"


class Function(Data):
    name: str
    arguments: str

    def parsed_arguments(self) -> dict[str, Any] | None:
        """None if they are not a JSON object."""
        try:
            parsed = from_json(self.arguments or "{}")
        except (ValueError, TypeError):
            return None
        return parsed if isinstance(parsed, dict) else None


class ToolCall(Data):
    id: str
    type: str = "function"
    function: Function


class Message(Data):
    """One turn. Treat it as frozen once it is in a `Memory`: adapters cache its wire form."""

    role: ROLE_TYPE
    content: str | None = None
    tool_calls: list[ToolCall] | None = OPTIONAL
    name: str | None = OPTIONAL
    tool_call_id: str | None = OPTIONAL
    base64_image: str | None = OPTIONAL
    is_error: bool = Field(default=False, exclude_if=not_)
    is_note: bool = Field(default=False, exclude_if=not_)
    """A user turn that the framework wrote. Compaction may drop it, unlike the user's own."""
    provider_data: dict[str, Any] | None = OPTIONAL
    """Reasoning and signatures, keyed by the provider that they are replayed to."""

    @classmethod
    def user_message(cls, content: str, base64_image: str | None = None) -> Self:
        return cls(role="user", content=content, base64_image=base64_image)

    @classmethod
    def note(cls, content: str) -> Self:
        return cls(role="user", content=content, is_note=True)

    @classmethod
    def system_message(cls, content: str) -> Self:
        return cls(role="system", content=content)

    @classmethod
    def assistant_message(cls, content: str | None = None, base64_image: str | None = None) -> Self:
        return cls(role="assistant", content=content, base64_image=base64_image)

    @classmethod
    def tool_message(
        cls, content: str, name: str, tool_call_id: str, base64_image: str | None = None
    ) -> Self:
        return cls(
            role="tool",
            content=content,
            name=name,
            tool_call_id=tool_call_id,
            base64_image=base64_image,
        )

    @classmethod
    def failed_call(cls, call: ToolCall, reason: str) -> Self:
        return cls(
            role="tool",
            content=reason,
            name=call.function.name,
            tool_call_id=call.id,
            is_error=True,
        )

    @classmethod
    def from_tool_calls(
        cls, tool_calls: Iterable[Any], content: str | None = "", base64_image: str | None = None
    ) -> Self:
        calls = [ToolCall.model_validate(call, from_attributes=True) for call in tool_calls]
        return cls(role="assistant", content=content, tool_calls=calls, base64_image=base64_image)

    @property
    def is_request(self) -> bool:
        return self.role == "user" and not self.is_note

    @property
    def cause(self) -> str:
        """Why a call failed, in one line. An exit code comes with the last line of the output."""
        output, mark, error = f"\n{self.content or ''}".rpartition("\nError: ")
        said_why = output.rpartition("\n")[2] if error.startswith("Exit code") else ""
        return " ".join(filter(None, [said_why, mark.strip(), *error.strip().splitlines()[:1]]))

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True, exclude={"is_error", "is_note", "provider_data"})

    def __add__(self, other: "Message | list[Message]") -> "list[Message]":
        return [self, *other] if isinstance(other, list) else [self, other]

    def __radd__(self, other: "list[Message]") -> "list[Message]":
        return [*other, self]


def since_request(history: Sequence[Message]) -> Sequence[Message]:
    """The user's latest message and what has followed it."""
    starts = (index for index in reversed(range(len(history))) if history[index].is_request)
    return history[next(starts, 0) :]


class Memory(Data):
    """The conversation. It only grows, until compaction replaces it in one piece."""

    messages: list[Message] = Field(default_factory=list)
    max_messages: int | None = None
    """Compact past this many messages, even while they fit the model's window."""
    on_add: Callable[[Message], None] | None = Field(default=None, exclude=True, repr=False)

    def add_message(self, message: Message) -> None:
        self.messages.append(message)
        if self.on_add:
            self.on_add(message)

    def add_messages(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.add_message(message)

    def clear(self) -> None:
        self.messages = []

    def get_recent_messages(self, n: int) -> list[Message]:
        return self.messages[-n:] if n > 0 else []

    def to_dict_list(self) -> list[dict[str, Any]]:
        return [message.to_dict() for message in self.messages]

    def open_calls(self) -> list[ToolCall]:
        """The calls of the last turn that have no result yet."""
        answered = set()
        for message in reversed(self.messages):
            if message.role != "tool":
                return [call for call in message.tool_calls or [] if call.id not in answered]
            answered.add(message.tool_call_id)
        return []

    def close_open_calls(self, reason: str) -> None:
        """Providers refuse a history in which any other message follows an unanswered call."""
        self.add_messages(Message.failed_call(call, reason) for call in self.open_calls())


class Usage(Data):
    input_tokens: int = 0
    """Includes the cached ones."""
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = 0.0
    """In US dollars. None when a price is unknown."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


class RunResult(Data):
    """How one request ended."""

    run_id: str
    status: Status = Status.FAILED
    answer: str = ""
    """The answer, the open question, or why the run stopped and what it had found."""
    output: Any = None
    """The validated object, for an agent with an `output_type`."""
    outcome_stated: bool = False
    """The model declared success or failure through a tool, and did not just reply."""
    files: list[str] = Field(default_factory=list)
    """Absolute paths of the workspace files that were created or changed."""
    missing_files: list[str] = Field(default_factory=list)
    """Files that the answer claims to have written, and that do not exist."""
    usage: Usage = Field(default_factory=Usage)

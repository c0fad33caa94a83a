from dataclasses import dataclass, field

from app.schema import Message, ToolCall, Usage


@dataclass
class Reply:
    message: Message
    """Ready for the history: call ids are unique, and arguments are a JSON object."""
    usage: Usage = field(default_factory=Usage)
    problem: str | None = None
    """Why the reply can be neither run nor taken as an answer, in words for the model."""

    @property
    def content(self) -> str | None:
        return self.message.content

    @property
    def tool_calls(self) -> list[ToolCall] | None:
        return self.message.tool_calls

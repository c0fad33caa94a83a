"""Keeps the journal's copy of a conversation true, in whatever way a subclass changes it."""

from app.events import Compacted, Listener, event_for
from app.schema import Message


class History:
    def __init__(self, emit: Listener) -> None:
        self._emit = emit
        self.recorded: list[Message] = []

    def record(self, messages: list[Message]) -> None:
        """Emit what has changed, which also masks its secrets."""
        if messages[: len(self.recorded)] != self.recorded:  # quick: the same objects are equal
            self.recorded = list(messages)
            self._emit(Compacted(messages=messages))
        for message in messages[len(self.recorded) :]:
            self.recorded.append(message)
            self._emit(event_for(message))

"""A reply as it comes off the wire, before anything in it is trusted."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from app.llm.arguments import parse_object, whole_characters

CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
BLOCKED = {"content_filter", "sensitive", "refusal"}


@dataclass
class PartialCall:
    id: str = ""
    name: str = ""
    arguments: str = ""
    index: int | None = None

    @property
    def is_whole(self) -> bool:
        return self.arguments.rstrip().endswith("}") and parse_object(self.arguments) is not None


@dataclass
class Completion:
    on_text: Callable[[str], None] | None = None
    text: str = ""
    calls: list[PartialCall] = field(default_factory=list)
    replay: dict[str, Any] = field(default_factory=dict)
    """What the provider wants back with this turn."""
    provider: str = ""
    is_finished: bool = False
    is_cut_off: bool = False
    is_blocked: bool = False

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = None
    server: str = ""
    """The server's software, where the reply gives it away."""

    callers_error: Exception | None = None
    """What `on_text` raised. It is not the server's fault, so a retry would not help."""

    # For the adapter's own use:
    blocks: list[dict[str, Any]] = field(default_factory=list)
    prefix: int = 0

    _shown: int = 0

    def add_text(self, text: str) -> None:
        self.text += text
        if text and self.on_text:
            self._show(text, self.on_text)

    def _show(self, latest: str, on_text: Callable[[str], None]) -> None:
        """Pass on new text, but not a leading think block."""
        if not self._shown and "<think>".startswith(self.text[:99].lstrip()[:7]):
            if (end := self.text.find("</think>", -len(latest) - 8)) < 0:
                return
            self._shown = end + len("</think>")
        if new := self.text[self._shown :]:
            self._shown = len(self.text)
            try:
                on_text(whole_characters(new))
            except Exception as error:
                self.callers_error = error
                raise

    def finish(self, reason: str | None) -> None:
        self.is_finished = True
        self.is_cut_off = self.is_cut_off or reason in CUT_OFF
        self.is_blocked = self.is_blocked or reason in BLOCKED

"""Tells a loop from work. A step is progress when its call or its result is new."""

import re
from collections import Counter
from typing import Any

from app.schema import Message, ToolCall, since_request

COMMENTARY = re.compile(
    r"thoughts?|thinking|reason(ing)?|rationale|why|explanation|comment|goal|note"
)
COMMENT_LINE = re.compile(r"^[ \t]*#.*$", re.MULTILINE)
WAITS_ON_PURPOSE = re.compile(
    r"^(\w+_)?(sleep|wait|poll)(_\w+)?$|\b(sleep|wait\w*|poll)\(|\bsleep +[-$.\d]|[;&] *wait\b",
    re.IGNORECASE,
)
"""The name of a tool, argument or action, or else code. Not `await`, and not poll.csv."""
ALWAYS_NEW = re.compile(r"\.openmanus/\S+|^\[\d+\]", re.MULTILINE)
"""The file that a long result is saved to, and the browser's element numbers."""
DISTINCTIVE_LENGTH = 200
"""Two lookups with the same result this long found the same thing. A short one may be "none"."""


class Progress:
    def __init__(self) -> None:
        self.warnings = 0
        self._seen: set[int] = set()
        self._since_news: Counter[int] = Counter()

    @property
    def repeats(self) -> int:
        """How often the most repeated step has come again since anything new happened."""
        return max(self._since_news.values(), default=0)

    def saw_reply(self, text: str | None) -> None:
        self._saw(hash(_normalised(text or "")))

    def saw_call(self, call: ToolCall, result: Message, only_reads: bool) -> None:
        name, outcome = call.function.name, result.content or ""
        arguments = call.function.parsed_arguments() or {}
        essence = {k: v for k, v in arguments.items() if not COMMENTARY.fullmatch(k)} or arguments
        outcome = ALWAYS_NEW.sub("", outcome)
        if only_reads and len(outcome) >= DISTINCTIVE_LENGTH:
            essence = {}
        words = map(str, [name, *essence, *essence.values()])
        if not result.is_error and any(map(WAITS_ON_PURPOSE.search, words)):
            self._since_news.clear()
        else:
            self._saw(hash((name, _normalised(essence), outcome, result.base64_image)))

    def _saw(self, fingerprint: int) -> None:
        if fingerprint in self._seen:
            self._since_news[fingerprint] += 1
        else:
            self._seen.add(fingerprint)
            self._since_news.clear()
            self.warnings = 0


def _normalised(value: Any) -> str:
    if isinstance(value, dict):
        return repr(sorted((key, _normalised(inner)) for key, inner in value.items()))
    text = str(value)
    return " ".join((COMMENT_LINE.sub("", text).strip() or text).split())


def findings(history: list[Message]) -> str:
    """The model's latest words and the latest good result, for a run that stops early."""
    latest: dict[str, str] = {}
    for message in reversed(since_request(history)):
        if message.role != "user" and message.content and not message.is_error:
            latest.setdefault(message.role, message.content[:2000])
    return "\n".join(reversed(latest.values()))

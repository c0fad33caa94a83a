"""Counts tokens before a request. Afterwards, the provider's own count is the truth."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache

from app.schema import Message

PER_MESSAGE, PER_IMAGE = 4, 1200


def estimate(text: str) -> int:
    """A CJK character takes a token or more, which its two extra bytes in UTF-8 account for."""
    extra_bytes = 0 if text.isascii() else len(text.encode(errors="replace")) - len(text)
    return int(len(text) / 3.5 + extra_bytes * 0.45 + 0.99)


class TokenCounter:
    def __init__(self) -> None:
        self.count_text: Callable[[str], int] = estimate

    def count_message_tokens(self, messages: Iterable[Message]) -> int:
        total, count = 0, self.count_text
        for message in messages:
            total += (
                PER_MESSAGE + count(message.content or "") + PER_IMAGE * bool(message.base64_image)
            )
            for call in message.tool_calls or ():
                total += (
                    2 * PER_MESSAGE + count(call.function.name) + count(call.function.arguments)
                )
        return total

    def become_exact(self, model: str) -> threading.Thread:
        """For OpenAI's models. tiktoken may download with no timeout, so nothing waits for it."""

        def load() -> None:
            import tiktoken

            with suppress(Exception):  # a model that it does not know, or no network
                encode = tiktoken.encoding_for_model(model).encode_ordinary
                self.count_text = lru_cache(2048)(lambda text: len(encode(text)))

        thread = threading.Thread(target=load, daemon=True)
        thread.start()
        return thread

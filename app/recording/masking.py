"""Keeps secrets out of events, and so out of the history, the journal and every front end."""

import json
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from app.events import Event

MASK = "[secret]"


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets: list[str] = []
        self._held_back: dict[str | None, str] = {}
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        # A tool call's arguments are JSON, where a quote or a backslash is spelled differently.
        spellings = {each for secret in secrets for each in (secret, _escaped(secret))}
        self._secrets = sorted({*self._secrets, *spellings}, key=len, reverse=True)
        self._in_json = [_escaped(secret) for secret in self._secrets]

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text.encode(errors="replace").decode()

    def line(self, event: Event) -> str:
        """The event as JSON. It is masked in place, so that memory and journal agree."""
        try:
            line = event.to_json()
            if not any(secret in line for secret in self._in_json):
                return line
        except ValueError:  # half of a surrogate pair
            pass
        self._mask(event)
        return event.to_json()

    def _mask(self, value: Any) -> Any:
        match value:
            case str() if (masked := self.text(value)) != value:
                return masked
            case dict():
                return {self._mask(key): self._mask(inner) for key, inner in value.items()}
            case list():
                return [self._mask(inner) for inner in value]
            case tuple():
                return tuple(self._mask(inner) for inner in value)
            case BaseModel():
                # A folder's name is no secret, and without it the run could not go on.
                fields = {key: inner for key, inner in vars(value).items() if key != "workspace"}
                vars(value).update({key: self._mask(inner) for key, inner in fields.items()})
        return value

    def streamed(self, source: str | None, piece: str) -> str:
        """A secret comes in pieces, so an ending that may be the start of one has to wait."""
        text = self.text(self.release(source) + piece)
        longest = len(self._secrets[0]) if self._secrets else 0
        for start in range(max(len(text) - longest, 0), len(text)):
            if any(secret.startswith(text[start:]) for secret in self._secrets):
                self._held_back[source] = text[start:]
                return text[:start]
        return text

    def release(self, source: str | None) -> str:
        return self._held_back.pop(source, "")

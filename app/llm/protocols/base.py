"""What the adapters share. They do no I/O: they write requests and read events."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from app.llm.completion import Completion
from app.llm.history import Exchange, GroupCache, groups, tidy
from app.llm.schemas import plain_schema
from app.schema import TOOL_CHOICE_TYPE, Message

Json = dict[str, Any]


@dataclass
class Request:
    system: str
    messages: list[Message]
    tools: Sequence[Json] = ()
    tool_choice: TOOL_CHOICE_TYPE = "auto"
    temperature: float | None = None
    timeout: float = 300
    overrides: Json = field(default_factory=dict)
    """The user's own fields, which win over the adapter's."""
    max_tokens: int | None = None
    window: int | None = None
    extras: Json = field(default_factory=dict)
    """What the text protocol asks of the server, such as stop strings."""


def dump(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def dump_items(items: Sequence[Json]) -> bytes:
    return dump(items)[1:-1]


def _is_table(*values: Any) -> bool:
    return all(isinstance(value, dict) for value in values)


class Adapter(ABC):
    """Made anew when the quirks change, so that nothing stale stays in its cache."""

    name: ClassVar[str]
    path: ClassVar[str]
    history_field: ClassVar[str] = "messages"
    required_max_tokens: ClassVar[int | None] = None
    """What to send if the user sets none, where the field cannot be left out."""

    def __init__(
        self, model: str, host: str, quirks: frozenset[str], caption: Callable[[str], str]
    ) -> None:
        self.model, self.quirks = model, quirks
        self.provider = f"{self.name} {host} {model}"
        """The key of this provider's part of `Message.provider_data`."""
        self._caption = caption if "no_images" in quirks else None
        self._encoded = GroupCache(lambda group: dump_items(self.encode(self.exchange(group))))

    @abstractmethod
    def fields(self, request: Request) -> Json:
        """The request without its history. A field whose value is None is left out."""

    @abstractmethod
    def encode(self, exchange: Exchange) -> list[Json]: ...

    @abstractmethod
    def read(self, event: Json, completion: Completion) -> None:
        """Add a streamed event, or a whole reply, to the completion."""

    def exchange(self, group: Sequence[Message]) -> Exchange:
        return tidy(group, self.provider, self._caption)

    def history(self, request: Request, completion: Completion) -> Iterable[bytes]:
        """Each exchange is turned into JSON once, which keeps a step's cost flat."""
        system = [dump({"role": "system", "content": request.system})] if request.system else []
        return [*system, *map(self._encoded, groups(request.messages))]

    def accepted(self, fields: Json) -> Json:
        return {k: v for k, v in fields.items() if v is not None and f"no_{k}" not in self.quirks}

    def body(self, fields: Json, request: Request, completion: Completion) -> bytes:
        completion.provider = self.provider
        both = {
            k: fields[k] | v for k, v in request.overrides.items() if _is_table(fields.get(k), v)
        }
        head = dump(fields | request.overrides | both)[:-1]
        parts = list(self.history(request, completion))
        parts[0] = b'%b,"%b":[%b' % (head, self.history_field.encode(), parts[0])
        parts[-1] += b"]}"
        return b",".join(parts)  # the only copy of what may be megabytes

    def functions(self, request: Request) -> list[Json]:
        functions = []
        for tool in request.tools:
            function = tool.get("function", tool)
            schema = function.get("parameters") or {"type": "object", "properties": {}}
            schema = plain_schema(schema) if "plain_schemas" in self.quirks else schema
            functions.append(function | {"parameters": schema})
        return functions

    def tool_choice(self, request: Request) -> str | None:
        """Every server's default is "auto", and some refuse to be told so."""
        return request.tool_choice if request.tools and request.tool_choice != "auto" else None

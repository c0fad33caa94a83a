"""Puts any history into the one shape that every provider accepts."""

import re
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from app.schema import Function, Message, ToolCall

Value = TypeVar("Value")
AnyMessage = Message | Mapping[str, Any]
IMAGE_TYPES = {"iVBOR": "image/png", "R0lGO": "image/gif", "UklGR": "image/webp"}


class Content(NamedTuple):
    text: str
    images: list[str]
    """As URLs, usually data URLs."""


class Result(NamedTuple):
    call: ToolCall
    content: Content
    is_error: bool


class Exchange(NamedTuple):
    """A reply, one result for each of its calls, and what the user said next."""

    text: str
    calls: list[ToolCall]
    replay: Any
    """The reply's reasoning and signatures, if this provider made them."""
    results: list[Result]
    user: Content | None

    @property
    def has_reply(self) -> bool:
        """False for what opens the conversation."""
        return bool(self.text or self.calls)

    def user_with_result_images(self) -> Content | None:
        """For protocols whose tool results hold only text."""
        images = [image for result in self.results for image in result.content.images]
        if not images:
            return self.user
        text, own = self.user or ("", [])
        return Content(f"The tool returned this image.\n\n{text}".strip(), images + own)


def as_messages(items: Iterable[AnyMessage]) -> list[Message]:
    """A dict with several images becomes several messages, which are joined again on the wire."""
    messages = list(items)
    if set(map(type, messages)) <= {Message}:
        return messages  # type: ignore[return-value]
    return [message for item in messages for message in _converted(item)]


def _converted(item: AnyMessage) -> list[Message]:
    if isinstance(item, Message):
        return [item]
    if not isinstance(parts := item.get("content"), list):
        return [Message.model_validate(item)]
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    text = "\n".join(part["text"] for part in parts if "text" in part)
    images = [image_message(part) for part in parts if "text" not in part]
    return [Message.model_validate({**item, "content": text}), *images]


def image_message(image: str | Mapping[str, Any]) -> Message:
    """From a URL, base64 text, `{"url": ...}` or `{"image_url": {"url": ...}}`."""
    if isinstance(image, str):
        return Message.user_message("", image)
    if inner := image.get("image_url") or image.get("url"):
        return image_message(inner)
    raise ValueError(f"An image needs a url or an image_url, but has only {', '.join(image)}.")


def image_url(image: str) -> str:
    if image.startswith(("data:", "http://", "https://")):
        return image
    return f"data:{IMAGE_TYPES.get(image[:5], 'image/jpeg')};base64,{image}"


def split_data_url(url: str) -> tuple[str, str]:
    """The media type, and the base64 text."""
    media_type, _, data = url.removeprefix("data:").rpartition(";base64,")
    return media_type, data


def split_system(messages: list[Message]) -> tuple[str, list[Message]]:
    """The leading system turns as one text, and the rest. A later one is sent as the user's."""
    count = next((i for i, each in enumerate(messages) if each.role != "system"), len(messages))
    return "\n\n".join(filter(None, (each.content for each in messages[:count]))), messages[count:]


def groups(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    """Cut before each reply. The first group is what precedes the first reply, and may be empty."""
    cuts = [index for index, message in enumerate(messages) if message.role == "assistant"]
    return map(messages.__getitem__, map(slice, [0, *cuts], [*cuts, None]))


def tidy(group: Sequence[Message], provider: str, caption: Callable[[str], str] | None) -> Exchange:
    """`caption` gives the words that stand in for an image, if the model cannot see."""

    def content(messages: Sequence[Message], blank: str) -> Content:
        texts = [each.content for each in messages if each.content and each.content.strip()]
        images = [each.base64_image for each in messages if each.base64_image]
        if caption:
            texts, images = texts + [caption(image) for image in images], []
        return Content("\n\n".join(texts) or blank, [image_url(image) for image in images])

    reply = group[0] if group and group[0].role == "assistant" else None
    rest, results = list(group[1:] if reply else group), []
    for call in (reply and reply.tool_calls) or []:
        answer = next((each for each in rest if each.tool_call_id == call.id), None)
        rest = [each for each in rest if each is not answer]
        answer = answer or Message.failed_call(call, "This call has no result.")
        results.append(Result(_valid(call), content([answer], "(no output)"), answer.is_error))
    user = content(rest, "Go on.") if rest or not results else None
    if not reply:
        return Exchange("", [], None, [], user)
    text = reply.content if reply.content and reply.content.strip() else ""
    return Exchange(
        text or ("" if results else "(no reply)"),
        [result.call for result in results],
        (reply.provider_data or {}).get(provider),
        results,
        user,
    )


def plain_name(text: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", text)[:64] or "unnamed"


def _valid(call: ToolCall) -> ToolCall:
    """Our own calls are valid already. Those that a program put into the history may not be."""
    arguments = call.function.arguments
    if not arguments or call.function.parsed_arguments() is None:
        arguments = "{}"
    function = Function(name=plain_name(call.function.name), arguments=arguments)
    return ToolCall(id=plain_name(call.id), function=function)


class GroupCache(Generic[Value]):
    """Remembers what `make` gives for a group of messages, while they exist and stay the same."""

    def __init__(self, make: Callable[[Sequence[Message]], Value]) -> None:
        self._make = make
        self._entries: dict[tuple[int, ...], tuple[Value, list[dict[str, Any]], object]] = {}

    def __call__(self, group: Sequence[Message]) -> Value:
        entries, key = self._entries, tuple(map(id, group))
        fields = [each.__dict__ for each in group]
        if (entry := entries.get(key)) is None or entry[1] != fields:
            watchers = [weakref.ref(each, lambda _: entries.pop(key, None)) for each in group]
            entry = entries[key] = (self._make(group), list(map(dict, fields)), watchers)
        return entry[0]

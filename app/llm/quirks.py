"""Learns from a refusal how a request must change.

A quirk is a word. `no_FIELD` leaves a field out of the request, and the others are in `RULES`.
"""

import re
from collections.abc import Collection

from app.llm.faults import Fault
from app.llm.protocols import Adapter, Request

OPTIONAL_FIELDS = (
    *("max_completion_tokens", "max_tokens", "max_output_tokens", "temperature", "stream_options"),
    *("tool_choice", "cache_control", "include", "store", "stop", "seed", "grammar", "stream"),
)
UNSUPPORTED = re.compile(
    r"(not|n't|un|that).?support|requires|missing data|must alternate", re.IGNORECASE
)

# The quirk, what the request must have held, what the error says, and what the user is told.
RULES = [
    (
        "use_responses",
        "chat",
        r"v1/responses|responses api|function tools with reasoning",
        "uses the Responses API",
    ),
    ("needs_signature", "replies", r"missing.{0,9}thought.?signature", "signs other models' calls"),
    (
        "needs_reasoning",
        "replies",
        r"(reasoning_content|thinking).{0,60}(passed back|missing|required)"
        r"|(missing|expected|must start with).{0,9}(reasoning_content|thinking)",
        "sends reasoning with every turn",
    ),
    (
        "no_replay",
        "replay",
        r"reasoning|signature|encrypted|thinking. block|different conversation|extra_content",
        "leaves out earlier reasoning",
    ),
    ("first_version", "anthropic", r"anthropic.version|api version", "uses an older API version"),
    ("alternate_roles", "replies", r"must alternate|role .user. after role", "alternates turns"),
    (
        "plain_schemas",
        "tools",
        r"\$ref|\$defs|\$schema|additionalProperties|propertyNames|exclusiveM|\bconst\b",
        "sends simpler tool schemas",
    ),
    ("no_images", "images", r"image|vision|multi.?modal", "sends no images"),
]
NO_TOOLS = re.compile(
    r"\btools?\b|\btool.(call|use|choice)|function.?call|\bfunctions\b|工具|函数调用", re.I
)
ABOUT_ONE_TOOL = re.compile(r"_id\b|\bids?\b|schema|tools\W{1,2}\d|too (many|long)|\bparse\b", re.I)


def features(request: Request, adapter: Adapter) -> set[str]:
    """What a request holds beside its fields, in the words of `RULES`."""
    holds = {
        adapter.name: True,
        "images": any(message.base64_image for message in request.messages),
        "replies": any(message.role == "assistant" for message in request.messages),
        "replay": any(adapter.provider in (each.provider_data or ()) for each in request.messages),
    }
    return {name for name, is_held in holds.items() if is_held}


def adaptation(
    fault: Fault, sent: Collection[str], known: Collection[str]
) -> tuple[str, str] | None:
    """A new quirk that should get the request accepted, and what it does in words.

    `sent` has the request's fields and `features`, "untried_tools" if tools have never worked
    here, and "guessed_responses" if that protocol was neither chosen by the user nor confirmed.
    """
    if fault.kind == "address" and "guessed_responses" in sent:
        return "use_chat", "uses chat completions"
    # llama.cpp and Ollama refuse with a 500, OpenRouter with a 404, and some gateways with a 200.
    is_odd_refusal = fault.status in (200, 404, 500, 501) and UNSUPPORTED.search(fault.detail)
    if not (fault.kind == "refused" or is_odd_refusal):
        return None
    options = [
        (quirk, effect)
        for quirk, needs, wording, effect in RULES
        if needs in sent and re.search(wording, fault.detail, re.IGNORECASE)
    ]
    for name in OPTIONAL_FIELDS:
        if name in sent and _names(fault.detail, name):
            options.append((f"no_{name}", f"leaves out {name}"))
    if (
        "untried_tools" in sent
        and NO_TOOLS.search(fault.detail)
        and not ABOUT_ONE_TOOL.search(fault.text)
    ):
        options.append(("no_tools", "describes the tools in the prompt"))
    if "images" in sent and fault.status in (400, 415, 422):  # few errors say that it was the image
        options.append(("no_images", "sends no images"))
    return next((option for option in options if option[0] not in known), None)


def _names(text: str, field: str) -> bool:
    pattern = rf"\b{field.replace('_', '.')}(ing)?\b"
    if field in ("include", "store", "stop"):  # everyday words
        pattern = (
            rf"[\"'`]{field}\b|\b{field}(:| is | seq)|(parameter|argument|field|:)\W+{field}\b"
        )
    return bool(re.search(pattern, text, re.IGNORECASE))


def output_limit(fault: Fault, asked: int) -> int | None:
    """The model's real limit, if the error says that `max_tokens` is above it."""
    if fault.kind != "refused" or not re.search(r"max.(\w+.)?tokens", fault.detail, re.IGNORECASE):
        return None
    numbers = [int(number) for number in re.findall(r"(?<![\w-])\d{4,7}(?![\w-])", fault.text)]
    return max((number for number in numbers if number < asked), default=None)

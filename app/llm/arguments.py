"""Reads the arguments of a call, forgiving the slips whose meaning is certain.

General JSON repair also closes what is open and guesses where a string ends, which would run half
of a command or write half of a file. Nothing here adds or drops content.
"""

import json
import re
from typing import Any

from pydantic_core import from_json

FENCE = re.compile(r"\A```(?:json)?(.*)```\Z", re.DOTALL)
TOKEN = re.compile(
    r""""(?:[^"\\]|\\.)*+(?:"|\\?\Z)|'(?:[^'\\]|\\.)*+(?:'|\\?\Z)|,\s*+(?=[}\]])|\w++(\s*+:)?""",
    re.DOTALL,
)
ESCAPE = re.compile(r"""\\u[0-9a-fA-F]{4}|\\.|\"""", re.DOTALL)
PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


def whole_characters(text: str) -> str:
    """JSON can carry half of a surrogate pair, which no file or request can."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def whole_strings(value: Any) -> Any:
    return json.loads(whole_characters(json.dumps(value, ensure_ascii=False)))


def parse_object(text: str) -> dict[str, Any] | None:
    """Strictly. None if the text is not a JSON object."""
    try:
        value = from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError):
        return None
    return value if isinstance(value, dict) else None


def repaired(text: str) -> str | None:
    """The text as a valid JSON object, or None."""
    if parse_object(text) is not None:
        return text
    text = FENCE.sub(r"\1", text.strip()).strip()
    try:
        value = json.loads(TOKEN.sub(_standard, text) or "{}", strict=False)
        if isinstance(value, str):  # encoded twice
            value = json.loads(value, strict=False)
        text = whole_characters(json.dumps({} if value is None else value, ensure_ascii=False))
    except (ValueError, RecursionError):
        return None
    return None if parse_object(text) is None else text


def _standard(token: re.Match[str]) -> str:
    text = token[0]
    if text[0] in "\"'":
        is_closed = len(text) > 1 and text[-1] == text[0]
        return f'"{ESCAPE.sub(_escape, text[1:-1])}"' if is_closed else '"'
    if token[1]:
        return f'"{text.removesuffix(token[1])}":'
    return "" if text[0] == "," else PYTHON_WORDS.get(text, text)


def _escape(found: re.Match[str]) -> str:
    text = found[0]
    if text == "\\'":
        return "'"
    return text if len(text) > 2 or text[1:] in tuple('"\\/bfnrt') else f"\\{text}"

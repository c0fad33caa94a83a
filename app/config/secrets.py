"""What counts as a secret. Masking an ordinary value would corrupt results, so both matter."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

SURE_NAME = (
    r"(?i:(api|access|secret|private)[_-]?key|token|secret|pass(word|wd|phrase)"
    r"|authorization|cookie|credentials?)"
)
# These end other words too, so they count only as whole ones: in `SERPER_KEY` or `accountKey`.
LIKELY_NAME = r"(^|(?<=[_-])|(?<=[a-z])(?=[A-Z]))(?i:key|pat|pass|auth|(?<=_)pwd)"
SECRET_NAME = re.compile(rf"((?P<sure>{SURE_NAME})|{LIKELY_NAME})(_?\d+)?$")

FLAG = re.compile(r"--?[\w-]+")
SCHEME = r"(?:(?i:bearer|basic|token) +)?"
ASSIGNMENT = re.compile(rf"(?:^|[?&;])([\w-]+)(?:=|: ?(?!//))({SCHEME}[^&;\s]+)(?=[&;]|$)")
IN_URL = re.compile(r"://(?:[^/:@\s]*:([^/@\s]+)|(\w{20,}))@")
PLACEHOLDER = re.compile(
    r".{0,7}|[a-z _-]{,15}|[A-Z _-]{,15}|<.*>|(?i:your.*|.*(no.key|not.needed).*)"
)
"""Such as "ollama" or "YOUR_API_KEY"."""
WORDS = re.compile(r"[a-z]{1,15}([_.:-]([a-z]{1,15}|v?\d{1,4}))+")
"""What a key holds that opens nothing, such as `SORT_KEY=order_created_at`."""


def find_secrets(*places: Any) -> list[str]:
    """In settings and variables, and in the flags and URLs that they hold. Longest first."""
    found = {value for place in places for value in _candidates(place)}
    real = (value for value in found if not PLACEHOLDER.fullmatch(value) and not _is_file(value))
    return sorted(real, key=len, reverse=True)


def _candidates(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, BaseModel | dict):
        for key, inner in dict(value).items():
            yield from _candidates(inner, str(key))
    elif isinstance(value, list):
        for before, inner in pairwise(["", *value]):
            yield from _candidates(inner, before if FLAG.fullmatch(str(before)) else "")
    elif isinstance(value, str):
        yield from _in_text(value, name)


@lru_cache(maxsize=4096)  # each run searches the whole environment
def _in_text(value: str, name: str) -> list[str]:
    found = ["".join(parts) for parts in IN_URL.findall(value)]
    for key, text in [(name, value), *ASSIGNMENT.findall(value.strip())]:
        named = SECRET_NAME.search(key)
        if named and (named["sure"] or not WORDS.fullmatch(text)):
            found.append(re.sub(f"^{SCHEME}", "", text.strip()))
    return found


def _is_file(value: str) -> bool:
    """It must exist, since one key in 64 that is written in base64 starts with a slash."""
    return os.path.exists(os.path.expanduser(value))

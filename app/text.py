"""Any text as a line, or as part of a file's name."""

import re


def one_line(text: str, limit: int | None = None) -> str:
    line = " ".join(text.split())
    return f"{line[: limit - 1]}…" if limit and len(line) > limit else line


def slug(text: str, limit: int) -> str:
    return "-".join(re.findall(r"\w+", text.lower()))[:limit].strip("-")

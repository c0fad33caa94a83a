"""Turns a fault in config.toml into file, line and fix. No value is shown: it may be a key."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from app.config.section import Section
from app.config.settings import NOT_IN_FILE, Settings

SYNTAX_FIXES = [
    (r"^\s*```", "Remove the ``` lines that were copied with the example."),
    (r"\r.", "Save the file with LF or CRLF line ends."),
    (r"[“”‘’＂]", 'Replace the curly quotes with straight ones (").'),
    (r"[＝，【】\u00a0\u3000]", "Retype the line with plain ASCII spaces and punctuation."),
    (r'=\s*"[^"]*\\', "Put a Windows path in single quotes, or double each backslash."),
    (r"=\s*(True|False|TRUE|FALSE)\b", "Write true or false in lower case."),
    (r"^\s*\w+\s*:", "Write key = value, with an equals sign."),
    (r"""^[^=]*=\s*"[^"]*$""", "Add the closing quote."),
    (r"""^[^=]*=\s*[^\s"'\[{]""", 'Put text in quotes: key = "value".'),
]


def explain_syntax(path: Path, text: str, error: tomllib.TOMLDecodeError) -> str:
    lines = text.split("\n")
    position = re.search(r"at line (\d+)", str(error))
    number = int(position[1]) if position else len(text.rstrip().split("\n"))
    problem = str(error).partition(" (at ")[0]
    if "overwrite" in problem or "twice" in problem:
        fix = "Keep only one of the two."
    else:
        fixes = (fix for pattern, fix in SYNTAX_FIXES if re.search(pattern, lines[number - 1]))
        fix = next(fixes, 'Each line is a [table] or key = "value".')
    return f"{path}, line {number}: {problem}. {fix}"


def explain_invalid(path: Path, text: str, error: ValidationError, table: str = "") -> str:
    explanations = []
    for fault in error.errors():
        keys = [str(key) for key in (table, *fault["loc"]) if key != ""]
        problem = fault["msg"].removeprefix("Value error, ").rstrip(".") + "."
        if fault["type"] == "extra_forbidden":
            problem = f"Unknown key. {_suggestion(*keys)}"
        explanations.append(f"{path}{_line_of(keys, text)}: {'.'.join(keys)}: {problem}")
    return "\n".join(explanations)


def _suggestion(*path: str) -> str:
    from difflib import get_close_matches

    tables, key = dict(_tables(Settings)), path[-1]
    if homes := [".".join(table) for table, keys in tables.items() if key in keys]:
        places = " or ".join(f"[{home}]" if home else "the top of the file" for home in homes)
        return f"It belongs under another table: {places}."
    own = max((table for table in tables if table == path[:-1][: len(table)]), key=len)
    close = get_close_matches(key.lower(), tables[own], n=1)
    return f"Did you mean {close[0]}?" if close else "See docs/configuration.md."


def _tables(section: type[Section], *path: str) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Each table with its keys. Tables that the user names, such as [llm.NAME], count as one."""
    fields = {
        field.validation_alias if isinstance(field.validation_alias, str) else name: field
        for name, field in section.model_fields.items()
        if path or name not in NOT_IN_FILE
    }
    yield path, list(fields)
    for key, field in fields.items():
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, Section):
                yield from _tables(inner, *path, key)


def _line_of(keys: list[str], text: str) -> str:
    """Follow the key path down the file, from each part to the next."""
    position = None
    for key in keys:
        pattern = re.compile(rf"^[ \t]*(\[[\w.]*)?\b{re.escape(key)}\b", re.MULTILINE)
        if found := pattern.search(text, position or 0):
            position = found.start()
    return "" if position is None else f", line {text.count(chr(10), 0, position) + 1}"

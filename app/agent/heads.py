"""Shows a model how its input files begin, and gives a small one the lines that load them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from typing import Any

from app.events import Notice, emit
from app.exceptions import OpenManusError
from app.prompts import prompt
from app.sandbox.text import BOM, decode, encoding_of
from app.workspace import Workspace

SHOWN_FILES, LISTED_FILES = 3, 12
HEAD_LINES, HEAD_CHARACTERS = 3, 360
SAMPLE_BYTES, MAX_LOADED_BYTES = 20_000, 20_000_000
TEXT_TABLES = (".csv", ".tsv")
TABLES = (*TEXT_TABLES, ".xlsx", ".xls")

Head = tuple[str, list[str]]
"""What to say about a file, and the code that loads it."""


def table_heads(workspace: Workspace, given: list[str]) -> Iterator[str]:
    """Without these, a model guesses the names of columns, or spends a step on a look."""
    for name in [name for name in given if name.lower().endswith(TEXT_TABLES)][:SHOWN_FILES]:
        with suppress(OSError), workspace.open(name) as file:
            content = file.read(SAMPLE_BYTES) + file.readline(SAMPLE_BYTES)  # no half character
            text = decode(content).removeprefix(BOM)
            if "\0" not in text:
                yield _begins(name, text, HEAD_CHARACTERS)


def describe_heads(workspace: Workspace, given: list[str], found: list[str]) -> str:
    visible = [name for name in found if not any(part[0] == "." for part in name.split("/"))]
    shown = (given or (visible if len(visible) <= SHOWN_FILES else []))[:SHOWN_FILES]
    others = [name for name in given + visible if name not in shown]
    more = " and more" if others[LISTED_FILES:] else ""
    parts = [f"Files: {', '.join(others[:LISTED_FILES])}{more}."] if others else []
    code: list[str] = []
    for name in shown:
        suffix = "_" + re.sub(r"\W", "_", name, flags=re.ASCII) if shown[1:] else ""
        with suppress(OSError, OpenManusError):
            head, lines = _head(workspace, name, suffix, HEAD_CHARACTERS // len(shown))
            parts.append(head)
            code += lines
    if code:
        ordered = sorted(dict.fromkeys(code), key=lambda line: not line.startswith("import "))
        parts.append(prompt("compact_opening", code="\n".join(ordered)))
    return "\n\n".join(parts)


def _head(workspace: Workspace, name: str, suffix: str, room: int) -> Head:
    with workspace.inside(name).open("rb") as file:
        content = file.read(MAX_LOADED_BYTES + 1)
    is_whole, kind = len(content) <= MAX_LOADED_BYTES, Path(name).suffix.lower()
    if is_whole and kind in TABLES and find_spec("pandas"):
        try:
            return _table(workspace, name, content, suffix, room)
        except OpenManusError as error:
            emit(Notice(text=f"{name} is not read as a table: {error.message}", level="warning"))
    encoding = encoding_of(content)
    text = content.decode(encoding, errors="replace")
    if "\0" in text:
        return f"The file {name} is binary.", []
    if text.startswith(BOM):
        text, encoding = text[1:], "utf-8-sig" if encoding == "utf-8" else encoding[:6]
    how = "" if content.isascii() and encoding == "utf-8" else f", encoding={_quoted(encoding)}"
    source = f"open({_quoted(name)}{how})"
    if kind == ".json":
        with suppress(ValueError, RecursionError):
            outline = json.dumps(_outline(json.loads(text)), ensure_ascii=False)
            code = ["import json", f"data{suffix} = json.load({source})"]
            return _begins(name, outline, room, more=True), code
    return _begins(name, text, room), [f"text{suffix} = {source}.read()"] if is_whole else []


def _table(workspace: Workspace, name: str, content: bytes, suffix: str, room: int) -> Head:
    """A table with titles, totals or local number formats is loaded from a clean copy."""
    import pandas as pd

    from app.tool.tables.table import read_table

    table = read_table(name, content)
    for remark in (*table.notes, *table.problems.values()):
        emit(Notice(text=f"{name}: {remark}", level="warning" if table.problems else "info"))
    clean, is_clean = table.as_csv(), False
    with suppress(ValueError):
        # A line break in a cell is no reason for a copy, which would lose it.
        as_saved = pd.read_csv(StringIO(content.decode())).replace(
            r"(?<=\S)\s+(?=\S)", " ", regex=True
        )
        is_clean = as_saved.equals(pd.read_csv(StringIO(clean)))
    path = name if is_clean else workspace.save_aside("table", ".csv", clean.encode())
    code = ["import pandas as pd", f"df{suffix} = pd.read_csv({_quoted(path)})"]
    return _begins(name, clean, room), code


def _outline(value: Any) -> Any:
    """Keeps every key, and only the start of each list."""
    if isinstance(value, dict):
        return {key: _outline(inner) for key, inner in value.items()}
    return [_outline(each) for each in value[:2]] if isinstance(value, list) else value


def _begins(name: str, text: str, room: int, more: bool = False) -> str:
    head = "\n".join(text[:room].splitlines()[:HEAD_LINES])
    ending = "..." if more or len(text.strip()) > len(head) else "(end of file)"
    return f"The file {name} begins:\n{head}\n{ending}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)

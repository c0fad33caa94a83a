"""Mirrors a plan to `todo.md` in the workspace."""

import os
from itertools import chain, count
from pathlib import Path
from zlib import crc32

from app.events import Notice, emit
from app.exceptions import ToolError
from app.plan import Plan
from app.workspace import Workspace

MAX_BYTES = 2_000_000


def write_todo(workspace: Workspace, plan: Plan) -> None:
    """Where `todo.md` is someone else's, the name is `todo-2.md`, and so on."""
    promised = {name.casefold() for step in plan.items for name in step.files}
    names = chain(["todo.md"], (f"todo-{number}.md" for number in count(2)))
    paths = (workspace.path / name for name in names if name not in promised)
    content = _signed(f"{plan.render()}\n\n".encode())
    try:
        target = next(path for path in paths if not os.path.lexists(path) or is_todo(path))
        # A rename follows no link, and a crash leaves either the old list or the new one.
        (workspace.path / workspace.save_aside("todo", ".md", content)).replace(target)
    except (OSError, ToolError) as error:
        emit(Notice(text=f"The plan is not mirrored to todo.md: {error}", level="warning"))


def _signed(body: bytes) -> bytes:
    return body + b"<!-- Written by openmanus, until you edit it. %08x -->\n" % crc32(body)


def is_todo(path: Path) -> bool:
    """Whether this is a mirror, exactly as we left it."""
    if not path.match("todo*.md") or path.is_symlink() or not path.is_file():
        return False
    if path.stat().st_size > MAX_BYTES or not os.access(path, os.R_OK):
        return False
    content = path.read_bytes()
    return content == _signed(content[: -len(_signed(b""))])

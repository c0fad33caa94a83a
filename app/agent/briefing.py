"""What the model is told about its surroundings."""

import os
from datetime import date
from itertools import islice
from pathlib import Path

from app.agent.heads import describe_heads, table_heads
from app.prompts import prompt
from app.runtime import Runtime
from app.tool.todo import is_todo
from app.tool.tool_collection import ToolCollection
from app.workspace import Workspace

LISTED_FILES = 40
MAX_INSTRUCTION_CHARACTERS = 32_000


def system_text(role: str | None, tools: ToolCollection, runtime: Runtime, compact: bool) -> str:
    if compact:  # the tools' own descriptions say how to give up and to ask
        parts = [role, f"Today is {date.today()}.", _project_instructions(runtime.workspace, 1000)]
        return runtime.scrub("\n".join(part for part in parts if part))
    endings = [prompt(f"use_{name}") for name in ("terminate", "ask_human") if tools.get_tool(name)]
    surroundings = f"Today is {date.today():%A %Y-%m-%d}. {runtime.sandbox.describe()}"
    parts = [role, " ".join(endings), surroundings, _project_instructions(runtime.workspace)]
    return runtime.scrub("\n\n".join(part for part in parts if part))


def _project_instructions(
    workspace: Workspace, limit: int = MAX_INSTRUCTION_CHARACTERS
) -> str | None:
    path = Path(os.path.realpath(workspace.path / "AGENTS.md"))
    if not path.is_file() or not path.is_relative_to(workspace.path):
        return None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(limit)
        rest = "\n[Read the file for the rest.]" if file.read(1) else ""
    return f"From AGENTS.md in the workspace:\n{text}{rest}"


def describe_files(workspace: Workspace, inputs: list[Path], compact: bool) -> str:
    """Empty for an empty workspace."""
    given = [path.relative_to(workspace.path).as_posix() for path in inputs]
    first = (name for name, _ in islice(workspace.walk(), LISTED_FILES + 1))
    found = [name for name in first if name not in given and not is_todo(workspace.path / name)]
    if compact:
        return describe_heads(workspace, given, sorted(found))
    lines = [f"The user attached: {', '.join(given)}"] if given else []
    lines += table_heads(workspace, given)
    if found:
        more = " and more" if len(found) > LISTED_FILES else ""
        lines.append(f"In the workspace: {', '.join(sorted(found)[:LISTED_FILES])}{more}")
    return "\n".join(lines)

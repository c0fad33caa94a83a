"""How an outcome is judged. A check gets the task, the answer and the workspace."""

import csv
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Check = Callable[["Task", str, Path], bool]
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?")


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    check: Check
    files: dict[str, str] = field(default_factory=dict)

    def write_inputs(self, folder: Path) -> list[Path]:
        for name, text in self.files.items():
            (folder / name).write_bytes(text.encode())
        return [folder / name for name in self.files]

    def is_solved(self, answer: str, workspace: Path) -> bool:
        try:
            return self.check(self, answer, workspace)
        except (OSError, ValueError):
            return False


def _numbers(text: str) -> list[float]:
    return [float(found.replace(",", "")) for found in NUMBER.findall(text)]


def number(expected: float) -> Check:
    """The first or the last number that the task did not state, so that a dump of data fails."""

    def check(task: Task, answer: str, workspace: Path) -> bool:
        new = [each for each in _numbers(answer) if each not in _numbers(task.prompt)]
        return any(abs(each - expected) < 0.0051 for each in new[:1] + new[-1:])

    return check


def names(expected: str | Iterable[str], among: Iterable[str] = ()) -> Check:
    """The first or the last paragraph names all that is expected, and no other candidate."""
    wanted = {expected} if isinstance(expected, str) else set(expected)
    candidates = wanted | set(among)

    def named(text: str) -> set[str]:
        return {c for c in candidates if re.search(rf"(?<!\w){re.escape(c)}(?!\w)", text, re.I)}

    def check(task: Task, answer: str, workspace: Path) -> bool:
        paragraphs = answer.strip().split("\n\n")
        return wanted in map(named, (answer, paragraphs[0], paragraphs[-1]))

    return check


def _file(name: str, read: Callable[[str], Any], expected: Any) -> Check:
    return lambda task, answer, folder: read((folder / name).read_text("utf-8")) == expected


def lines_file(name: str, expected: Iterable[object]) -> Check:
    return _file(name, lambda text: text.strip().splitlines(), [str(each) for each in expected])


def json_file(name: str, expected: Any) -> Check:
    return _file(name, json.loads, expected)


def csv_file(name: str, expected: Iterable[Iterable[object]]) -> Check:
    def cells(rows: Iterable[Iterable[object]]) -> list[list[object]]:
        return [[float(str(c)) if NUMBER.fullmatch(str(c)) else c for c in r] for r in rows if r]

    return _file(name, lambda text: cells(csv.reader(text.splitlines())), cells(expected))

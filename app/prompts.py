"""Loads the Markdown files in `prompts/`, which lies beside this package in a wheel too."""

from functools import cache
from pathlib import Path
from string import Template

FOLDER = Path(__file__).resolve().parent.parent / "prompts"


@cache
def _template(name: str) -> Template:
    return Template((FOLDER / f"{name}.md").read_text(encoding="utf-8").strip())


def prompt(name: str, /, **values: object) -> str:
    """The text of `prompts/<name>.md`, with each `$placeholder` filled in."""
    return _template(name).substitute(values)

"""Joins the files in `scripts/` into one program for every frame, and calls into it."""

from pathlib import Path
from typing import Any

from playwright.async_api import ElementHandle, Frame

FILES = ["watch", "geometry", "controls", "observe", "act", "read"]
EXPORTS = "busy, observe, inParent, locate, aim, accepts, options, scroll, find, html"
HOME = "window[Symbol.for('openmanus')]"


def _source() -> str:
    folder = Path(__file__).with_name("scripts")
    body = "\n".join((folder / f"{name}.js").read_text(encoding="utf-8") for name in FILES)
    publish = f"Object.defineProperty(window, Symbol.for('openmanus'), {{value: {{{EXPORTS}}}}});"
    return f"(() => {{\nif ({HOME}) return;\n{body}\n{publish}\n}})()"


SOURCE = _source()
CALL = f"([name, ...values]) => {HOME}[name](...values)"


async def call(frame: Frame, function: str, *values: Any) -> Any:
    return await frame.evaluate(CALL, [function, *values])


async def call_for_element(frame: Frame, function: str, *values: Any) -> ElementHandle | None:
    return (await frame.evaluate_handle(CALL, [function, *values])).as_element()

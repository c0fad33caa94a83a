"""The actions that use a control, with real mouse and keyboard events."""

import mimetypes
import re
from contextlib import suppress
from typing import Any

from playwright.async_api import ElementHandle, Error, FilePayload
from playwright.async_api import TimeoutError as PlaywrightTimeout

from app.exceptions import ToolError
from app.tool.browser.desk import Desk
from app.tool.browser.screen import look, paginate
from app.tool.browser.scripting import call
from app.tool.browser.step import Step
from app.tool.browser.tabs import FILE_CHOOSER

REACH_MS = 5000
KEY_BY_KEY = 40
"""Longer text is pasted, up to its last character."""
MAX_UPLOAD_BYTES = 50_000_000
FORMATS = {
    "date": "2030-12-31",
    "time": "23:59",
    "datetime-local": "2030-12-31T23:59",
    "month": "2030-12",
    "week": "2030-W52",
    "color": "#ff8800",
    "number": "12.5",
    "range": "50, within its range and on a step",
}
KEY_NAMES = "Enter Tab Escape Space Backspace Delete Insert Home End PageUp PageDown Shift Alt Meta"
ARROWS = ("Up", "Down", "Left", "Right")
KEYS = {
    **{name.lower(): name for name in [*KEY_NAMES.split(), *(f"F{n}" for n in range(1, 13))]},
    **{f"{prefix}{way}".lower(): f"Arrow{way}" for way in ARROWS for prefix in ("", "arrow")},
    **dict.fromkeys(["control", "ctrl", "cmd", "command", "controlormeta"], "ControlOrMeta"),
    "return": "Enter",
    "esc": "Escape",
    "del": "Delete",
}


async def _aim(desk: Desk, index: int) -> tuple[ElementHandle, dict[str, Any]]:
    """Bring a control into view, and learn what it is and where it can be hit."""
    frame, element = await desk.element(index)
    target = await call(frame, "aim", element)
    if target["problem"]:
        problem = "disabled" if target["problem"] == "disabled" else "hidden or covered now"
        raise ToolError(f"[{index}] is {problem}. Nothing was done.")
    return element, target


def _reach(target: dict[str, Any]) -> dict[str, Any]:
    return {"position": target["position"], "force": target["force"], "timeout": REACH_MS}


async def _point(desk: Desk, step: Step) -> tuple[float, float]:
    if step.x is None or step.y is None:
        raise ToolError(f"{step.action} needs the argument index, or x and y.")
    width, height = await desk.tab.page.evaluate("[innerWidth, innerHeight]")
    if not (0 <= step.x < width and 0 <= step.y < height):
        raise ToolError(f"That point is outside the screen of {width}×{height}. Nothing was done.")
    return step.x, step.y


async def click_element(desk: Desk, step: Step) -> str:
    if step.index is None:
        await desk.tab.page.mouse.click(*await _point(desk, step))
        return "Clicked."
    element, target = await _aim(desk, step.index)
    if target["kind"] == "select":  # its open list is drawn outside the page
        return await get_dropdown_options(desk, step)
    try:
        await element.click(**_reach(target))
    except PlaywrightTimeout as error:
        # Only its log tells a click that never happened from one that the page is slow to answer.
        if "performing click action" not in error.message.rpartition("retrying click")[2]:
            raise ToolError(f"[{step.index}] keeps moving or is covered. No click.") from None
    except Error:
        if not desk.tab.is_gone:  # a button may close its own window
            raise
    return f"Clicked [{step.index}]."


async def hover(desk: Desk, step: Step) -> str:
    if step.index is None:
        await desk.tab.page.mouse.move(*await _point(desk, step))
    else:
        element, target = await _aim(desk, step.index)
        await element.hover(**_reach(target))
    return "The pointer is on it."


async def drag(desk: Desk, step: Step) -> str:
    if step.to_index is None and step.x is None and step.y is None:
        raise ToolError("drag needs the argument to_index, or an offset x and y.")
    goal = None if step.to_index is None else (await desk.element(step.to_index))[1]
    element, target = await _aim(desk, step.need("index"))
    await element.hover(**_reach(target))
    x, y = await _location(element, target["position"])
    mouse = desk.tab.page.mouse
    await mouse.down()
    try:
        if goal:
            await goal.scroll_into_view_if_needed(timeout=REACH_MS)
            x, y = await _location(goal)
        # In steps, as libraries take the first moves only as the sign that a drag has begun.
        await mouse.move(x + (step.x or 0), y + (step.y or 0), steps=10)
    finally:
        await mouse.up()
    return f"Dragged [{step.index}]."


async def _location(element: ElementHandle, position: Any = None) -> tuple[float, float]:
    if not (box := await element.bounding_box()):
        raise ToolError("That control is hidden now.")
    position = position or {"x": box["width"] / 2, "y": box["height"] / 2}
    return box["x"] + position["x"], box["y"] + position["y"]


async def input_text(desk: Desk, step: Step) -> str:
    text: str = step.need("text")
    element, target = await _aim(desk, step.need("index"))
    kind = target["kind"]
    if kind == "select":
        return await select_dropdown_option(desk, step)
    if not target["editable"]:
        raise ToolError(f"[{step.index}] takes no text. Try click_element, then send_keys.")
    if kind == "password":  # a form may send itself before the next look
        desk.passwords.add(text)
    if kind in FORMATS:
        if not await call(desk.numbering.frame_of(step.need("index")), "accepts", element, text):
            raise ToolError(
                f"[{step.index}] takes a value like {FORMATS[kind]}. Nothing was typed."
            )
        await element.fill(text.strip(), timeout=REACH_MS)
    else:
        # Key events drive suggestions and input masks. A line break is never sent as Enter.
        typed = re.findall(r"[^\n\r\t]*\Z", text[-1:] if len(text) > KEY_BY_KEY else text)[0]
        await element.fill(text.removesuffix(typed), timeout=REACH_MS)
        await desk.tab.page.keyboard.type(typed)
    return f"Typed into [{step.index}]."


def key_presses(keys: str) -> list[str] | None:
    """Playwright's names for "ctrl+a Delete" and the like. None if it is ordinary text."""
    presses = []
    for chord in re.sub(r"\s*\+\s*(?=\S)", "+", keys).split():
        *held, last = re.split(r"\+(?=.)", chord)
        names = [KEYS.get(name.lower()) for name in held]
        names.append(last.lower() if held and len(last) == 1 else KEYS.get(last.lower()))
        if None in names:
            return None
        presses.append("+".join(map(str, names)))
    return presses or None


async def send_keys(desk: Desk, step: Step) -> str:
    keys, keyboard = step.need("keys"), desk.tab.page.keyboard
    if step.index is not None:
        await (await _aim(desk, step.index))[0].focus()
    if presses := key_presses(keys):
        for press in presses:
            await keyboard.press(press)
        return "Pressed."
    for piece in re.split(r"([\r\n])", keys):
        if piece in ("\r", "\n"):  # it may send the form, and put the password into a URL
            desk.passwords.update((await look(desk.tab, desk.numbering)).passwords)
        await keyboard.type(piece)
    return "That names no key, so it was typed as text."


async def _options(desk: Desk, index: int) -> tuple[ElementHandle, list[dict[str, Any]]]:
    frame, element = await desk.element(index)
    if (options := await call(frame, "options", element)) is None:
        raise ToolError(f"[{index}] is not a select. Click it, then click the option.")
    return element, options


async def get_dropdown_options(desk: Desk, step: Step) -> str:
    _, options = await _options(desk, step.need("index"))
    lines = [
        f"- {option['text']}"
        + " (selected)" * option["selected"]
        + " (disabled)" * option["disabled"]
        for option in options
    ]
    pages = paginate("\n".join(lines), desk.settings.max_content_length)
    heading = desk.show_page(pages, step.page)
    return f"Options of [{step.index}], for select_dropdown_option. {heading}".strip()


async def select_dropdown_option(desk: Desk, step: Step) -> str:
    text: str = step.need("text")
    _, target = await _aim(desk, step.need("index"))
    element, options = await _options(desk, step.need("index"))
    chosen = []
    for wanted in text.splitlines() if target["multiple"] else [text]:
        if (number := _match(options, " ".join(wanted.split()))) is None:
            await get_dropdown_options(desk, step)
            raise ToolError(f"[{step.index}] has no such option to choose. These are its options.")
        chosen.append(number)
    await element.select_option(index=chosen, timeout=REACH_MS)
    return f"Selected it in [{step.index}]."


def _match(options: list[dict[str, Any]], wanted: str) -> int | None:
    for key, fold in (("text", str), ("text", str.casefold), ("value", str)):
        for number, option in enumerate(options):
            if fold(option[key]) == fold(wanted) and not option["disabled"]:
                return number
    return None


async def upload(desk: Desk, step: Step) -> str:
    files = [_payload(desk, name) for name in step.need("path").splitlines() or [""]]
    _, element = await desk.element(step.need("index"))
    if await element.evaluate("field => (field.control ?? field).type === 'file'"):
        await element.set_input_files(files, timeout=REACH_MS)
    else:
        try:
            async with desk.tab.page.expect_file_chooser(timeout=REACH_MS) as opening:
                await click_element(desk, step)
        except PlaywrightTimeout:
            raise ToolError(f"Clicked [{step.index}], but it opened no file chooser.") from None
        await (await opening.value).set_files(files)
        with suppress(ValueError):
            desk.tabs.notes.remove(FILE_CHOOSER)
    return f"Gave {', '.join(file['name'] for file in files)} to [{step.index}]."


def _payload(desk: Desk, name: str) -> FilePayload:
    """Read now: Chromium would open a path later, when it could have become a link to elsewhere."""
    path = desk.workspace.inside(name)
    if not path.is_file():
        raise ToolError(f"There is no file {path}.")
    if path.stat().st_size > MAX_UPLOAD_BYTES:
        raise ToolError(f"{name} is larger than the upload limit of {MAX_UPLOAD_BYTES:,} bytes.")
    kind = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    return {"name": path.name, "mimeType": kind, "buffer": path.read_bytes()}

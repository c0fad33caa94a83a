"""The table of actions, and those that move between pages and within them.

An action returns a sentence of our own. Text from a page goes to `desk.reading`.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from app.exceptions import ToolError
from app.tool.browser import controls, reading
from app.tool.browser.desk import Desk
from app.tool.browser.guard import allowed_url, file_of
from app.tool.browser.screen import picture
from app.tool.browser.scripting import call
from app.tool.browser.step import Step

MAX_WAIT_SECONDS = 60


async def go_to_url(desk: Desk, step: Step) -> str:
    url = await allowed_url(step.need("url"), desk.workspace)
    if url.startswith("file:"):
        path = file_of(url, desk.workspace)
        if not path.exists():
            raise ToolError(f"There is no file {path}.")
        if path.suffix.lower() == ".pdf":
            desk.tabs.pdf = path
            return await reading.extract_content(desk, step)
    tab = desk.tab
    try:
        await tab.go(url)
    except ToolError:
        if not tab.page.is_closed():
            raise
        await (await desk.tabs.open()).go(url)  # it was closed just before, and we learn it now
    return ""


async def go_back(desk: Desk, step: Step) -> str:
    history = await desk.tab.devtools.send("Page.getNavigationHistory")
    earlier = history["entries"][: history["currentIndex"]]
    if all(entry["url"] == "about:blank" for entry in earlier):
        raise ToolError("This tab has no earlier page.")
    await desk.tab.page.go_back(wait_until="commit")
    return ""


async def refresh(desk: Desk, step: Step) -> str:
    await desk.tab.page.reload(wait_until="commit")
    return ""


async def switch_tab(desk: Desk, step: Step) -> str:
    desk.tabs.switch_to(step.need("tab_id"))
    await desk.tab.page.bring_to_front()
    return ""


async def close_tab(desk: Desk, step: Step) -> str:
    if step.tab_id is not None:
        desk.tabs.switch_to(step.tab_id)
    tab_id = desk.tabs.current_id
    await desk.tabs.close(tab_id)
    return f"Closed tab {tab_id}."


async def scroll(desk: Desk, step: Step) -> str:
    down = step.action == "scroll_down"
    if down and desk.has_more and step.index is None and not step.scroll_amount:
        desk.part += 1
        return "This is the next part of the same screen."
    desk.part = 0
    if step.index is None:  # a page that does not scroll may be a shell around a frame
        targets: list[Any] = [(frame, None) for frame in desk.tab.page.frames if frame.url]
    else:
        frame, element = await desk.element(step.index)
        inner = await element.content_frame()
        targets = [(inner, None) if inner else (frame, element)]
    for frame, within in targets:
        moved = await call(frame, "scroll", within, 1 if down else -1, abs(step.scroll_amount or 0))
        if moved:
            return f"Scrolled {'down' if down else 'up'} {abs(int(moved))} px."
        if moved is not None:
            break
    return f"Nothing moved: this is already the {'end' if down else 'top'}."


async def wait(desk: Desk, step: Step) -> str:
    seconds = min(max(3 if step.seconds is None else step.seconds, 0), MAX_WAIT_SECONDS)
    await asyncio.sleep(seconds)
    return f"Waited {seconds:g} s."


async def screenshot(desk: Desk, step: Step) -> str:
    desk.image = await picture(desk.tab)
    path = desk.workspace.save("screenshots/page.jpg", desk.image)
    return f"Saved the screenshot as {path.relative_to(desk.workspace.path).as_posix()}."


ACTIONS: dict[str, Callable[[Desk, Step], Coroutine[Any, Any, str]]] = {
    "go_to_url": go_to_url,
    "open_tab": go_to_url,
    "go_back": go_back,
    "refresh": refresh,
    "switch_tab": switch_tab,
    "close_tab": close_tab,
    "scroll_down": scroll,
    "scroll_up": scroll,
    "wait": wait,
    "screenshot": screenshot,
    "click_element": controls.click_element,
    "hover": controls.hover,
    "drag": controls.drag,
    "input_text": controls.input_text,
    "send_keys": controls.send_keys,
    "upload": controls.upload,
    "get_dropdown_options": controls.get_dropdown_options,
    "select_dropdown_option": controls.select_dropdown_option,
    "scroll_to_text": reading.scroll_to_text,
    "find": reading.find,
    "extract_content": reading.extract_content,
}

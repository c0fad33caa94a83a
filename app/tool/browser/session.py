"""One agent's use of the browser: act, wait for the page, and say what is on screen."""

import asyncio
import re
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import unquote_plus

from playwright.async_api import Error

from app.events import PictureTaken
from app.exceptions import ToolError
from app.runtime import Runtime
from app.text import one_line
from app.tool.base import ToolResult
from app.tool.browser.actions import ACTIONS
from app.tool.browser.chromium import chromium_of
from app.tool.browser.desk import Desk
from app.tool.browser.launch import reason
from app.tool.browser.screen import Screen, encoded, look, paginate, picture
from app.tool.browser.step import Step
from app.tool.browser.tab import LATE, NETWORK_SECONDS
from app.tool.web.untrusted import mark_untrusted

T = TypeVar("T")
PLACEHOLDER_SECONDS = 3
READING = ("extract_content", "find", "wait")
PARAMETER = re.compile(r"(?<=[?&#])([^=&#]*)=([^&#]+)")


def session_of(runtime: Runtime) -> "Session":
    return runtime.resource(Session, lambda: Session(runtime))


class Session:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._chromium = runtime, chromium_of(runtime)
        self._desk = Desk(runtime, self._chromium)
        self._settings, self._tabs = self._desk.settings, self._desk.tabs
        self.numbering = self._desk.numbering
        self._screen = Screen()
        self._seen_tab: int | None = None
        self._turn = asyncio.Lock()

    async def perform(self, step: Step) -> ToolResult:
        if step.action not in ACTIONS:
            raise ToolError(f"There is no action {step.action}. Use one of: {', '.join(ACTIONS)}.")
        return await self._chromium.run(self._perform(step))

    async def snapshot(self) -> tuple[dict[str, Any], str | None]:
        return await self._chromium.run(self._snapshot())

    async def close(self) -> None:
        await self._chromium.run(self._close())

    async def _perform(self, step: Step) -> ToolResult:
        async with self._turn:
            await self._tabs.drop_lost()
            self._desk.begin(step, keep_pdf=step.action in READING)
            problem = None
            try:
                if step.action == "open_tab" or (step.action == "go_to_url" and not self._is_open):
                    await self._desk.open_tab_for(step)
                said = await self._act(step) or ""
            except (ToolError, Error) as error:
                said, problem = "", reason(error) if isinstance(error, Error) else error.message
            await self._refresh()
            self._seen_tab = self._tabs.current_id if self._is_open else None
            report = "\n".join(filter(None, [problem or said, self._state(problem)]))
            image = await self._image_for_model(failed=bool(problem))
            if problem:
                raise ToolError(report)
            return ToolResult(output=report, base64_image=image)

    async def _image_for_model(self, failed: bool) -> str | None:
        """A picture that the model does not get may still be recorded for the user."""
        if self._desk.image:
            return encoded(self._desk.image)
        if self._settings.screenshots and not failed:
            return await self._picture()
        if self._settings.record_pictures and (image := await self._picture()):
            self._chromium.emit(self._runtime, PictureTaken(base64_image=image))
        return None

    @property
    def _is_open(self) -> bool:
        return bool(self._tabs.by_id)

    async def _act(self, step: Step) -> str | None:
        if (question := self._tabs.question) and step.action != "close_tab":
            return await question.answer(step)
        if step.is_blind and self._tabs.current_id != self._seen_tab:
            raise ToolError("Another tab has become the current one. Nothing was done.")
        if step.action == "wait":  # the one action that may outlast the page's time limit
            return await ACTIONS["wait"](self._desk, step)
        return await self._on_page(ACTIONS[step.action](self._desk, step))

    async def _on_page(self, work: Coroutine[Any, Any, T], limits: int = 1) -> T | None:
        """The work's result, or None if a dialog freezes the page first."""
        self._tabs.asked.clear()
        task, asked = asyncio.create_task(work), asyncio.create_task(self._tabs.asked.wait())
        seconds = limits * self._settings.timeout + NETWORK_SECONDS
        try:
            await asyncio.wait([task, asked], timeout=seconds, return_when="FIRST_COMPLETED")
            if task.done():
                return task.result()
            if asked.done():
                return None
        finally:
            task.cancel()
            asked.cancel()
        if self._is_open:
            await self._tabs.close(self._tabs.current_id)
        raise ToolError("The page stopped responding, so its tab was closed.")

    async def _refresh(self) -> None:
        """Look again. A page that navigates or closes under our eyes gets further tries."""
        before, self._screen = self._screen, Screen()
        for tries_left in (2, 1, 0):
            await self._tabs.drop_lost()
            if self._tabs.question or not self._is_open:
                return
            try:
                self._screen = await self._on_page(self._look(before), limits=2) or Screen()
                self._desk.passwords.update(self._screen.passwords)
                return
            except ToolError as error:
                self._tabs.notes.append(error.message)
            except Error as error:
                if not tries_left:
                    self._tabs.notes.append(f"The page cannot be read: {reason(error)}")

    async def _look(self, before: Screen) -> Screen:
        tab = self._tabs.current
        await tab.settle()
        if self._tabs.arriving:
            _, late = await asyncio.wait(self._tabs.arriving, timeout=self._settings.timeout / 2)
            if late:
                self._tabs.notes.append("A download is still running. Use wait until it is saved.")
        if tab is not self._tabs.current:
            tab = self._tabs.current
            await tab.settle()
        screen = await look(tab, self.numbering)
        if tab.url == "about:blank":
            return screen
        if tab.is_new_page and screen.is_thin and await tab.is_busy(LATE):
            await tab.settle(LATE)
            screen = await look(tab, self.numbering)
        deadline = time.monotonic() + PLACEHOLDER_SECONDS
        may_fill = tab.is_new_page or not before.is_placeholder
        while may_fill and screen.is_placeholder and time.monotonic() < deadline:
            await asyncio.sleep(0.1)
            await tab.settle()
            screen = await look(tab, self.numbering)
        return screen

    def _state(self, problem: str | None) -> str:
        lines = [note for note in self._tabs.take_notes() if note != problem]
        if not self._is_open:
            lines += [self._desk.reading] if self._desk.reading else []
            return mark_untrusted("\n".join(lines)) if lines else ""
        lines.append(f"URL: {self._shown(self._tabs.current.url, 500)}")
        if self._screen.title:
            lines.append(f"Title: {one_line(self._screen.title, 200)}")
        lines.append(f"Tabs: {self._tab_list()}")
        if question := self._tabs.question:
            return mark_untrusted("\n".join(lines + question.lines))
        lines.append(f"Scroll: {self._screen.position}")
        if self._screen.covered:
            lines.append(f"Left out: {self._screen.covered} controls that something covers")
        return mark_untrusted("\n".join([*lines, "", self._body()]))

    def _body(self) -> str:
        desk = self._desk
        if desk.reading and not desk.with_screen:
            return desk.reading
        parts = paginate("\n".join(self._screen.lines), self._settings.max_state_length)
        desk.part = min(desk.part, len(parts) - 1)
        desk.has_more = desk.part + 1 < len(parts)
        more = "(This screen goes on: scroll_down shows the rest.)" if desk.has_more else ""
        shown = parts[desk.part] or "(The screen shows no text.)"
        return "\n".join(filter(None, [desk.reading and f"{desk.reading}\n\nScreen:", shown, more]))

    def _tab_list(self) -> str:
        urls = {tab_id: self._shown(tab.url, 80) for tab_id, tab in self._tabs.by_id.items()}
        urls[self._tabs.current_id] = "(current)"
        return ", ".join(f"{tab_id} {url}" for tab_id, url in sorted(urls.items()))

    def _shown(self, url: str, limit: int) -> str:
        """A form that is sent with GET puts its password into the URL."""

        def mask(parameter: re.Match[str]) -> str:
            name, value = parameter.groups()
            named = re.search(r"passw|pwd|^pass$", name, re.IGNORECASE)
            secret = named or unquote_plus(value) in self._desk.passwords
            return f"{name}=(hidden)" if secret else parameter[0]

        return one_line(PARAMETER.sub(mask, re.sub(r"^(\w+://)[^/?#]*@", r"\1", url)), limit)

    async def _picture(self) -> str | None:
        if self._is_open and not self._tabs.question:
            with suppress(Error, ToolError):
                image = await self._on_page(picture(self._tabs.current))
                return encoded(image) if image else None
        return None

    async def _snapshot(self) -> tuple[dict[str, Any], str | None]:
        async with self._turn:
            await self._refresh()
            self._seen_tab = self._tabs.current_id
            url = self._shown(self._tabs.current.url, 500)
            screen, question, image = self._screen, self._tabs.question, await self._picture()
            state = {
                "url": url,
                "title": screen.title,
                "tabs": [
                    {"page_id": tab_id, "url": self._shown(tab.url, 500)}
                    for tab_id, tab in sorted(self._tabs.by_id.items())
                ],
                "interactive_elements": "\n".join(question.lines if question else screen.lines),
                "scroll_info": {
                    "pixels_above": screen.above,
                    "pixels_below": screen.below,
                    "total_height": screen.above + screen.height + screen.below,
                },
                "viewport_height": screen.height,
            }
            return state, image

    async def _close(self) -> None:
        for task in self._tabs.arriving:
            task.cancel()
        for tab_id in list(self._tabs.by_id):
            await self._tabs.close(tab_id)

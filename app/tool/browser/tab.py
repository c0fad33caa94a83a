"""One page, and knowing when it has finished reacting."""

import asyncio
import time
from contextlib import suppress
from typing import Any, Self

from playwright.async_api import CDPSession, Error, Frame, Page, Request, Response

from app.exceptions import ToolError
from app.tool.browser.launch import reason
from app.tool.browser.scripting import call

CONTENT = {"document", "xhr", "fetch", "script", "stylesheet"}
LAYOUT = {"image", "font"}
"""An icon has no size, and is no control, until its picture is there. They get a short wait."""
POLL_SECONDS = 0.015
NETWORK_SECONDS = 5
"""The longest wait for a page's own requests, and for a pop-up or download that it announced."""
SOON, LATE = 0.5, 2.5
"""Timers due within SOON are part of a reaction. Those within LATE may fill an empty page."""
REFUSED = "it leads to a link-local address or to a file outside the workspace"


class Tab:
    def __init__(self, page: Page, devtools: CDPSession, timeout: float) -> None:
        self.page, self.devtools, self.timeout = page, devtools, timeout
        self.notes: list[str] = []
        """What happened that the screen does not show."""
        self.crashed = False
        self.is_new_page = True
        self._began = self._loaded = time.monotonic()
        self._requests: set[Request] = set()
        self._navigation: Request | None = None
        self._requested_url = page.url
        self._announced = self._arrived = False
        """Of a pop-up or download."""
        self._unresolved = False
        """A navigation has failed, and has yet to become a download or an error page."""

        page.on("request", self._started)
        page.on("response", self._answered)
        page.on("requestfinished", self._ended)
        page.on("requestfailed", self._failed)
        page.on("framenavigated", self._navigated)
        page.on("popup", self._arrive)
        page.on("download", self._arrive)
        page.on("crash", self._crash)
        devtools.on("Page.windowOpen", self._announce)

    @classmethod
    async def adopt(cls, page: Page, timeout: float) -> Self:
        tab = cls(page, await page.context.new_cdp_session(page), timeout)
        page.set_default_navigation_timeout(timeout * 1000)
        await tab.devtools.send("Page.enable")
        return tab

    @property
    def is_gone(self) -> bool:
        return self.crashed or self.page.is_closed()

    @property
    def _shows_error(self) -> bool:
        return self.page.url.startswith("chrome-error:")

    @property
    def url(self) -> str:
        return self._requested_url if self._shows_error else self.page.url

    def begin(self) -> None:
        """From here on, what the page starts counts as its reaction to an action."""
        self._began = time.monotonic()
        self._requests.clear()
        self._announced = self._arrived = self._unresolved = self.is_new_page = False

    async def go(self, url: str) -> None:
        try:
            await self.page.goto(url, wait_until="commit")
        except Error as error:
            if "Download is starting" in error.message:
                self._announced = True
            elif "interrupted by another navigation" not in error.message:
                await self._stop_loading()
                raise ToolError(f"The page did not open: {self._explain(reason(error))}.") from None

    def _explain(self, failure: str) -> str:
        if "ERR_ACCESS_DENIED" in failure:
            return f"refused, as {REFUSED}"
        if failure.startswith("Timeout"):
            return f"no answer within {self.timeout:g} s"
        return failure.partition(" at ")[0]

    async def settle(self, timers: float = SOON, since_load: bool = False) -> None:
        """Wait until the page is at rest. Each reason to wait has its own limit."""
        if since_load:
            self._began = self._loaded
        limits = {"navigating": self.timeout, "loading": NETWORK_SECONDS, "moving": timers + 0.5}
        spent = dict.fromkeys(limits, 0.0)
        clock = time.monotonic()
        while not self.is_gone and (activity := await self._activity(timers)):
            await asyncio.sleep(POLL_SECONDS)
            spent[activity] += time.monotonic() - clock
            clock = time.monotonic()
            if spent[activity] > limits[activity]:
                if activity == "navigating":
                    self.notes.append(f"The next page gave no answer within {self.timeout:g} s.")
                    await self._stop_loading()
                elif activity == "loading":
                    self.notes.append("The page is still loading. Use wait to see more.")
                return

    async def _activity(self, timers: float) -> str | None:
        doing = None if self._navigation else await self._doing(timers)
        self._announced |= doing == "download"
        loads = {request.resource_type for request in self._requests}
        if self._navigation:
            return "navigating"
        awaited = self._unresolved or (self._announced and not self._arrived)
        if doing == "loading" or loads & CONTENT or awaited:
            return "loading"
        return "moving" if doing or loads else None

    async def is_busy(self, timers: float) -> bool:
        return await self._doing(timers) == "moving"

    async def _doing(self, timers: float) -> str | None:
        since = time.monotonic() - self._began
        try:
            asking = call(self.page.main_frame, "busy", since * 1000, timers * 1000)
            doing: str | None = await asyncio.wait_for(asking, NETWORK_SECONDS)
        except (Error, TimeoutError):  # between two documents there is nobody to ask
            return "loading"
        return doing

    async def _stop_loading(self) -> None:
        if self._navigation:
            self._navigation = None
            with suppress(Error):
                await self.devtools.send("Page.stopLoading")

    async def close(self) -> None:
        with suppress(Error, TimeoutError):
            await asyncio.wait_for(self.page.close(), NETWORK_SECONDS)

    def _started(self, request: Request) -> None:
        if request.is_navigation_request() and request.frame is self.page.main_frame:
            self._navigation, self._requested_url, self._unresolved = request, request.url, False
        elif request.resource_type in CONTENT | LAYOUT:
            self._requests.add(request)

    def _answered(self, response: Response) -> None:
        if response.request is self._navigation and response.status >= 400:
            self.notes.append(f"The server answered with HTTP status {response.status}.")
        elif response.request is self._navigation and response.status == 204:
            self._navigation = None

    def _ended(self, request: Request) -> None:
        self._requests.discard(request)
        if request is self._navigation:
            self._navigation = None

    def _failed(self, request: Request) -> None:
        if request is self._navigation:
            aborted = "ERR_ABORTED" in (request.failure or "")
            self._unresolved = not (self._arrived if aborted else self._shows_error)
            if not aborted:
                self.notes.append(f"The page did not open: {self._explain(request.failure or '')}.")
        self._ended(request)

    def _navigated(self, frame: Frame) -> None:
        if frame is self.page.main_frame:
            self.is_new_page, self._loaded, self._unresolved = True, self._began, False
            if self._navigation and self._navigation.url == frame.url.partition("#")[0]:
                self._navigation = None
                self._requests.clear()

    def _announce(self, _: Any) -> None:
        self._announced = True

    def _arrive(self, _: Any) -> None:
        self._arrived, self._unresolved = True, False

    def _crash(self, _: Any) -> None:
        self.crashed = True

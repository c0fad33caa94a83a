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
        self._announced = self._arrived = False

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

    def begin(self) -> None:
        """From here on, what the page starts counts as its reaction to an action."""
        self._began = time.monotonic()
        self._requests.clear()
        self._announced = self._arrived = self.is_new_page = False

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
        start = active = time.monotonic()
        while not self.is_gone:
            now = time.monotonic()
            if self._navigation:
                if now - start > self.timeout:
                    self.notes.append(f"The next page gave no answer within {self.timeout:g} s.")
                    return await self._stop_loading()
                active = now
            else:
                doing = await self._doing(timers)
                self._announced |= doing == "download"
                waiting = self._requests or (self._announced and not self._arrived)
                if waiting or doing == "loading":
                    if now - start > NETWORK_SECONDS:
                        self.notes.append("The page is still loading. Use wait to see more.")
                        return None
                    active = now
                elif not self._navigation and (doing != "moving" or now - active > timers + 0.5):
                    return None
            await asyncio.sleep(POLL_SECONDS)
        return None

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
            self._navigation = request
        elif request.resource_type in CONTENT:
            self._requests.add(request)

    def _answered(self, response: Response) -> None:
        if response.request is self._navigation and response.status >= 400:
            self.notes.append(f"The server answered with HTTP status {response.status}.")

    def _ended(self, request: Request) -> None:
        self._requests.discard(request)
        if request is self._navigation:
            self._navigation = None

    def _failed(self, request: Request) -> None:
        if request is self._navigation:
            failure = request.failure or ""
            # An aborted navigation turns into a download, any other into an error page.
            self._announced = True
            if "ERR_ABORTED" not in failure:
                self.notes.append(f"The page did not open: {self._explain(failure)}.")
        self._ended(request)

    def _navigated(self, frame: Frame) -> None:
        if frame is self.page.main_frame:
            self.is_new_page, self._loaded = True, self._began
            if self._navigation and self._navigation.url == frame.url.partition("#")[0]:
                self._navigation = None
                self._requests.clear()
            self._arrived |= frame.url.startswith("chrome-error:")

    def _announce(self, _: Any) -> None:
        self._announced = True

    def _arrive(self, _: Any) -> None:
        self._arrived = True

    def _crash(self, _: Any) -> None:
        self.crashed = True

"""The one browser of a run. It starts on first use, and again after a crash."""

import asyncio
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from playwright.async_api import BrowserContext, Error, Page, async_playwright

from app.events import Event, Notice
from app.exceptions import ToolError
from app.runtime import Runtime
from app.tool.browser import launch
from app.tool.browser.guard import Guard
from app.tool.browser.scripting import SOURCE

T = TypeVar("T")
CLOSE_SECONDS = 10
LOGIN_SECONDS = 30 * 24 * 3600


def chromium_of(runtime: Runtime) -> "Chromium":
    return runtime.root.resource(Chromium, lambda: Chromium(runtime.root))


class Chromium:
    """Playwright lives on a loop of its own: the caller's may be unable to start processes."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._context: BrowserContext | None = None
        self._opened = AsyncExitStack()
        self._starting = asyncio.Lock()
        self._missing: launch.NoBrowser | None = None
        self._told: set[str] = set()
        self._callers_loop = asyncio.get_running_loop()
        self._closing = asyncio.Event()
        if sys.platform == "win32":
            self._loop: asyncio.AbstractEventLoop = asyncio.ProactorEventLoop()
        else:
            self._loop = asyncio.SelectorEventLoop()
        self._thread = threading.Thread(target=self._serve, name="browser", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Everything that touches Playwright goes through here."""
        self._callers_loop = asyncio.get_running_loop()
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    def notify(self, text: str) -> None:
        """Tell the user, once."""
        if text not in self._told:
            self._told.add(text)
            self.emit(self._runtime, Notice(text=text))

    def emit(self, runtime: Runtime, event: Event) -> None:
        if not self._callers_loop.is_closed():
            self._callers_loop.call_soon_threadsafe(runtime.emit, event)

    async def new_page(self) -> Page:
        # Shielded, since a launch that is cancelled halfway would leave a process behind.
        context = await asyncio.shield(self._ensure_started())
        try:
            return await context.new_page()
        except Error:  # it died so recently that no event has said so yet
            self._forget(context)
            return await (await asyncio.shield(self._ensure_started())).new_page()

    def has_lost(self, page: Page) -> bool:
        return page.context is not self._context

    async def _ensure_started(self) -> BrowserContext:
        async with self._starting:
            if self._missing:
                raise ToolError(f"{self._missing.message} The user knows. Work without a browser.")
            if self._context is None:
                await self._opened.aclose()
                try:
                    self._context = await self._start()
                except launch.NoBrowser as error:
                    self._missing = error
                    self.notify(error.message)
                    raise
            return self._context

    async def _start(self) -> BrowserContext:
        profile = self._lock_profile()
        # When this process dies, Playwright's driver sees its pipe close and ends the browser.
        playwright = await async_playwright().start()
        self._opened.push_async_callback(_briefly, playwright.stop)
        settings = self._runtime.settings.browser_config
        context = await launch.open_context(playwright.chromium, settings, profile, self.notify)
        assert context.browser
        self._opened.push_async_callback(_briefly, context.browser.close)
        if profile:
            self._opened.push_async_callback(_briefly, lambda: _keep_logins(context))
        context.on("close", lambda _: self._forget(context))
        await Guard(self._runtime.workspace).watch(context.browser)
        await context.add_init_script(SOURCE)
        return context

    def _forget(self, context: BrowserContext) -> None:
        if self._context is context:
            self._context = None

    def _lock_profile(self) -> Path | None:
        settings = self._runtime.settings
        if not settings.browser_config.profile:
            return None
        folder = settings.home / "browser" / Path(settings.browser_config.profile).expanduser()
        lock = FileLock(folder / "openmanus.lock", blocking=False)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._opened.enter_context(lock)
        except Timeout:
            raise launch.profile_in_use(folder) from None
        except OSError as error:
            raise ToolError(f"Cannot use the browser profile {folder}: {error.strerror}.") from None
        return folder

    async def close(self) -> None:
        try:
            await self.run(self._shut_down())
        finally:
            self._loop.call_soon_threadsafe(self._closing.set)
        await asyncio.to_thread(self._thread.join, CLOSE_SECONDS)

    async def _shut_down(self) -> None:
        await _briefly(self._starting.acquire)  # a launch may be under way
        await self._opened.aclose()


async def _briefly(close: Callable[[], Awaitable[object]]) -> None:
    """Closing must go on when the browser is already dead, or does not answer."""
    with suppress(Error, TimeoutError):
        await asyncio.wait_for(close(), CLOSE_SECONDS)


async def _keep_logins(context: BrowserContext) -> None:
    """Many logins are session cookies, which Chromium drops when it closes."""
    expiry = time.time() + LOGIN_SECONDS
    cookies: list[Any] = await context.cookies()
    await context.add_cookies([c | {"expires": expiry} for c in cookies if c["expires"] < 0])
    await context.close()

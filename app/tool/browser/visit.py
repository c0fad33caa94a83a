"""The browser for the rest of the framework: one page's HTML, and a check that it starts."""

import asyncio

from playwright.async_api import Error

from app.config import Settings
from app.exceptions import ToolError
from app.runtime import Runtime
from app.tool.browser.chromium import Chromium, chromium_of
from app.tool.browser.guard import allowed_url
from app.tool.browser.launch import reason
from app.tool.browser.tab import Tab


async def page_html(runtime: Runtime, url: str) -> str:
    """Load `url` in a tab of its own, and return its HTML once its scripts have filled it."""
    chromium, timeout = chromium_of(runtime), runtime.settings.browser_config.timeout
    return await chromium.run(_html(chromium, await allowed_url(url, runtime.workspace), timeout))


async def _html(chromium: Chromium, url: str, timeout: float) -> str:
    try:
        async with await chromium.new_page() as page, asyncio.timeout(2 * timeout):
            page.on("popup", lambda popup: popup.close())
            tab = await Tab.adopt(page, timeout)
            await tab.go(url)
            await tab.settle()
            return await page.content()
    except TimeoutError:
        raise ToolError("The page stopped responding.") from None
    except Error as error:
        raise ToolError(f"The page cannot be read: {reason(error)}") from None


async def check_browser(settings: Settings) -> str:
    """Start the browser and return its version, or raise a `ToolError` that gives the fix."""

    async def version(chromium: Chromium) -> str:
        async with await chromium.new_page() as page:
            assert page.context.browser
            return f"Chromium {page.context.browser.version}"

    async with Runtime(settings) as runtime:
        chromium = chromium_of(runtime)
        return await chromium.run(version(chromium))

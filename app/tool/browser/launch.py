"""Finds a browser and starts it, or connects to one that is running."""

import asyncio
import os
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from playwright.async_api import BrowserContext, BrowserType, Error

from app.config.browser import BrowserSettings
from app.exceptions import ToolError

COMMANDS = [
    "google-chrome-stable",
    "google-chrome",
    "microsoft-edge",
    "chromium",
    "chromium-browser",
]
LOCATIONS = [
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    *(
        rf"%{root}%\{program}"
        for program in (
            r"Google\Chrome\Application\chrome.exe",
            r"Microsoft\Edge\Application\msedge.exe",
        )
        for root in ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
    ),
]
INSTALL = ["-m", "playwright", "install", "--no-shell", "chromium"]
INSTALL_SECONDS = 600
SANDBOX_FAILURES = ("sandboxing failed", "No usable sandbox", "SUID sandbox", "new namespace")
WIDTH, HEIGHT = 1280, 900
"""The largest screenshot that providers pass on unscaled, so that x and y in it are right."""

Notify = Callable[[str], None]


class NoBrowser(ToolError):
    """Only the user can put this right, so trying again is of no use."""

    def __init__(self, cause: str) -> None:
        command = shlex.join([sys.executable, *INSTALL, "--with-deps"])
        super().__init__(f"{cause} To fix it, install Chrome or run: {command}")


def reason(error: Error) -> str:
    """Playwright's message without the name of the call and without its log."""
    first_line = error.message.partition("\n")[0]
    return first_line.partition(": ")[2].removeprefix("Error: ") or first_line


def has_display() -> bool:
    always = sys.platform in ("win32", "darwin")
    return always or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


async def executable(chromium: BrowserType, settings: BrowserSettings, notify: Notify) -> str:
    if chosen := settings.chrome_instance_path:
        if found := shutil.which(os.path.expanduser(chosen)):
            return found
        raise ToolError(f"[browser] chrome_instance_path is not a program: {chosen}")
    for candidate in (*COMMANDS, *LOCATIONS, chromium.executable_path):
        if found := shutil.which(os.path.expandvars(candidate)):
            return found
    notify("No Chrome, Edge or Chromium was found. Downloading Playwright's Chromium, once.")
    if not await _install():
        raise NoBrowser("No browser is installed, and the download failed.")
    return chromium.executable_path


async def _install() -> bool:
    quiet = asyncio.subprocess.DEVNULL
    # -P: a playwright.py in the current folder must not be run.
    installer = await asyncio.create_subprocess_exec(
        sys.executable, "-P", *INSTALL, stdin=quiet, stdout=quiet, stderr=quiet
    )
    try:
        return await asyncio.wait_for(installer.wait(), INSTALL_SECONDS) == 0
    except TimeoutError:
        return False
    finally:
        if installer.returncode is None:
            installer.terminate()


async def open_context(
    chromium: BrowserType, settings: BrowserSettings, profile: Path | None, notify: Notify
) -> BrowserContext:
    options: dict[str, Any] = {"viewport": {"width": WIDTH, "height": HEIGHT}}
    if settings.proxy and settings.proxy.server:
        options["proxy"] = settings.proxy.model_dump(exclude_none=True)
    if settings.disable_security:
        options |= {"ignore_https_errors": True, "bypass_csp": True}
    if settings.cdp_url or settings.wss_url:
        return await _connect(chromium, settings, options)

    program: dict[str, Any] = {
        "executable_path": await executable(chromium, settings, notify),
        "headless": settings.headless or not has_display(),
        "args": [
            "--disable-auto-reload",
            *(["--disable-web-security"] if settings.disable_security else []),
            *settings.extra_chromium_args,
        ],
        "handle_sigint": False,  # Ctrl-C ends a request, and the next one needs the browser
    }

    async def start(sandbox: bool) -> BrowserContext:
        if profile:
            return await chromium.launch_persistent_context(
                profile, chromium_sandbox=sandbox, **program, **options
            )
        browser = await chromium.launch(chromium_sandbox=sandbox, **program)
        return await browser.new_context(**options)

    try:
        if _may_have_sandbox():
            try:
                return await start(sandbox=True)
            except Error as error:
                if not any(sign in error.message for sign in SANDBOX_FAILURES):
                    raise
        notify("Chromium's own sandbox cannot start here, so the browser runs without it.")
        return await start(sandbox=False)
    except Error as error:
        if "ProcessSingleton" in error.message or "existing browser session" in error.message:
            raise profile_in_use(profile) from None
        printed = [line.partition("[err]")[2] for line in error.message.splitlines()]
        cause = next(filter(None, reversed(printed)), reason(error)).strip().rstrip(".")
        raise NoBrowser(f"{program['executable_path']} did not start: {cause}.") from None


def _may_have_sandbox() -> bool:
    return sys.platform != "linux" or os.geteuid() != 0  # Chromium refuses it to root


def profile_in_use(profile: Path | None) -> ToolError:
    return ToolError(
        f"The browser profile {profile} is in use by another run or browser."
        " Close that one, or set another [browser] profile."
    )


async def _connect(
    chromium: BrowserType, settings: BrowserSettings, options: dict[str, Any]
) -> BrowserContext:
    timeout = settings.timeout * 1000
    try:
        if settings.cdp_url:
            browser = await chromium.connect_over_cdp(settings.cdp_url, timeout=timeout)
        else:
            browser = await chromium.connect(settings.wss_url or "", timeout=timeout)
    except Error as error:
        key = "cdp_url" if settings.cdp_url else "wss_url"
        cause = reason(error).partition("?")[0]  # hosted browsers take their key in the query
        raise ToolError(f"No browser answers at [browser] {key}: {cause}") from None
    # People attach to a browser for its logins, but only a new context can have a proxy.
    if browser.contexts and "proxy" not in options:
        return browser.contexts[0]
    return await browser.new_context(**options)

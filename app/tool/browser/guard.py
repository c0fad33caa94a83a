"""Where the browser may go. Each request of each tab passes here, and so does each redirect."""

import asyncio
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from playwright.async_api import Browser, CDPSession, Error

from app.exceptions import ToolError
from app.tool.web import addresses
from app.workspace import Workspace

HAS_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+:(?!\d+(?:[/?#]|$))", re.IGNORECASE)
LOCAL_HOST = re.compile(r"(localhost|[\d.]+|\[.*\])([:/?#]|$)|[^/]*:(?!443\b)\d+", re.IGNORECASE)
VERDICT_SECONDS = 30


def file_of(url: str, workspace: Workspace) -> Path:
    """The file behind a `file:` URL, which must be in the workspace."""
    try:
        parts = urlsplit(url)
        host = "" if parts.netloc == "localhost" else parts.netloc
        # Models write file://report.html, with the name in the place of a host.
        return workspace.inside(url2pathname(host + parts.path))
    except (ValueError, OSError) as error:
        raise ToolError(f"{url} is not a usable file URL: {error}.") from None


async def allowed_url(wanted: str, workspace: Workspace) -> str:
    """The URL for what a model asks for: a URL, a bare host, or a file in the workspace."""
    url = wanted.strip()
    if not url:
        raise ToolError("The url is empty.")
    if not HAS_SCHEME.match(url):
        if _is_path(url, workspace):
            url = workspace.inside(url).as_uri()
        else:
            url = f"{'http' if LOCAL_HOST.match(url) else 'https'}://{url}"
    scheme = url.partition(":")[0].lower()
    if scheme == "file":
        location, rest = re.findall(r"([^?#]*)(.*)", url)[0]
        return file_of(location, workspace).as_uri() + str(rest)
    if scheme in ("http", "https"):
        await addresses.check_url(url)
    elif scheme != "data" and url != "about:blank":
        raise ToolError(f"Refused: the browser opens http, https and file URLs, not {scheme}:.")
    return url


def _is_path(text: str, workspace: Workspace) -> bool:
    with suppress(OSError):
        return bool(re.match(r"[./\\]|.:", text)) or (workspace.path / text).is_file()
    return False


class Guard:
    """Playwright's own routing sees no redirects, so this intercepts in the browser itself."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._verdicts: dict[str, tuple[float, asyncio.Task[None]]] = {}
        self._devtools: CDPSession

    async def watch(self, browser: Browser) -> None:
        self._devtools = await browser.new_browser_cdp_session()
        self._devtools.on("Fetch.requestPaused", self._decide)
        responses = {"resourceType": "Document", "requestStage": "Response"}
        await self._devtools.send("Fetch.enable", {"patterns": [{"urlPattern": "*"}, responses]})

    async def _decide(self, paused: dict[str, Any]) -> None:
        command, details = "Fetch.continueRequest", {}
        if "responseHeaders" in paused:
            if details := _pdf_as_download(paused):
                command = "Fetch.continueResponse"
        elif not await self._allows(paused["request"]["url"]):
            command, details = "Fetch.failRequest", {"errorReason": "AccessDenied"}
        with suppress(Error):  # its tab may have closed in the meantime
            await self._devtools.send(command, {"requestId": paused["requestId"], **details})

    async def _allows(self, url: str) -> bool:
        try:
            if url.startswith("file:"):
                file_of(url, self._workspace)
                return url.startswith("file:///")  # with a host it is a network share
            await asyncio.shield(self._verdict(url))
        except ToolError:
            return False
        return True

    def _verdict(self, url: str) -> asyncio.Task[None]:
        """One look-up serves all of a page's requests to a host."""
        host, now = addresses.host_of(url), time.monotonic()
        addresses.check_host(host)
        if host not in self._verdicts or self._verdicts[host][0] < now:
            check = asyncio.create_task(addresses.check_url(url))
            self._verdicts[host] = (now + VERDICT_SECONDS, check)
        return self._verdicts[host][1]


def _pdf_as_download(paused: dict[str, Any]) -> dict[str, Any]:
    """No script can read Chromium's PDF viewer, but a saved PDF can be read."""
    headers = paused["responseHeaders"]
    values = {header["name"].lower(): header["value"] for header in headers}
    if "application/pdf" not in values.get("content-type", "").lower():
        return {}
    _, separator, file_name = values.get("content-disposition", "").partition(";")
    others = [header for header in headers if header["name"].lower() != "content-disposition"]
    attachment = {"name": "Content-Disposition", "value": f"attachment{separator}{file_name}"}
    return {"responseCode": paused["responseStatusCode"], "responseHeaders": [*others, attachment]}

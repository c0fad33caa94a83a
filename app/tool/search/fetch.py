"""Reads a page as Markdown, within limits on size and time."""

import asyncio
from dataclasses import dataclass
from typing import Any

import httpx2

from app.exceptions import ToolError
from app.runtime import Runtime
from app.sandbox.text import BOM, decode
from app.tool.search.blocking import check_status
from app.tool.search.http import client, reason
from app.tool.web.addresses import check_host, check_url, leads_inward
from app.tool.web.markdown import html_to_markdown, is_pdf, pdf_to_markdown

MAX_REDIRECTS = 10


@dataclass(frozen=True)
class Page:
    url: str
    """After redirects."""
    text: str


async def fetch_page(url: str, runtime: Runtime) -> Page:
    """Raises `ToolError` with the reason when the page cannot be read."""
    deadline = runtime.settings.search_config.fetch_timeout
    try:
        async with asyncio.timeout(deadline):
            response, content = await _download(url, runtime)
            text = await asyncio.to_thread(_as_text, response, content)
    except Exception as error:  # one bad page must not cost the others
        raise ToolError(reason(error, deadline)) from None
    if not text.strip():
        raise ToolError("it has no text until its scripts run; the browser can read it")
    return Page(str(response.url), text)


async def _download(url: str, runtime: Runtime) -> tuple[httpx2.Response, bytes]:
    limit = runtime.settings.search_config.max_page_bytes
    too_big = ToolError(f"larger than the limit of {limit} bytes")
    for _ in range(MAX_REDIRECTS + 1):
        await check_url(url)
        async with client(runtime).stream(
            "GET", url, extensions={"trace": _check_peer}
        ) as response:
            if response.next_request:
                target = str(response.next_request.url)
                if leads_inward(url, target):
                    raise ToolError("Refused: it redirects to this machine or its network.")
                url = target
                continue
            check_status(response.status_code)
            if int(response.headers.get("content-length", 0)) > limit:
                raise too_big
            content = bytearray()
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > limit:
                    raise too_big
            return response, bytes(content)
    raise ToolError(f"more than {MAX_REDIRECTS} redirects")


async def _check_peer(step: str, details: dict[str, Any]) -> None:
    """A name can resolve differently the second time, so check again before anything is sent."""
    if step == "connection.connect_tcp.complete":
        connection = details["return_value"]
        try:
            check_host(connection.get_extra_info("server_addr")[0])
        except ToolError:
            await connection.aclose()
            raise


def _as_text(response: httpx2.Response, content: bytes) -> str:
    kind = response.headers.get("content-type", "text/html").partition(";")[0].strip().lower()
    if is_pdf(content):
        return pdf_to_markdown(content)
    if not (kind.startswith("text/") or kind.endswith(("json", "xml"))):
        raise ToolError(f"it is {kind}, not text")
    charset = response.charset_encoding and response.encoding
    text = (content.decode(charset, "replace") if charset else decode(content)).removeprefix(BOM)
    return html_to_markdown(text, str(response.url), main_only=True) if "html" in kind else text

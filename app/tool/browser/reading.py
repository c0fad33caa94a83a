"""The actions that read beyond the screen. None of them asks a model."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path

from playwright.async_api import Error, Frame

from app.exceptions import ToolError
from app.text import one_line
from app.tool.browser.desk import Desk
from app.tool.browser.screen import paginate
from app.tool.browser.scripting import call
from app.tool.browser.step import Step
from app.tool.browser.tab import LATE, NETWORK_SECONDS
from app.tool.relevance import best_pages
from app.tool.web.markdown import html_to_markdown, pdf_to_markdown

MATCHES_PER_PAGE = 15
MAX_PDF_BYTES = 200_000_000


async def extract_content(desk: Desk, step: Step) -> str:
    text = await (_pdf_text(desk, desk.tabs.pdf) if desk.tabs.pdf else _page_text(desk))
    pages = paginate(text, desk.settings.max_content_length)
    heading = desk.show_page(pages, step.page)
    if pages[1:] and step.goal and (best := await asyncio.to_thread(best_pages, pages, step.goal)):
        heading += f" The goal's words are mostly on page {', '.join(map(str, best))}."
    subject = "the PDF" if desk.tabs.pdf else "the web page"
    return f"The text of {subject}. {heading}".strip()


async def _pdf_text(desk: Desk, pdf: Path) -> str:
    path = desk.workspace.inside(pdf)
    if not path.is_file() or (status := path.stat()).st_size > MAX_PDF_BYTES:
        raise ToolError(f"The PDF is gone, or larger than the limit of {MAX_PDF_BYTES:,} bytes.")
    version = f"{path} {status.st_mtime_ns}"
    if desk.converted[0] != version:
        desk.converted = (version, await asyncio.to_thread(pdf_to_markdown, path.read_bytes()))
    return desk.converted[1]


async def _arrived_whole(desk: Desk) -> None:
    """A screen can be shown early, but what is read as the whole page must be all there."""
    with suppress(Error):  # the state then says that it is still loading
        limit = desk.settings.timeout / 2 * 1000
        await desk.tab.page.wait_for_load_state("domcontentloaded", timeout=limit)


async def _page_text(desk: Desk) -> str:
    await _arrived_whole(desk)
    await desk.tab.settle(LATE, since_load=True)
    main, *others = await _shown_frames(desk.tab.page.main_frame)
    html = await call(main, "html")
    for frame in others:
        with suppress(Error, TimeoutError):
            html += "<hr>" + await asyncio.wait_for(call(frame, "html"), NETWORK_SECONDS)
    if desk.converted[0] != html:
        desk.converted = (html, await asyncio.to_thread(html_to_markdown, html))
    return desk.converted[1]


async def _shown_frames(frame: Frame) -> list[Frame]:
    frames = [frame]
    for child in frame.child_frames:
        with suppress(Error):  # it may be removed at any time
            if child.url and await (await child.frame_element()).is_visible():
                frames += await _shown_frames(child)
    return frames


async def _matches(desk: Desk, text: str, skip: int, limit: int) -> tuple[int, list[str]]:
    """How many places have `text`, and a line for some of them. The first is scrolled to."""
    await _arrived_whole(desk)
    total, lines = 0, list[str]()
    for frame in await _shown_frames(desk.tab.page.main_frame):
        wanted = {"skip": max(skip - total, 0), "limit": limit - len(lines), "reveal": not lines}
        found = await call(frame, "find", desk.numbering.next, text, wanted)
        total += found["total"]
        for line in found["lines"]:
            desk.numbering.bind(line["index"], frame, line["text"])
            lines.append(line["text"])
    return total, lines


def _wanted(step: Step) -> str:
    if not (text := str(step.query or step.need("text")).strip()):
        raise ToolError("The text to look for is empty.")
    return text


async def scroll_to_text(desk: Desk, step: Step) -> str:
    total, _ = await _matches(desk, _wanted(step), skip=0, limit=1)
    if not total:
        raise ToolError("That text is not on this page.")
    return f"Scrolled to the first of {total} places." if total > 1 else "Scrolled to it."


async def find(desk: Desk, step: Step) -> str:
    text, number = _wanted(step), max(step.page or 1, 1)
    skip = (number - 1) * MATCHES_PER_PAGE
    if desk.tabs.pdf:
        total, lines = await _pdf_matches(desk, desk.tabs.pdf, text, skip)
    else:
        total, lines = await _matches(desk, text, skip, MATCHES_PER_PAGE)
    desk.reading, desk.with_screen = "\n".join(lines), not desk.tabs.pdf
    more = f" For more, repeat with page={number + 1}." if total > skip + MATCHES_PER_PAGE else ""
    return f"Matches: {total}.{more}"


async def _pdf_matches(desk: Desk, pdf: Path, text: str, skip: int) -> tuple[int, list[str]]:
    pattern = re.compile(r"\s*".join(map(re.escape, text.split())), re.IGNORECASE)
    pages = paginate(await _pdf_text(desk, pdf), desk.settings.max_content_length)
    found = [(n, match) for n, page in enumerate(pages, 1) for match in pattern.finditer(page)]
    return len(found), [
        f"extract_content page {n}: {one_line(m.string[max(m.start() - 80, 0) : m.end() + 120])}"
        for n, m in found[skip : skip + MATCHES_PER_PAGE]
    ]

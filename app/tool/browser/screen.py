"""What is on a tab's screen, as lines of text."""

import asyncio
import base64
import re
from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import Error, Frame

from app.tool.browser.numbering import Numbering
from app.tool.browser.scripting import call, call_for_element
from app.tool.browser.tab import NETWORK_SECONDS, Tab

Line = dict[str, Any]
"""`text`; for a control also `index` and `point`; for a frame the `region` of it that shows."""

PLACEHOLDER = re.compile(r"(loading|please wait|(正在)?加载)\b.{0,25}|加载中.{0,3}", re.IGNORECASE)
JPEG_QUALITY = 55


@dataclass
class Screen:
    title: str = ""
    lines: list[str] = field(default_factory=list)
    above: int = 0
    below: int = 0
    height: int = 0
    covered: int = 0
    passwords: list[str] = field(default_factory=list, repr=False)

    @property
    def is_placeholder(self) -> bool:
        return not self.lines or any(map(PLACEHOLDER.fullmatch, self.lines))

    @property
    def is_thin(self) -> bool:
        return not self.below and sum(map(len, self.lines)) < 1000

    @property
    def position(self) -> str:
        if not self.above and not self.below:
            return "the whole page is on screen"
        above = f"{self.above} px above" if self.above else "top of the page"
        below = f"{self.below} px below" if self.below else "end of the page reached"
        return f"{above}, {below}"


async def look(tab: Tab, numbering: Numbering) -> Screen:
    seen = await _observe(tab.page.main_frame, numbering, region=None)
    lines = seen.pop("lines")
    passwords = [line["password"] for line in lines if line.get("password")]
    return Screen(lines=[line["text"] for line in lines], passwords=passwords, **seen)


async def _observe(frame: Frame, numbering: Numbering, region: Any) -> dict[str, Any]:
    seen: dict[str, Any] = await call(frame, "observe", numbering.next, region)
    for line in seen["lines"]:
        if "index" in line:
            numbering.bind(line["index"], frame, line["text"])
    lines: list[Line] = []
    for line in seen["lines"]:
        lines.append(line)
        if "region" in line:
            try:
                lines += await asyncio.wait_for(_inside(frame, line, numbering), NETWORK_SECONDS)
            except (Error, TimeoutError):
                lines.append({"text": "(This frame has not loaded.)"})
    return seen | {"lines": lines}


async def _inside(parent: Frame, holder: Line, numbering: Numbering) -> list[Line]:
    """A frame's lines, less the controls that something in the page around it covers."""
    element = await call_for_element(parent, "locate", holder["index"])
    frame = element and await element.content_frame()
    if not frame:
        return []
    seen = await _observe(frame, numbering, holder["region"])
    controls = [line for line in seen["lines"] if line.get("point")]
    points = await call(parent, "inParent", element, [line["point"] for line in controls])
    for line, point in zip(controls, points, strict=True):
        line["point"], line["covered"] = point, point is None
    more = f", {seen['below']} px more below" if seen["below"] else ""
    shown = [line for line in seen["lines"] if not line.get("covered")]
    return [*shown, {"text": f"(end of frame{more})"}]


async def picture(tab: Tab) -> bytes:
    await tab.page.bring_to_front()
    return await tab.page.screenshot(type="jpeg", quality=JPEG_QUALITY, scale="css")


def encoded(image: bytes) -> str:
    return base64.b64encode(image).decode()


def paginate(text: str, limit: int) -> list[str]:
    """Pieces of at most `limit` characters, cut at the end of a line where there is one."""
    pieces, start = [], 0
    while len(text) - start > limit:
        end = text.rfind("\n", start + limit // 2, start + limit) + 1 or start + limit
        pieces.append(text[start:end].rstrip("\n"))
        start = end
    return [*pieces, text[start:]]

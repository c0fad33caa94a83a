"""Tells a results page with no hits from a page that refuses to search."""

import re

import lxml.html

from app.exceptions import ToolError

CHALLENGE = re.compile(
    r"captcha|unusual traffic|bots use|not a robot|are (you )?(a )?human|solve the challenge"
    r"|complete the following challenge|安全验证|验证码|解决以下难题"
)
NO_HITS = re.compile(
    r"\bno (more )?results|did not (match any|find results)|没有找到|未找到|没有与此相关|找不到和"
)


def check_status(status: int, detail: str = "") -> None:
    if status != 200:
        meaning = {202: " (throttled)", 403: " (refused)", 429: " (rate limited)"}.get(status, "")
        raise ToolError(f"HTTP {status}{meaning} {detail}".strip())


def confirm_no_hits(html: str, query: str) -> None:
    """For a page without results. Raises `ToolError` unless the page says that there are none."""
    page = lxml.html.fromstring(f"<div>{html}</div>")
    shown = page.xpath("//text()[not(ancestor::script or ancestor::style)]")
    text = " ".join(" ".join(map(str, shown)).lower().split())  # type: ignore[arg-type]
    echo = re.escape(" ".join(query.lower().split()))
    text = re.sub(rf"(?<![a-z]){echo}(?![a-z])", " ", text)
    if CHALLENGE.search(text):
        raise ToolError("blocked by a captcha")
    if not NO_HITS.search(text):
        raise ToolError(f"answered with something other than results: {text[:100]!r}")

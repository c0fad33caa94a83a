"""Google, Bing and Baidu, which ddgs does not reach: their results pages, read in the browser."""

import base64
from abc import abstractmethod
from contextlib import suppress
from typing import Any, ClassVar
from urllib.parse import parse_qs, urlencode, urljoin, urlsplit

import httpx2
import lxml.html

from app.exceptions import ToolError
from app.runtime import Runtime
from app.tool.search.base import BuiltInEngine, Query, SearchItem
from app.tool.search.blocking import confirm_no_hits
from app.tool.search.http import client


class ResultsPageEngine(BuiltInEngine):
    patience = 4
    hits: ClassVar[str]
    """XPath of each result. The next three start from there."""
    title: ClassVar[str]
    link: ClassVar[str]
    snippet: ClassVar[str]

    @abstractmethod
    def path(self, query: Query) -> str: ...

    def destination(self, link: str) -> str:
        """Where a link leads, if it goes through the engine's click counter."""
        return link

    async def search(self, query: Query, runtime: Runtime) -> list[SearchItem]:
        from app.tool.browser.visit import page_html

        url = self.address(runtime) + self.path(query)
        return self.read(await page_html(runtime, url), url, query)

    def read(self, html: str, url: str, query: Query) -> list[SearchItem]:
        page: Any = lxml.html.fromstring(f"<div>{html}</div>")
        for unseen in page.xpath("//script | //style"):
            unseen.drop_tree()
        items = [
            SearchItem(
                title=hit.xpath(f"string({self.title})"),
                url=self.destination(urljoin(url, link)),
                description=hit.xpath(f"string({self.snippet})"),
            )
            for hit in page.xpath(self.hits)
            if (link := hit.xpath(f"string({self.link})"))
        ]
        if not items:
            confirm_no_hits(html, query.text)
        return items


class GoogleSearchEngine(ResultsPageEngine):
    name: str = "google"
    home = "https://www.google.com"
    hits = "//*[@id='search']//a[.//h3]"
    title, link = ".//h3", "@href"
    snippet = "ancestor::div[count(.//h3) = 1]//*[@data-sncf or contains(@class, 'VwiC3b')]"

    def path(self, query: Query) -> str:
        return "/search?" + urlencode({"q": query.text, "hl": query.lang, "gl": query.country})

    def destination(self, link: str) -> str:
        parts = urlsplit(link)
        fields = parse_qs(parts.query) if parts.path == "/url" else {}
        return [*fields.get("url", []), *fields.get("q", []), link][0]


class BingSearchEngine(ResultsPageEngine):
    name: str = "bing"
    home = "https://www.bing.com"
    hits = "//li[contains(@class, 'b_algo')]"
    title, link, snippet = ".//h2", ".//h2/a/@href | .//a[h2]/@href", ".//p"

    def path(self, query: Query) -> str:
        fields = {"q": query.text, "setlang": query.lang, "cc": query.country}
        return "/search?" + urlencode(fields)

    def destination(self, link: str) -> str:
        parts = urlsplit(link)
        if parts.path == "/ck/a" and (wrapped := parse_qs(parts.query).get("u")):
            return base64.urlsafe_b64decode(wrapped[0].removeprefix("a1") + "==").decode()
        return link


class BaiduSearchEngine(ResultsPageEngine):
    name: str = "baidu"
    home = "https://www.baidu.com"
    hits = "//*[@id='content_left']/*[contains(@class, 'result')][.//h3]"
    title = ".//h3"
    link = "@mu[starts-with(., 'http')][not(contains(., 'nourl'))] | .//h3//a/@href"
    snippet = (
        ".//*[contains(@class, 'c-abstract') or contains(@class, 'content-right')"
        " or contains(@class, 'summary-text')]"
    )

    def path(self, query: Query) -> str:
        return "/s?" + urlencode({"wd": query.text, "rn": query.count, "ie": "utf-8"})

    async def search(self, query: Query, runtime: Runtime) -> list[SearchItem]:
        """Baidu's page needs no script, so the browser is only for when a request is refused."""
        url = self.address(runtime) + self.path(query)
        with suppress(ToolError, httpx2.HTTPStatusError):
            response = await client(runtime).get(url)
            return self.read(response.raise_for_status().text, url, query)
        return await super().search(query, runtime)

"""The `web_search` tool. Engines and HTTP are imported by the first search."""

import asyncio
from typing import Annotated, Any

from pydantic import Field

from app.exceptions import ToolError
from app.schema import Data
from app.tool.base import BaseTool, ToolResult
from app.tool.relevance import best_passages
from app.tool.web.untrusted import mark_untrusted

MAX_RESULTS = 20
SHOWN_CHARACTERS = 10_000
"""Of all pages together. A longer page is saved whole, and the model is told where."""


class SearchResult(Data):
    position: int
    url: str
    title: str = ""
    description: str = ""
    source: str
    """The engine that found it."""
    raw_content: str | None = None
    """The page as Markdown, if it was fetched."""


class SearchMetadata(Data):
    total_results: int
    language: str
    country: str


class SearchResponse(ToolResult):
    query: str
    results: list[SearchResult] = Field(default_factory=list)
    metadata: SearchMetadata | None = None


class WebSearch(BaseTool):
    name: str = "web_search"
    description: str = "Search the web for titles, URLs and snippets."
    read_only: bool = True
    engine: Any = None
    """An engine's name, or a `WebSearchEngine`, to try before those of the settings."""

    async def execute(
        self,
        query: str,
        num_results: int = 5,
        lang: Annotated[str | None, Field(description="e.g. zh")] = None,
        country: Annotated[str | None, Field(description="e.g. cn")] = None,
        fetch_content: Annotated[bool, Field(description="Also read each page")] = False,
    ) -> SearchResponse:
        from app.tool.search.base import Query
        from app.tool.search.chain import search

        if not query.strip():
            raise ToolError("The query is empty.")
        settings, count = self.runtime.settings.search_config, max(1, min(num_results, MAX_RESULTS))
        wanted = Query(query, count, lang or settings.lang, country or settings.country)
        try:
            source, items = await search(wanted, self.runtime, self.engine)
        except ToolError as failure:
            reasons = mark_untrusted(failure.message)
            return SearchResponse(query=query, error=f"No search engine answered.\n{reasons}")
        results = [
            SearchResult(
                position=position,
                url="%20".join(item.url.split()),
                title=" ".join(item.title.split())[:200],
                description=" ".join((item.description or "").split())[:500],
                source=source,
            )
            for position, item in enumerate(items, 1)
        ]
        entries = [f"{r.position}. {r.title}\n{r.url}\n{r.description}".strip() for r in results]
        if fetch_content and results:
            room = SHOWN_CHARACTERS // len(results)
            pages = await asyncio.gather(*(self._read(result, query, room) for result in results))
            entries = [f"{entry}\n{page}" for entry, page in zip(entries, pages, strict=True)]
        listing = mark_untrusted("\n\n".join(entries))
        return SearchResponse(
            query=query,
            results=results,
            output=f"Results from {source}:\n{listing}" if results else f"{source} has no results.",
            metadata=SearchMetadata(
                total_results=len(results), language=wanted.lang, country=wanted.country
            ),
        )

    async def _read(self, result: SearchResult, query: str, room: int) -> str:
        """Fill in `raw_content`, and return what the model is shown of it."""
        from app.tool.search.fetch import fetch_page

        try:
            text = result.raw_content = (await fetch_page(result.url, self.runtime)).text
        except ToolError as failure:
            return f"Page not read: {failure.message}"
        if len(text) <= room:
            return f"Page:\n{text}"
        path = self.runtime.workspace.save_aside("page", ".md", mark_untrusted(text).encode())
        passages = await asyncio.to_thread(best_passages, text, query, room)
        return f"Passages of the page (the whole is in {path}):\n{passages}"

"""One piece of research: rounds of searching and reading, each led by the last one's questions."""

import asyncio
from collections.abc import Coroutine, Iterable
from itertools import chain, zip_longest
from typing import Any

from app.events import Notice
from app.exceptions import ContentRefused, ContextOverflow, ToolError
from app.tool.research.analyst import Analyst, OutOfTokens
from app.tool.research.evidence import ResearchInsight, find_quote
from app.tool.search.fetch import fetch_page
from app.tool.web.untrusted import CLOSING, OPENING
from app.tool.web_search import SearchResult, WebSearch

QUERIES_PER_ROUND = 3
FINDINGS_PER_PAGE = 5
NO_TOKENS = "The token limit was reached, so some pages were not studied."


class Investigation:
    def __init__(self, analyst: Analyst, search: WebSearch, results_per_search: int) -> None:
        self.analyst, self.search, self.results_per_search = analyst, search, results_per_search
        self.insights: list[ResearchInsight] = []
        self.visited: list[str] = []
        self.gaps: list[str] = []
        """What was not done, and why."""
        self.depth = 0
        self._asked: set[str] = set()
        self._tried: set[str] = set()

    async def run(self, max_depth: int) -> None:
        try:
            queries = await self.analyst.queries()
        except OutOfTokens:
            raise ToolError("max_tokens is too small for any research.") from None
        while self.depth < max_depth and NO_TOKENS not in self.gaps:
            fresh = {query.casefold(): query for query in queries}
            queries = [q for key, q in fresh.items() if key not in self._asked][:QUERIES_PER_ROUND]
            if not queries:
                return
            self._asked.update(query.casefold() for query in queries)
            self.depth += 1
            self.analyst.runtime.emit(Notice(text=f"Researching: {'; '.join(queries)}"))
            queries = await _side_by_side(self._pursue(query) for query in queries)

    async def _pursue(self, query: str) -> list[str]:
        response = await self.search.execute(query, self.results_per_search)
        if not response.results:
            why = str(response).replace(OPENING, "").replace(CLOSING, "")
            self.gaps.append(f"The search for {query!r} gave nothing. {why}")
        new = [result for result in response.results if result.url not in self._tried]
        self._tried.update(result.url for result in new)
        return await _side_by_side(self._study(query, result) for result in new)

    async def _study(self, query: str, result: SearchResult) -> list[str]:
        try:
            page = await fetch_page(result.url, self.analyst.runtime)
            if page.url in self.visited:
                return []
            self.visited.append(page.url)
            findings, follow_ups = await self.analyst.read(query, page.text)
        except OutOfTokens:
            self.gaps.append(NO_TOKENS)
            return []
        except (ToolError, ContentRefused, ContextOverflow) as error:
            self.gaps.append(f"{result.url} was left out: {error.message}")
            return []
        for finding in findings[:FINDINGS_PER_PAGE]:
            quote = await asyncio.to_thread(find_quote, str(finding.get("quote")), page.text)
            if not quote:
                self.gaps.append(f"A finding was dropped: its quotation is not on {page.url}")
            elif all((quote, page.url) != (i.quote, i.source_url) for i in self.insights):
                score = finding.get("relevance")
                insight = ResearchInsight(
                    content=str(finding.get("claim") or quote)[:500],
                    quote=quote,
                    source_url=page.url,
                    source_title=result.title,
                    relevance_score=min(max(score, 0), 1)
                    if isinstance(score, int | float)
                    else 0.5,
                )
                self.insights.append(insight)
        return follow_ups


async def _side_by_side(jobs: Iterable[Coroutine[Any, Any, list[str]]]) -> list[str]:
    """Their questions: each job's first, then each one's second. An error ends them all."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in jobs]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return list(filter(None, chain(*zip_longest(*(task.result() for task in tasks)))))

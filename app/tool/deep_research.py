"""The `deep_research` tool: a report whose every citation has been checked against its page."""

import asyncio
from typing import Annotated

from pydantic import Field, SkipValidation

from app.events import Notice
from app.exceptions import ContentRefused, ContextOverflow, ToolError
from app.llm import LLM
from app.text import slug
from app.tool.base import BaseTool, ToolResult
from app.tool.research.analyst import Analyst, OutOfTokens
from app.tool.research.evidence import ResearchInsight
from app.tool.research.investigation import Investigation
from app.tool.research.report import write_report
from app.tool.web.untrusted import mark_untrusted
from app.tool.web_search import WebSearch

READING_SHARE = 0.75
"""Of the time limit. The rest is for the summary."""


class ResearchSummary(ToolResult):
    query: str
    insights: list[ResearchInsight] = Field(default_factory=list)
    visited_urls: list[str] = Field(default_factory=list)
    depth_reached: int = 0
    report_path: str | None = None


class DeepResearch(BaseTool):
    name: str = "deep_research"
    description: str = (
        "Research a question over many web pages, and save a Markdown report with checked "
        "quotations. Slow: use web_search for a single fact."
    )
    search_tool: WebSearch = Field(default_factory=WebSearch)
    llm: SkipValidation[LLM | None] = None
    """By default the calling agent's."""

    async def execute(
        self,
        query: Annotated[str, Field(description="The whole question", min_length=1)],
        max_depth: Annotated[int, Field(description="Rounds of searching", ge=1, le=5)] = 2,
        results_per_search: Annotated[int, Field(ge=1, le=20)] = 5,
        max_insights: Annotated[int, Field(ge=1, le=100)] = 20,
        time_limit_seconds: Annotated[float, Field(gt=0, le=3600)] = 120,
        max_tokens: Annotated[int, Field(gt=0, le=1_000_000)] = 150_000,
    ) -> ResearchSummary:
        runtime = self.runtime
        llm = self.llm or runtime.llm or LLM(llm_config=runtime.settings.llm)
        async with llm:
            await llm.prepare()
            analyst = Analyst(query, llm, runtime, max_tokens)
            work = Investigation(analyst, self.search_tool, results_per_search)
            try:
                with runtime.active():
                    summary = await _research(work, max_depth, max_insights, time_limit_seconds)
            except BaseException:
                if work.insights:
                    work.gaps.append("The research was stopped early, so there is no summary.")
                    path = self._save(work, "", max_insights).report_path
                    runtime.emit(Notice(text=f"What the research had found is in {path}"))
                raise
        if not work.insights:
            gaps = mark_untrusted("\n".join(dict.fromkeys(work.gaps)) or "No page bears on it.")
            raise ToolError(f"No evidence was found in {len(work.visited)} pages read.\n{gaps}")
        return self._save(work, summary, max_insights)

    def _save(self, work: Investigation, summary: str, max_insights: int) -> ResearchSummary:
        question, insights = work.analyst.question, _best(work, max_insights)
        report = write_report(question, summary, insights, list(dict.fromkeys(work.gaps)))
        content = self.runtime.scrub(report).encode()
        path = self.runtime.workspace.save(f"research-{slug(question, 40)}.md", content)
        return ResearchSummary(
            output=f"The report is saved as {path.name}.\n{mark_untrusted(report)}",
            query=question,
            insights=insights,
            visited_urls=work.visited,
            depth_reached=work.depth,
            report_path=str(path),
        )


async def _research(work: Investigation, max_depth: int, max_insights: int, seconds: float) -> str:
    """Gather evidence into `work`, and return the model's summary of it."""
    end = asyncio.get_running_loop().time() + seconds
    try:
        async with asyncio.timeout(seconds * READING_SHARE):
            await work.run(max_depth)
    except TimeoutError:
        work.gaps.append("The time limit was reached, so some pages were not studied.")
    try:
        async with asyncio.timeout_at(end):
            return await work.analyst.summarise(_best(work, max_insights)) if work.insights else ""
    except (TimeoutError, OutOfTokens):
        work.gaps.append("The limits left no room for a summary.")
    except (ContentRefused, ContextOverflow) as error:
        work.gaps.append(f"There is no summary: {error.message}")
    return ""


def _best(work: Investigation, count: int) -> list[ResearchInsight]:
    return sorted(work.insights, key=lambda each: (-each.relevance_score, each.source_url))[:count]

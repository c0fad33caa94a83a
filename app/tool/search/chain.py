"""Tries one engine after another, and remembers for the run which ones are dead."""

import asyncio
from collections import Counter
from time import monotonic

import httpx2
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt

from app.events import Notice
from app.exceptions import ToolError
from app.runtime import Runtime
from app.tool.search import apis, keyless, results_pages
from app.tool.search.base import Query, SearchItem, WebSearchEngine
from app.tool.search.http import reason

ENGINES: dict[str, WebSearchEngine] = {
    engine.name: engine
    for engine in (
        keyless.DuckDuckGoSearchEngine(),
        keyless.StartpageSearchEngine(),
        keyless.YahooSearchEngine(),
        results_pages.GoogleSearchEngine(),
        results_pages.BingSearchEngine(),
        results_pages.BaiduSearchEngine(),
        apis.SearxngSearchEngine(),
        apis.TavilySearchEngine(),
        apis.BraveSearchEngine(),
        apis.BaiduApiSearchEngine(),
    )
}
DROPPED = (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError)


class Health:
    def __init__(self) -> None:
        self.failures: Counter[str] = Counter()
        self._resting_until: dict[str, float] = {}

    def is_resting(self, engine: WebSearchEngine) -> bool:
        return monotonic() < self._resting_until.get(engine.name, 0)

    def failed(self, engine: WebSearchEngine, delay: float) -> None:
        if not self.is_resting(engine):  # searches side by side meet the same failure
            rest = delay * 2 ** min(self.failures[engine.name], 6)
            self._resting_until[engine.name] = monotonic() + rest
            self.failures[engine.name] += 1

    def answered(self, engine: WebSearchEngine) -> None:
        del self.failures[engine.name]
        self._resting_until.pop(engine.name, None)

    async def close(self) -> None:
        pass


async def search(
    query: Query, runtime: Runtime, first: WebSearchEngine | str | None = None
) -> tuple[str, list[SearchItem]]:
    """The first engine that answers, and its hits. `ToolError` gives each reason if none does."""
    settings, health = runtime.settings.search_config, runtime.root.resource(Health, Health)
    wanted = [_engine(choice) for choice in (first, *settings.order()) if choice]
    reasons: dict[str, str] = {}
    for engine in sorted(wanted, key=health.is_resting):
        if engine.name in reasons:
            continue
        deadline = settings.timeout * engine.patience
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(DROPPED),
            stop=stop_after_attempt(1 + settings.max_retries),
            reraise=True,
        )
        try:
            async with asyncio.timeout(deadline):
                items: list[SearchItem] = await retrying(engine.search, query, runtime)
        except Exception as error:  # whatever is wrong with one engine, the next may answer
            reasons[engine.name] = why = runtime.scrub(reason(error, deadline))
            if not health.failures[engine.name]:
                runtime.emit(Notice(text=f"Search with {engine.name} failed: {why}"))
            health.failed(engine, settings.retry_delay)
        else:
            health.answered(engine)
            on_the_web = (item for item in items if item.url.startswith(("http://", "https://")))
            distinct: dict[str, SearchItem] = {}
            for item in on_the_web:
                distinct.setdefault(item.url, item)
            return engine.name, list(distinct.values())[: query.count]
    raise ToolError("\n".join(f"- {name}: {why}" for name, why in reasons.items()))


def _engine(choice: WebSearchEngine | str) -> WebSearchEngine:
    if isinstance(choice, WebSearchEngine):
        return choice
    if choice.lower() not in ENGINES:
        raise ToolError(f"There is no engine {choice!r}. Use one of: {', '.join(ENGINES)}.")
    return ENGINES[choice.lower()]

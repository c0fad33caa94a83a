"""What a search engine is."""

import asyncio
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import ClassVar

from app.runtime import Runtime
from app.schema import Data


class SearchItem(Data):
    title: str
    url: str
    description: str | None = None


@dataclass(frozen=True)
class Query:
    text: str
    count: int
    lang: str
    country: str


class WebSearchEngine(ABC, Data):
    """An empty list means that nothing matches. An engine that cannot tell raises `ToolError`."""

    name: str = "custom"
    patience: ClassVar[float] = 1
    """Its deadline, in multiples of the `timeout` setting."""

    @abstractmethod
    def perform_search(self, query: str, num_results: int = 10) -> list[SearchItem]: ...

    async def search(self, query: Query, runtime: Runtime) -> list[SearchItem]:
        return await asyncio.to_thread(self.perform_search, query.text, query.count)


class BuiltInEngine(WebSearchEngine):
    """Ours are asynchronous and follow the run's settings."""

    home: ClassVar[str]

    @abstractmethod
    async def search(self, query: Query, runtime: Runtime) -> list[SearchItem]: ...

    def address(self, runtime: Runtime) -> str:
        urls = runtime.settings.search_config.urls.items()
        return next((url for name, url in urls if name == self.name), self.home).rstrip("/")

    def perform_search(self, query: str, num_results: int = 10) -> list[SearchItem]:
        async def alone() -> list[SearchItem]:
            async with Runtime() as runtime:
                settings = runtime.settings.search_config
                wanted = Query(query, num_results, settings.lang, settings.country)
                async with asyncio.timeout(settings.timeout * self.patience):
                    return (await self.search(wanted, runtime))[:num_results]

        with ThreadPoolExecutor(1) as thread:  # the caller's own thread may be running a loop
            return thread.submit(asyncio.run, alone()).result()

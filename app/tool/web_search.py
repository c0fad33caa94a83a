"""The `web_search` tool. Engines and HTTP are imported by the first search."""

from typing import Annotated, Any

from pydantic import Field

from app.exceptions import ToolError
from app.schema import Data
from app.tool.base import BaseTool, ToolResult

MAX_RESULTS = 20
SHOWN_CHARACTERS = 12_000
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
        raise ToolError("Search is not built yet.")

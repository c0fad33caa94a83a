"""The `[search]` table."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from app.config.section import Section

EngineName = Annotated[
    Literal[
        "duckduckgo",
        "startpage",
        "yahoo",
        "google",
        "bing",
        "baidu",
        "searxng",
        "tavily",
        "brave",
        "baidu_api",
    ],
    BeforeValidator(lambda name: name.strip().lower() if isinstance(name, str) else name),
]
Url = Annotated[str, Field(pattern=r"^https?://\S+$")]

KEYLESS = ["duckduckgo", "startpage", "bing", "baidu", "yahoo"]
"""Bing and Baidu are the ones that answer in mainland China."""


class SearchSettings(Section):
    engine: EngineName | None = None
    """By default the first engine that is set up below, or else DuckDuckGo."""
    fallback_engines: list[EngineName] | None = None
    lang: str = "en"
    country: str = "us"
    timeout: float = Field(default=5, gt=0)
    """Seconds for one engine. One that needs the browser gets four times as long."""
    retry_delay: float = Field(default=60, ge=0)
    """Seconds for which a failed engine is tried last. It doubles with each failure in a row."""
    max_retries: int = Field(default=3, ge=0)
    """For dropped connections, at once and within `timeout`."""
    proxy: str | None = Field(default=None, pattern=r"^(https?|socks5h?)://\S+$", repr=False)

    searxng_url: Url | None = None
    tavily_api_key: str | None = Field(default=None, repr=False)
    brave_api_key: str | None = Field(default=None, repr=False)
    baidu_api_key: str | None = Field(default=None, repr=False)
    urls: dict[EngineName, Url] = Field(default_factory=dict)
    """Another address for an engine: a regional site, a mirror or a gateway."""

    fetch_timeout: float = Field(default=15, gt=0)
    max_page_bytes: int = Field(default=20_000_000, gt=0)

    def order(self) -> list[str]:
        """The engines to try."""
        given = {
            "searxng": self.searxng_url,
            "tavily": self.tavily_api_key,
            "brave": self.brave_api_key,
            "baidu_api": self.baidu_api_key,
        }
        set_up = [name for name, value in given.items() if value]
        first = self.engine or [*set_up, *KEYLESS][0]
        # People run SearXNG to keep their queries from the public engines.
        by_default = set_up if first == "searxng" else [*set_up, *KEYLESS]
        rest = by_default if self.fallback_engines is None else self.fallback_engines
        return list(dict.fromkeys([first, *rest]))

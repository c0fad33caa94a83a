"""Search engines behind one interface, the chain that falls back, and reading the results."""

from app.lazy import lazy_exports

__getattr__ = lazy_exports(
    __name__,
    {
        "BaiduSearchEngine": "results_pages",
        "BingSearchEngine": "results_pages",
        "DuckDuckGoSearchEngine": "keyless",
        "GoogleSearchEngine": "results_pages",
        "SearchItem": "base",
        "WebSearchEngine": "base",
    },
)

from typing import Any

from app.tool.web_search import WebSearch


class GoogleSearch(WebSearch):
    """Asks Google first. The engines of the settings answer when Google does not."""

    name: str = "google_search"
    engine: Any = "google"

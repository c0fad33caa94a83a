"""The `[search]` table."""

from app.config.section import Section


class SearchSettings(Section):
    engine: str = "auto"

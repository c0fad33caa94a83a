"""The `[server]` and `[cluster]` tables."""

from app.config.section import Section


class ServerSettings(Section):
    port: int = 8000


class ClusterSettings(Section):
    address: str | None = None

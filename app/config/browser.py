"""The `[browser]` table."""

from pydantic import Field

from app.config.section import Section


class ProxySettings(Section):
    server: str | None = None
    username: str | None = None
    password: str | None = Field(default=None, repr=False)


class BrowserSettings(Section):
    engine: str = "playwright"
    proxy: ProxySettings | None = None

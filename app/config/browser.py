"""The `[browser]` table."""

from typing import Literal

from pydantic import Field

from app.config.section import Section


class ProxySettings(Section):
    server: str | None = None
    username: str | None = None
    password: str | None = Field(default=None, repr=False)
    bypass: str | None = None
    """Hosts to reach directly, separated by commas."""


class BrowserSettings(Section):
    engine: Literal["playwright", "browser-use"] = "playwright"
    headless: bool = False
    """Without a display the browser is headless, whatever this says."""
    disable_security: bool = False
    extra_chromium_args: list[str] = Field(default_factory=list)
    chrome_instance_path: str | None = None
    wss_url: str | None = Field(default=None, repr=False)
    cdp_url: str | None = Field(default=None, repr=False)
    proxy: ProxySettings | None = None
    profile: str | None = None
    """A name or an absolute path. With it, logins last from one run to the next."""
    screenshots: bool = False
    """Send a picture with every state, not only when the model asks for one."""
    record_pictures: bool | None = None
    """Journal a picture after each action. By default only in runs that the server starts."""
    timeout: float = Field(default=30, gt=0)
    """Seconds that a page gets to answer."""
    max_state_length: int = Field(default=8000, ge=500)
    """Characters of a screen that one state shows."""
    max_content_length: int = Field(default=8000, ge=100)
    """Characters in one page of `extract_content`."""

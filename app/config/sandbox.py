"""The `[sandbox]` and `[daytona]` tables."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from app.config.section import Section

Backend = Literal["auto", "confined", "docker", "daytona", "none"]


class SandboxSettings(Section):
    backend: Backend = "auto"
    use_sandbox: bool = False
    allow: list[Path] = Field(default_factory=list)
    network_enabled: bool | None = None


class DaytonaSettings(Section):
    daytona_api_key: str = Field(default="", repr=False)

"""The `[sandbox]` and `[daytona]` tables."""

import re
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from app.config.section import Section

Backend = Literal["auto", "confined", "docker", "daytona", "none"]
SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([kmgt])i?b?", re.IGNORECASE)


class SandboxSettings(Section):
    backend: Backend = "auto"
    use_sandbox: bool = False
    """True turns `auto` into `docker`."""
    allow: list[Path] = Field(default_factory=list)
    network_enabled: bool | None = None
    """Unset: on when confined, off in a container."""
    timeout: float = Field(default=300, gt=0, le=86_400)
    """Seconds for a call that names no timeout of its own."""
    memory_limit: str | None = None
    """Unset: 4g for a container, and three quarters of the machine for a confined process."""
    process_limit: int = Field(default=2048, ge=32)
    cpu_limit: float = Field(default=2.0, ge=0.01)
    image: str | None = None
    """Unset: the project's own image if it has been built, and else python:3.12-slim."""
    work_dir: str = Field(default="/workspace", pattern="^/.")

    @field_validator("memory_limit")
    @classmethod
    def _is_a_size(cls, value: str | None) -> str | None:
        if value is not None and not (SIZE.fullmatch(value) and _bytes(value) >= 2**25):
            raise ValueError('write a size of 32m or more with its unit, such as "512m" or "4g"')
        return value

    @property
    def memory_bytes(self) -> int | None:
        return _bytes(self.memory_limit) if self.memory_limit else None


def _bytes(size: str) -> int:
    number, unit = SIZE.findall(size.lower())[0]
    return int(float(number) * 1024 ** ("kmgt".index(unit) + 1))


class DaytonaSettings(Section):
    daytona_api_key: str = Field(default="", repr=False)
    daytona_server_url: str | None = None
    daytona_target: str | None = None
    sandbox_image_name: str | None = None
    # OpenManus's files have these two for its remote desktop. They are accepted and not used.
    sandbox_entrypoint: str | None = None
    VNC_password: str | None = Field(default=None, repr=False)

"""Picks the back end for a run. One that was asked for and cannot be had is an error."""

from pathlib import Path

from app.config import Settings
from app.exceptions import ConfigError
from app.sandbox.base import Sandbox
from app.sandbox.engine import engine_address, engine_state
from app.sandbox.host import Confined, Unconfined, why_not_confine
from app.sandbox.policy import check_reach


def choose_sandbox(settings: Settings, workspace: Path) -> Sandbox:
    check_reach(settings, workspace)
    backend = settings.sandbox.backend
    if backend == "auto" and settings.sandbox.use_sandbox:
        backend = "docker"
    if backend == "none":
        return Unconfined(workspace, settings)
    if backend == "daytona":
        from app.sandbox.daytona import Daytona

        return Daytona(workspace, settings)
    if backend == "confined":
        if reason := why_not_confine():
            raise ConfigError(f"This system cannot confine code: {reason}. Use --sandbox docker.")
        return Confined(workspace, settings)

    engine = engine_state()
    if backend == "docker" and engine == "absent":
        raise ConfigError(
            f"The Docker sandbox was asked for, but no engine answers at {engine_address()}. "
            "Start Docker and check that you may use it, or pass --sandbox confined."
        )
    if (
        backend == "docker"
        or engine == "has our image"
        or (engine != "absent" and why_not_confine())
    ):
        from app.sandbox.docker import Docker

        return Docker(workspace, settings.sandbox)
    if not why_not_confine():
        return Confined(workspace, settings)
    last_resort = Unconfined(workspace, settings)
    last_resort.needs_approval = True
    return last_resort

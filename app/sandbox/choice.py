"""Picks the back end for a run."""

from pathlib import Path

from app.config import Settings
from app.exceptions import ConfigError
from app.sandbox.base import Sandbox
from app.sandbox.host import Confined, Unconfined, why_not_confine
from app.sandbox.policy import check_reach


def choose_sandbox(settings: Settings, workspace: Path) -> Sandbox:
    check_reach(settings, workspace)
    backend = settings.sandbox.backend
    if backend == "none":
        return Unconfined(workspace, settings)
    if reason := why_not_confine():
        raise ConfigError(reason)
    return Confined(workspace, settings)

"""Builds flows."""

from app.exceptions import ConfigError
from app.runner import Runner
from app.runtime import Runtime


def default_flow(runtime: Runtime) -> Runner:
    """The flow of `openmanus flow`."""
    raise ConfigError("The planning flow is not written yet.")

"""A loguru logger for users' own agents and tools. The framework itself reports through events."""

import sys
from typing import TYPE_CHECKING

from loguru import logger

from app.config import home_folder

if TYPE_CHECKING:
    from loguru import Logger

__all__ = ["define_log_level", "logger"]


def define_log_level(
    print_level: str = "INFO", logfile_level: str = "DEBUG", name: str | None = None
) -> "Logger":
    """Log to stderr and to a file under `OPENMANUS_HOME/logs`."""
    folder = home_folder() / "logs"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    logger.remove()
    # diagnose=False: loguru would print local variables, keys among them, into tracebacks.
    logger.add(sys.stderr, level=print_level, diagnose=False)
    logger.add(
        folder / f"{name or 'openmanus'}.log", level=logfile_level, encoding="utf-8", diagnose=False
    )
    return logger

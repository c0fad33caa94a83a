"""A loguru logger for users' own agents and tools. The framework itself reports through events."""

import sys
from typing import TYPE_CHECKING

from loguru import logger as _logger

from app.config import default_settings, home_folder
from app.recording.masking import Masker

if TYPE_CHECKING:
    from loguru import Logger, Record


def _mask(record: "Record") -> None:
    record["message"] = Masker(default_settings().secrets()).text(record["message"])


logger = _logger.patch(_mask)


def define_log_level(
    print_level: str = "INFO", logfile_level: str = "DEBUG", name: str | None = None
) -> "Logger":
    """Log to stderr and to a file under `OPENMANUS_HOME/logs`."""
    folder = home_folder() / "logs"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    logger.remove()
    # diagnose=False: loguru would print local variables, keys among them, into tracebacks.
    logger.add(sys.stderr, level=print_level, diagnose=False)
    path = folder / f"{name or 'openmanus'}.log"
    logger.add(path, level=logfile_level, encoding="utf-8", diagnose=False)
    return logger

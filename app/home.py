import os
from pathlib import Path

from platformdirs import user_data_path


def home_folder() -> Path:
    """Where journals and caches live."""
    return (
        Path(os.environ.get("OPENMANUS_HOME") or user_data_path("openmanus")).expanduser().resolve()
    )

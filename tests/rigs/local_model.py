"""Real models for slow tests, downloaded and converted once for all test runs."""

from pathlib import Path

import pytest

from app.home import home_folder

CACHE = Path.home() / ".cache" / "openmanus-tests" / "models"
SMALL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
MARKS = [
    pytest.mark.slow,
    pytest.mark.real_model,
    pytest.mark.timeout(600),
    pytest.mark.usefixtures("cached_models"),
]


@pytest.fixture
def cached_models():
    """Import this into a test module, and `local:<id>` finds the shared cache."""
    CACHE.mkdir(parents=True, exist_ok=True)
    home_folder().mkdir(parents=True, exist_ok=True)
    (home_folder() / "models").symlink_to(CACHE)
    return CACHE

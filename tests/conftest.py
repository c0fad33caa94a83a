import os
import re

import pytest

from app.config import Settings, default_settings
from app.runtime import Runtime

OUTSIDE = r".*_(API_KEY|BASE_URL)|(AWS|AZURE|DAYTONA|DOCKER|OLLAMA)_.*|OPENMANUS_(MODEL|TOKEN)"


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's config, keys or runs, or writes into the checkout."""
    (tmp_path / "config").mkdir()
    (tmp_path / "config/config.toml").touch()
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    monkeypatch.setenv("OPENMANUS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OPENMANUS_CONFIG", str(tmp_path / "config/config.toml"))
    for name in list(os.environ):
        if re.fullmatch(OUTSIDE, name):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    default_settings.cache_clear()


@pytest.fixture
def workspace(tmp_path):
    path = tmp_path / "work space"
    path.mkdir()
    return path


@pytest.fixture
async def runtime(workspace):
    """Open for the whole test. Call tools inside `with runtime.active():`."""
    async with Runtime(Settings(), workspace=workspace) as runtime:
        yield runtime

import asyncio

import pytest

from app.llm import retries


@pytest.fixture(autouse=True)
def no_cloud(monkeypatch, tmp_path):
    """The AWS libraries find a region here, and look nowhere else for credentials."""
    monkeypatch.setenv("AWS_REGION", "us-west-2")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    for name in ("AWS_PROFILE", "AWS_BEARER_TOKEN_BEDROCK", "OLLAMA_HOST"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def waits(monkeypatch):
    """The waits between retries, which are recorded and skipped."""
    recorded = []

    async def sleep(seconds):
        recorded.append(seconds)
        await asyncio.sleep(0)

    monkeypatch.setattr(retries, "sleep", sleep)
    return recorded

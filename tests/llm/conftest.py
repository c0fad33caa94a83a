import asyncio

import pytest

from app.llm import retries


@pytest.fixture(autouse=True)
def aws_region(isolated, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-west-2")


@pytest.fixture
def waits(monkeypatch):
    """The waits between retries, which are recorded and skipped."""
    recorded = []

    async def sleep(seconds):
        recorded.append(seconds)
        await asyncio.sleep(0)

    monkeypatch.setattr(retries, "sleep", sleep)
    return recorded

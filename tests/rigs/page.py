"""The web page and replays in a real Chromium, which reaches only loopback."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from app.tool.browser.launch import COMMANDS, LOCATIONS
from tests.rigs.browser import OFFLINE_FLAGS

# Previews are served under .localhost.
FLAGS = [flag + " , EXCLUDE *.localhost" * ("resolver" in flag) for flag in OFFLINE_FLAGS]
PATIENCE_MS = 40_000


@contextmanager
def launched():
    expect.set_options(timeout=PATIENCE_MS)
    program = next(filter(None, map(shutil.which, COMMANDS + LOCATIONS)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture(scope="module")
def chromium():
    with launched() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    """A test fails if a script of ours throws."""
    with chromium.new_context(viewport={"width": 1400, "height": 900}) as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: errors.append(error.stack or error.message))
        yield page
    assert not errors, errors

import asyncio

import pytest

from app.config import Settings
from app.runtime import Runtime
from tests.rigs.browser import Driver, Site, browser_settings


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture(scope="session")
def shared_run(tmp_path_factory):
    """One Chromium for all the tests that leave it in one piece."""
    folder = tmp_path_factory.mktemp("browser")
    settings = Settings(browser=browser_settings(), home=folder / "home")
    run = Runtime(settings, workspace=folder / "work space")
    run.workspace.path.mkdir()
    yield run
    asyncio.run(run.close())


@pytest.fixture
async def browser(shared_run):
    async with shared_run.child("test") as runtime:
        runtime.settings = shared_run.settings.model_copy(deep=True)
        yield Driver(runtime)


@pytest.fixture
def show(browser, site):
    """Open this HTML, and return the state."""
    return lambda html: browser("go_to_url", url=site.page(html))

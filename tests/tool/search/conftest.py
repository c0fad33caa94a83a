import threading
from contextlib import AsyncExitStack

import pytest

from app.runtime import Runtime
from tests.rigs.search_engines import Engines


@pytest.fixture
def engines():
    with Engines() as engines:
        yield engines


@pytest.fixture
def hang():
    """A page that answers only when the test is over."""
    over = threading.Event()
    yield lambda request: over.wait(60) and (503, {}, "")
    over.set()


@pytest.fixture
async def start(engines, workspace):
    """Opens a runtime with these `[search]` settings, and returns a way to call tools in it."""
    async with AsyncExitStack() as stack:

        async def start(**search):
            runtime = Runtime(engines.settings(**{"timeout": 20, **search}), workspace=workspace)
            await stack.enter_async_context(runtime)

            async def use(tool, **arguments):
                with runtime.active():
                    return await tool.execute(**tool.check(arguments))

            use.runtime = runtime
            return use

        yield start

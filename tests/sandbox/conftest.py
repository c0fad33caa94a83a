import os
from contextlib import ExitStack

import pytest

from app.sandbox.host import why_not_confine
from tests.rigs import docker_engine
from tests.rigs.sandboxes import Box


@pytest.fixture(scope="session")
def engine_address():
    name = os.environ.get("PYTEST_XDIST_TESTRUNUID") or os.urandom(6).hex()
    with ExitStack() as stack:
        try:
            yield stack.enter_context(docker_engine.engine(name))
        except docker_engine.NoEngine as reason:
            pytest.skip(str(reason))


@pytest.fixture
def engine(isolated, engine_address, tmp_path, monkeypatch):
    import docker

    monkeypatch.setenv("DOCKER_HOST", engine_address)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "no-docker-config"))
    with docker.APIClient(engine_address) as api:
        yield api


@pytest.fixture
def can_confine():
    if reason := why_not_confine():
        pytest.skip(f"this system cannot confine: {reason}")


@pytest.fixture(params=["confined", "none", pytest.param("docker", marks=docker_engine.MARKS)])
def backend(request):
    if needed := {"docker": "engine", "confined": "can_confine"}.get(request.param):
        request.getfixturevalue(needed)
    return request.param


@pytest.fixture
async def box(backend, workspace):
    async with Box(backend, workspace) as box:
        yield box

"""The back ends whose workspace is a copy: a remote Docker engine, and Daytona."""

import os

import pytest

from app.exceptions import ConfigError
from app.runtime import Runtime
from app.sandbox import daytona
from app.sandbox.core.exceptions import SandboxError, SandboxUnavailable
from app.sandbox.mirror import place
from tests.rigs.docker_engine import MARKS, Relay
from tests.rigs.sandboxes import Box, settings_for, until


@pytest.fixture
def service(monkeypatch):
    pytest.importorskip("daytona")
    from tests.rigs.daytona_server import KEY, DaytonaServer

    with DaytonaServer() as server:
        monkeypatch.setenv("DAYTONA_V2_API_URL", server.url)
        monkeypatch.setenv("DAYTONA_API_KEY", KEY)
        yield server


@pytest.fixture
def engine_over_tcp(engine, engine_address, monkeypatch):
    with Relay(engine_address.removeprefix("unix://")) as relay:
        monkeypatch.setenv("DOCKER_HOST", relay.address)
        yield


@pytest.fixture(params=["daytona", pytest.param("docker", marks=MARKS)])
def backend(request):
    request.getfixturevalue("service" if request.param == "daytona" else "engine_over_tcp")
    return request.param


@pytest.fixture
async def box(backend, workspace, tmp_path):
    async with Box(backend, workspace, work_dir=str(tmp_path / "far away")) as box:
        yield box


async def test_the_workspace_is_copied_in_and_results_are_copied_back(box, workspace, tmp_path):
    big = os.urandom(2_000_000)
    (workspace / "in").mkdir()
    (workspace / "in/大.bin").write_bytes(big)
    (workspace / "old").touch()
    (workspace / "link").symlink_to(tmp_path / "config/config.toml")
    assert await box.bash("ls; cp in/*.bin copy; chmod +x copy; rm old") == "in\nold"
    assert (workspace / "copy").read_bytes() == big and os.access(workspace / "copy", os.X_OK)
    assert not (workspace / "old").exists()

    (workspace / "copy").write_text("host")
    (workspace / "in/大.bin").unlink()
    assert await box.python("import os; open('copy').read(), os.listdir('in')") == "('host', [])"
    await box.edit("str_replace", workspace / "copy", old_str="host", new_str="editor")
    assert (workspace / "copy").read_text() == "editor"
    assert "timeout" in await box.bash("touch partial; sleep 25", timeout=1)
    assert (workspace / "partial").exists()


async def test_nothing_of_the_users_is_lost_or_written_through(box, workspace, tmp_path):
    (workspace / "out").symlink_to(tmp_path / "config")
    await box.bash("mkdir out; echo x > out/config.toml")
    assert (tmp_path / "config/config.toml").read_text() == ""
    assert "out/config.toml" in box.events[-1].text

    (workspace / "notes.txt").write_text("first")
    await box.bash("true")
    mirror = box.runtime.sandbox._mirrors[box.runtime.sandbox.connection]
    await mirror.ask("write", b"sandbox", path="notes.txt")
    (workspace / "notes.txt").write_text("the user, meanwhile")
    await box.runtime.close()
    assert (workspace / "notes.txt").read_text() == "the user, meanwhile"
    assert (workspace / "notes-2.txt").read_text() == "sandbox"


@pytest.mark.parametrize("name", ["../a", "/etc/a", "a/../../b", "", "."])
def test_a_reported_name_cannot_leave_the_folder(workspace, name):
    with pytest.raises(SandboxError, match="lead out"):
        place(workspace, name)


async def test_a_daytona_sandbox_is_leased_offline_and_deleted(
    service, workspace, tmp_path, monkeypatch
):
    monkeypatch.setattr(daytona, "LEASE_SECONDS", 1)
    async with Box("daytona", workspace, work_dir=str(tmp_path / "far")) as box:
        assert await box.python("1 + 1") == "2"
        await until(lambda: any("lifecycle-policy" in route for route, _ in service.requests))
    created = service.requests[0][1]
    assert created["network_policy"] == {"block_all": True}
    assert created["lifecycle_policy"] == {"timeout_seconds": 1, "on_timeout": "delete"}
    assert not service.sandboxes


async def test_daytona_needs_the_right_key_and_sends_it_nowhere_else(
    service, workspace, monkeypatch
):
    monkeypatch.setenv("DAYTONA_API_KEY", "dtn_wrong")
    async with Box("daytona", workspace) as box:
        with pytest.raises(SandboxUnavailable, match="invalid API key"):
            await box.python("1")
    settings = settings_for("daytona")
    settings.daytona.daytona_server_url = "http://127.0.0.1:9/api"
    with pytest.raises(ConfigError, match="DAYTONA_V2_API_URL"):
        Runtime(settings, workspace=workspace)
    monkeypatch.delenv("DAYTONA_API_KEY")
    with pytest.raises(ConfigError, match="daytona_api_key"):
        Box("daytona", workspace)

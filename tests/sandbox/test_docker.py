import asyncio
import os
import time

import pytest

from app.agent import SandboxManus
from app.config import SandboxSettings
from app.llm.scripted import ScriptedLLM, call
from app.sandbox import (
    DockerSandbox,
    SandboxError,
    SandboxManager,
    SandboxResourceError,
    create_sandbox_client,
)
from app.sandbox import docker as backend
from app.sandbox import engine as engine_module
from app.sandbox.choice import choose_sandbox
from app.sandbox.core.exceptions import SandboxUnavailable
from tests.rigs.docker_engine import IMAGE, MARKS
from tests.rigs.registry import Registry
from tests.rigs.sandboxes import TOOLS, Box, settings_for

pytestmark = [*MARKS, pytest.mark.usefixtures("engine")]
CONFIG = SandboxSettings(image=IMAGE, memory_limit="128m")


def exists(engine, container_id):
    return bool(engine.containers(all=True, filters={"id": container_id}))


async def test_limits_hold_and_the_container_goes_with_the_run(engine, workspace):
    limits = {"memory_limit": "128m", "process_limit": 40, "cpu_limit": 0.5}
    async with Box("docker", workspace, **limits) as box:
        assert await box.bash("grep CapBnd /proc/self/status; ls /sys/class/net") == (
            "CapBnd:\t0000000000000000\nlo"
        )
        hog = "x = b'x' * 500_000_000"
        assert "memory limit" in await box.python(hog)
        assert "memory limit" in await box.bash(f'python -c "{hog}"')
        assert await box.python("2") == "2"
        crowd = "import subprocess\nfor _ in range(50): subprocess.Popen(['sleep', '600'])"
        assert "Resource temporarily unavailable" in await box.python(crowd)
        await box.python("'this one may be ended to make room'")
        assert (await box.python("3")).startswith("3")
        assert await box.edit("view", ".") == "(empty)"
        container = box.runtime.sandbox.container_id
        assert engine.inspect_container(container)["HostConfig"]["CpuQuota"] == 50_000
    assert not exists(engine, container)


async def test_files_belong_to_the_workspaces_owner(workspace, tmp_path):
    (tmp_path / "allowed").mkdir()
    (tmp_path / "allowed/a").write_text("seen")
    os.chown(workspace, 1234, 1235)
    async with Box("docker", workspace, allow=[tmp_path / "allowed"]) as box:
        assert await box.bash(f"touch made; cat {tmp_path}/allowed/a") == "seen"
        assert "No such file" in await box.bash(f"cat {tmp_path}/config/config.toml")
    assert ((workspace / "made").stat().st_uid, (workspace / "made").stat().st_gid) == (1234, 1235)


async def test_auto_takes_docker_once_our_image_is_built(engine, workspace, monkeypatch):
    name = f"own-{os.urandom(4).hex()}"
    monkeypatch.setattr(engine_module, "OWN_IMAGE", name)
    monkeypatch.setattr(backend, "OWN_IMAGE", name)
    assert choose_sandbox(settings_for("auto"), workspace).name == "confined"
    engine.tag(IMAGE, name)
    monkeypatch.setattr(backend, "PLAIN_IMAGE", "NOT AN IMAGE")
    async with Box("auto", workspace, image=None) as box:
        assert await box.bash("pwd") == "/workspace"


async def test_an_image_is_pulled_with_progress_and_a_bad_one_ends_the_run(workspace):
    with Registry() as registry:
        async with Box("docker", workspace, image=f"{registry.address}/tiny") as box:
            with pytest.raises(SandboxUnavailable, match='"sh": executable file not found'):
                await box.bash("true")
        assert "Pulling" in box.events[0].text
        assert box.events[-1].done == box.events[-1].total >= 3_000_000
        async with Box("docker", workspace, image=f"{registry.address}/missing") as box:
            with pytest.raises(SandboxUnavailable, match="cannot be pulled: manifest"):
                await box.bash("true")


async def test_only_an_old_container_that_never_started_is_reaped(engine, monkeypatch):
    label = f"test.{os.urandom(4).hex()}"
    monkeypatch.setattr(backend, "LABEL", label)
    stillborn = engine.create_container(IMAGE, "true", labels=[label])["Id"]
    async with DockerSandbox(CONFIG) as live:
        assert exists(engine, stillborn)
        monkeypatch.setattr(backend, "STALE_SECONDS", -5)
        async with DockerSandbox(CONFIG):
            assert not exists(engine, stillborn)
        assert await live.run_command("echo alive") == "alive"


async def test_sandbox_manus_works_in_a_container(workspace):
    llm = ScriptedLLM([call("bash", command="pwd > where.txt"), "Done."])
    settings = settings_for("auto")
    agent = SandboxManus(llm=llm, available_tools=TOOLS, settings=settings, workspace=workspace)
    assert await agent.run("Go.") == "Done."
    assert (workspace / "where.txt").read_text() == "/workspace\n"
    assert settings.sandbox.backend == "auto"


async def test_a_container_driven_by_hand(workspace, tmp_path):
    async with DockerSandbox(CONFIG, {str(workspace): "/data"}) as sandbox:
        await sandbox.write_file("/data/deep/a.txt", "文")
        assert (workspace / "deep/a.txt").read_text() == await sandbox.read_file("/data/deep/a.txt")
        assert await sandbox.terminal.run_command("pwd") == "/workspace"
        with pytest.raises(FileNotFoundError, match="not found"):
            await sandbox.read_file("missing")
        with pytest.raises(TimeoutError):
            await sandbox.run_command("sleep 25", timeout=0.3)
        with pytest.raises(SandboxResourceError):
            await sandbox.run_command("python -c \"b'x' * 500_000_000\"")

        await sandbox.copy_to(str(workspace), "in")
        await sandbox.run_command(f"ln -s {tmp_path}/config in/link")
        await sandbox.copy_from("in", str(tmp_path / "out"))
        assert os.listdir(tmp_path / "out") == ["deep"]
        (tmp_path / "trap").mkdir()
        (tmp_path / "trap/deep").symlink_to(tmp_path / "config")
        with pytest.raises(SandboxError, match="lead out"):
            await sandbox.copy_from("in", str(tmp_path / "trap"))
        assert os.listdir(tmp_path / "config") == ["config.toml"]


async def test_the_client(tmp_path):
    client = create_sandbox_client()
    with pytest.raises(SandboxError, match="create"):
        await client.run_command("true")
    await client.create(CONFIG)
    (tmp_path / "a").write_text("there")
    await client.copy_to(str(tmp_path / "a"), "a")
    await client.write_file("b", await client.read_file("a"))
    await client.run_command("echo ' and back' >> b")
    await client.copy_from("b", str(tmp_path / "b"))
    await client.cleanup()
    assert (tmp_path / "b").read_text() == "there and back\n"


async def test_the_manager_bounds_its_pool_and_removes_the_idle(engine):
    async with SandboxManager(max_sandboxes=2) as manager:
        attempts = [manager.create_sandbox(CONFIG) for _ in range(3)]
        busy, idle, refusal = await asyncio.gather(*attempts, return_exceptions=True)
        assert str(refusal) == "Maximum number of sandboxes (2) reached"
        async with manager.sandbox_operation(busy) as sandbox:
            container = sandbox.backend.container_id
            manager._last_used = dict.fromkeys([busy, idle], time.monotonic() - 4000)
            await manager._cleanup_idle_sandboxes()
            assert await sandbox.run_command("echo alive") == "alive"
        with pytest.raises(KeyError, match=r"Sandbox .* not found"):
            await manager.get_sandbox(idle)
        assert manager.get_stats()["total_sandboxes"] == 1
        assert await manager.ensure_image(IMAGE)
    assert not exists(engine, container)

import json
from hashlib import sha256

import pytest
from pydantic import ValidationError

from app.agent import ToolCallAgent
from app.config import PROJECT_ROOT, SandboxSettings
from app.exceptions import ConfigError
from app.llm.scripted import ScriptedLLM, call
from app.sandbox import choice, confine, host
from app.sandbox.choice import choose_sandbox
from app.sandbox.engine import engine_address
from tests.rigs.sandboxes import TOOLS, settings_for


@pytest.mark.parametrize(
    ("engine", "cannot_confine", "name", "needs_approval"),
    [
        ("absent", None, "confined", False),
        ("running", None, "confined", False),
        ("has our image", None, "docker", False),
        ("running", "too old", "docker", False),
        ("absent", "too old", "none", True),
    ],
)
def test_auto(workspace, monkeypatch, engine, cannot_confine, name, needs_approval):
    monkeypatch.setattr(choice, "engine_state", lambda: engine)
    monkeypatch.setattr(choice, "why_not_confine", lambda: cannot_confine)
    sandbox = choose_sandbox(settings_for("auto", use_sandbox=False), workspace)
    assert (sandbox.name, sandbox.needs_approval) == (name, needs_approval)
    assert sandbox.network == (name != "docker")


@pytest.mark.parametrize(("backend", "status"), [("auto", "needs_input"), ("none", "success")])
async def test_without_confinement_code_needs_approval(workspace, monkeypatch, backend, status):
    monkeypatch.setattr(choice, "why_not_confine", lambda: "too old")
    llm = ScriptedLLM([call("bash", command="touch ran"), "Done."])
    agent = ToolCallAgent(
        llm=llm, available_tools=TOOLS, settings=settings_for(backend), workspace=workspace
    )
    await agent.run("Go.")
    assert agent.result.status == status
    assert (workspace / "ran").exists() == (status == "success")


def test_a_sandbox_that_cannot_be_had_is_an_error(workspace, monkeypatch):
    for settings in (settings_for("docker"), settings_for("auto", use_sandbox=True)):
        with pytest.raises(ConfigError, match=r"no engine answers at .*no-engine"):
            choose_sandbox(settings, workspace)
    monkeypatch.setattr(confine, "landlock_version", lambda: 2)
    monkeypatch.setattr(choice, "why_not_confine", host.why_not_confine.__wrapped__)
    with pytest.raises(ConfigError, match=r"Linux 6\.2"):
        choose_sandbox(settings_for("confined"), workspace)


def test_config_and_home_are_never_put_within_reach(workspace, tmp_path, monkeypatch):
    (tmp_path / "alias").symlink_to(tmp_path / "config")
    for path, what in [("config", "config file"), ("alias", "config file"), ("home", "_HOME")]:
        with pytest.raises(ConfigError, match=f"workspace .* contains .*{what}"):
            choose_sandbox(settings_for("auto"), tmp_path / path)
        with pytest.raises(ConfigError, match=f"allowed path .* contains .*{what}"):
            choose_sandbox(settings_for("auto", allow=[tmp_path / path]), workspace)
    with pytest.raises(ConfigError, match="does not exist"):
        choose_sandbox(settings_for("auto", allow=[tmp_path / "typo"]), workspace)
    settings = settings_for("auto")
    monkeypatch.delenv("OPENMANUS_CONFIG")
    with pytest.raises(ConfigError, match="place of the config file"):
        choose_sandbox(settings, PROJECT_ROOT)


def test_the_docker_context_is_followed(tmp_path, monkeypatch):
    folder = tmp_path / "docker/contexts/meta" / sha256(b"desktop").hexdigest()
    folder.mkdir(parents=True)
    address = f"unix://{tmp_path}/desktop.sock"
    (folder / "meta.json").write_text(json.dumps({"Endpoints": {"docker": {"Host": address}}}))
    (tmp_path / "docker/config.json").write_text('{"currentContext": "desktop"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
    monkeypatch.delenv("DOCKER_HOST")
    assert engine_address() == address


def test_memory_sizes():
    assert SandboxSettings(memory_limit="1.5 GB").memory_bytes == 3 * 2**29
    for wrong in ("512", "lots", "1k"):
        with pytest.raises(ValidationError, match="512m"):
            SandboxSettings(memory_limit=wrong)

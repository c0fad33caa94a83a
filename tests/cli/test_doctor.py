import json
import os
from pathlib import Path

from tests.rigs.browser import OFFLINE_FLAGS
from tests.rigs.command import configure, openmanus
from tests.rigs.model_server import Fail, ModelServer, call

BROWSER = f"[browser]\nextra_chromium_args = {json.dumps(list(OFFLINE_FLAGS))}\n"


def verdicts(done):
    rows = [line.split(maxsplit=2) for line in done.stdout.splitlines() if not line.startswith(" ")]
    return {part: (verdict, detail) for verdict, part, detail in rows}


def test_a_healthy_set_up_passes_every_check():
    with ModelServer([call("python_execute", code="print(6 * 7)")]) as server:
        configure(server, BROWSER)
        done = openmanus("doctor")
    found = verdicts(done)
    assert list(found) == ["config", "model", "sandbox", "browser", "mcp"]
    assert done.returncode == 0, done.stdout
    assert server.url in found["model"][1]
    assert not list(Path(os.environ["OPENMANUS_HOME"]).glob("runs/*"))


def test_each_failure_comes_with_its_fix():
    servers = {"mcpServers": {"broken": {"command": "no-such-program"}}}
    Path(os.environ["OPENMANUS_CONFIG"]).with_name("mcp.json").write_text(json.dumps(servers))
    with ModelServer(["It is 42."]) as server:
        configure(server, '[browser]\nchrome_instance_path = "/no/chrome"\n')
        done = openmanus("doctor", "--sandbox", "docker")
    found = verdicts(done)
    fixes = {
        "model": "function_calling = false",
        "sandbox": "Start Docker",
        "browser": "chrome_instance_path",
        "mcp": "no-such-program",
    }
    for part, fix in fixes.items():
        assert found[part][0] == "FAIL"
        assert fix in found[part][1]
    assert done.returncode == 1


def test_a_refused_key_is_reported_and_not_shown():
    key = "sk-9d8c7b6a5f4e3d2c1b"
    with ModelServer([Fail(401, f"Incorrect API key provided: {key}")], key=key) as server:
        configure(server, BROWSER)
        done = openmanus("doctor")
    assert verdicts(done)["model"][0] == "FAIL"
    assert key not in done.stdout + done.stderr


def test_a_faulty_config_is_the_only_finding():
    Path(os.environ["OPENMANUS_CONFIG"]).write_text("[llm]\nmodel = gpt\n")
    done = openmanus("doctor")
    assert (done.returncode, list(verdicts(done))) == (1, ["config"])

import json

import pytest

from app import runs
from app.cli import main
from app.exceptions import ModelError
from app.llm.scripted import call as scripted_call
from app.tool import ToolResult, tool
from tests.rigs.command import configure, openmanus
from tests.rigs.model_server import ModelServer, call
from tests.rigs.runs import agent_with, contents, run_steps


@pytest.fixture
def command(capsys):
    """In this process, for the commands that start no run."""

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main(list(words))
        return stop.value.code, *capsys.readouterr()

    return run


def test_approve_resume_with_another_model_and_fork(workspace):
    script = [call("bash", command="echo one > a.txt"), "Written.", "Another way."]
    with ModelServer(script) as server:
        configure(server, '[llm.other]\nmodel = "other-model"\n')
        assert openmanus("-p", "Write", "--ask", "--workspace", workspace).returncode == 3
        done = openmanus("resume", "last", "--approve", "--model", "other", "-p", "Hurry", "--json")
        forked = openmanus("fork", "last", "--step", "1", "-p", "Differently")

    seen = [json.loads(line) for line in done.stdout.splitlines()]
    assert (seen[0]["type"], seen[0]["options"]["ask"]) == ("run_started", True)
    assert (seen[-1]["answer"], seen[-1]["files"]) == ("Written.", [str(workspace / "a.txt")])
    assert (server.requests[1].body["model"], server.requests[1].last) == ("other-model", "Hurry")
    assert (forked.returncode, forked.stdout) == (0, "Another way.\n")
    assert runs.list_runs()[0].workspace != str(workspace) and not server.refused


async def test_runs_lists_shows_and_deletes(workspace, command):
    good = await run_steps(workspace, lambda: (workspace / "a").write_text("a"))
    await agent_with([ModelError("Down.")], workspace=workspace).run("Two\nlines \x1b[2J")

    _, out, _ = command("runs")
    _, newest, oldest = out.splitlines()
    assert "failed" in newest and newest.endswith(r"Two lines \x1b[2J")
    assert oldest.split()[0] == good and oldest.split()[3:] == ["success", "30", "$0.0000", "Work"]
    assert json.loads(command("runs", "--status", "success", "--json")[1])["run_id"] == good
    assert "1  act: 0\n        Did 0." in command("runs", "show", good[-8:])[1]
    assert command("runs", "show", good[:4])[0] == command("runs", "nothing")[0] == 2
    assert command("runs", "delete", good, "nothing")[0] == 2 and len(runs.list_runs()) == 2
    assert command("runs", "delete", good)[0] == 0
    assert len(runs.list_runs()) == 1 and contents(workspace) == {"a": "a"}


async def test_undo_shows_its_plan_and_says_what_it_kept(workspace, command):
    await run_steps(workspace, lambda: [(workspace / name).write_text("run") for name in "ab"])
    (workspace / "b").write_text("user")
    code, out, _ = command("undo", "last", "--dry-run")
    assert code == 0 and "delete   a\n  keep     b" in out and len(contents(workspace)) == 2
    code, out, _ = command("undo", "last")
    assert code == 1 and "--force" in out and contents(workspace) == {"b": "user"}
    assert command("undo", "last", "--redo")[0] == 0 and contents(workspace)["a"] == "run"


async def test_export_writes_chats_with_tools_and_outcome(
    workspace, command, tmp_path, monkeypatch
):
    @tool
    def look() -> ToolResult:
        return ToolResult(output="Seen with sk-later-12345.", base64_image="iVBORw0KGgo=")

    await agent_with([[scripted_call("look")] * 2, "好"], look, workspace=workspace).run("Look")
    gives_up = scripted_call("terminate", status="failure", answer="No.")
    await agent_with([gives_up], workspace=workspace).run("Try")
    monkeypatch.setenv("LATER_API_KEY", "sk-later-12345")

    everything = [json.loads(line) for line in command("export")[1].splitlines()]
    assert [(each["status"], each["answer"]) for each in everything] == [
        ("success", "好"),
        ("failed", "No."),
    ]
    path = tmp_path / "data.jsonl"
    assert command("export", "--status", "success", "-o", str(path))[0] == 0
    record = json.loads(path.read_bytes())
    _, _, asks, result, _, images, answer = record["messages"]
    assert result == {
        "role": "tool",
        "content": "Seen with [secret].",
        "tool_call_id": asks["tool_calls"][0]["id"],
    }
    assert images["content"][1]["image_url"]["url"].startswith("data:image/png;base64,")
    assert answer == {"role": "assistant", "content": "好"}
    assert [each["function"]["name"] for each in record["tools"]] == ["look", "terminate"]
    assert command("export", "-o", str(path))[0] == 2 and json.loads(path.read_bytes()) == record

import os
import random
import shutil
import subprocess
import time

import pytest

from app import runs
from app.config import home_folder
from app.exceptions import ConfigError
from app.recording import snapshots
from app.workspace import Workspace
from tests.rigs.runs import agent_with, contents, cut_after, run_steps


def write(folder, **files):
    def step():
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    return step


def state(folder):
    return {
        path: (path.lstat().st_mode, os.readlink(path) if path.is_symlink() else None)
        for path in folder.rglob("*")
    }, contents(folder)


@pytest.mark.parametrize("seed", range(8))
async def test_every_step_can_be_gone_back_to_and_each_undo_taken_back(workspace, seed):
    chance, states = random.Random(seed), []

    def change():
        for _ in range(3):
            folder = chance.choice(
                [workspace, *(p for p in sorted(workspace.iterdir()) if p.is_dir())]
            )
            path = folder / chance.choice(["a", "a b", "报告", "a.txt"])
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
            match chance.choice(["file", "file", "folder", "link", "nothing"]):
                case "file":
                    path.write_text(str(chance.randrange(10)))
                    path.chmod(chance.choice([0o600, 0o644, 0o755]))
                case "folder":
                    path.mkdir(chance.choice([0o700, 0o755]))
                case "link":
                    path.symlink_to("nowhere")
        states.append(state(workspace))

    change()
    run_id = await run_steps(workspace, *[change] * 6)
    for step in chance.sample(range(7), 7):
        before = state(workspace)
        done = runs.undo(run_id, step)
        assert (state(workspace), done.conflicts, done.failed) == (states[step], [], {})
        if done.applied and step % 2:
            runs.undo(run_id, redo=True)
            assert state(workspace) == before


async def test_a_rewrite_of_the_same_size_in_the_same_instant_is_seen(workspace):
    run_id = await run_steps(workspace, *(write(workspace, n=str(n)) for n in range(1, 10)))
    for step in range(1, 10):
        runs.undo(run_id, step)
        assert contents(workspace) == {"n": str(step)}


def test_a_folder_that_has_long_been_at_rest_is_read_again_when_it_changes(workspace):
    write(workspace, **{"sub/a": "1", "sub/b": "1"})()
    time.sleep(0.05)
    seen = Workspace(workspace)
    before = seen.listing()
    (workspace / "sub/a").rename(workspace / "sub/c")
    write(workspace, **{"sub/b": "2"})()
    assert {name for name, _ in seen.listing().items() - before.items()} == {"sub/b", "sub/c"}


async def test_the_users_later_changes_are_kept_unless_forced(workspace):
    write(workspace, a="old", b="old", mine="old")()
    run_id = await run_steps(workspace, write(workspace, a="run", b="run", **{"out/c": "run"}))
    write(workspace, b="user", mine="user", **{"out/d": "user"})()

    shown = runs.undo(run_id, confirm=lambda plan: False)
    assert shown.changes == {"a": "restore", "out/": "delete", "out/c": "delete"}
    assert shown.conflicts == ["b"] and contents(workspace)["a"] == "run"
    runs.undo(run_id)
    assert contents(workspace) == {"a": "old", "b": "user", "mine": "user", "out/d": "user"}
    runs.undo(run_id, force=True)
    assert contents(workspace) == {"a": "old", "b": "old", "mine": "user", "out/d": "user"}
    runs.undo(run_id, redo=True)
    assert contents(workspace)["b"] == "user"


async def test_changes_between_two_requests_are_the_users(workspace):
    run_id = await run_steps(workspace, write(workspace, a="run", b="run"))
    write(workspace, a="user", mine="user")()
    await run_steps(workspace, write(workspace, c="run"), runtime=runs.reopen(run_id))
    assert runs.undo(run_id).conflicts == ["a"]
    assert contents(workspace) == {"a": "user", "mine": "user"}


async def test_an_edit_while_undo_waits_for_a_yes_is_not_overwritten(workspace):
    run_id = await run_steps(workspace, write(workspace, a="run"))
    with pytest.raises(ConfigError, match="changed just now"):
        runs.undo(run_id, confirm=lambda plan: write(workspace, a="user")() or True)
    assert contents(workspace) == {"a": "user"}


async def test_what_a_killed_call_may_have_written_needs_force(workspace):
    run_id = await run_steps(workspace, write(workspace, a="run"), write(workspace, b="run"))
    cut_after(home_folder() / "runs" / run_id / "journal.jsonl", "tool_started", 2)
    assert runs.undo(run_id).conflicts == ["b"]
    assert contents(workspace) == {"b": "run"}
    runs.undo(run_id, force=True)
    assert contents(workspace) == {}


async def test_nothing_is_written_through_a_symlink(workspace, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    write(outside, secret="outside")()
    write(workspace, **{"sub/a": "old"})()
    run_id = await run_steps(workspace, lambda: (workspace / "sub/a").unlink())
    (workspace / "sub").rmdir()
    (workspace / "sub").symlink_to(outside)
    assert list(runs.undo(run_id, force=True).failed) == ["sub/a"]
    assert contents(outside) == {"secret": "outside"}
    with pytest.raises(OSError):
        Workspace(workspace).open("sub/secret")


async def test_git_reads_the_snapshots_and_the_users_repository_is_untouched(workspace, tmp_path):
    subprocess.run(["git", "init", "-q", workspace], check=True)
    repository = state(workspace / ".git")
    run_id = await run_steps(workspace, write(workspace, **{"src/a.py": "print(1)"}))
    tree = [event.tree for event in runs.read_run(run_id) if event.type == "snapshot_taken"][-1]
    objects = {"GIT_OBJECT_DIRECTORY": str(home_folder() / "runs" / run_id / "objects")}
    show = ["git", "-C", workspace, "show", f"{tree}:src/a.py"]
    assert subprocess.check_output(show, env=os.environ | objects) == b"print(1)"
    runs.undo(run_id)
    assert os.listdir(workspace) == [".git"] and state(workspace / ".git") == repository


async def test_big_files_are_named_and_left_alone(workspace, tmp_path):
    def grow(name):
        with (workspace / name).open("ab") as file:
            file.truncate(20_000_000_000)

    grow("huge.bin")
    os.mkfifo(workspace / "pipe")
    write(workspace, log="small", **{"node_modules/x.js": "x"})()
    run_id = await run_steps(workspace, lambda: grow("log"), write(workspace, a="run"))
    notices = [event.text for event in runs.read_run(run_id) if event.type == "notice"]
    assert [text.partition(": ")[2] for text in notices] == ["huge.bin, pipe", "log"]
    done = runs.undo(run_id, force=True)
    assert done.left_out == ["huge.bin", "log", "node_modules", "pipe"]
    assert done.changes == {"a": "delete"}
    assert (
        runs.fork(run_id, 0, workspace=tmp_path / "fork").left_out
        == done.left_out[:1] + done.left_out[2:]
    )


async def test_a_folder_with_too_many_files_is_left_out_whole(workspace, monkeypatch):
    monkeypatch.setattr(snapshots.Snapshots.scan, "__defaults__", (300,))
    write(workspace, **{f"data/{n}": "old" for n in range(400)})()
    shrink = lambda: [(workspace / f"data/{n}").unlink() for n in range(200)]  # noqa: E731
    run_id = await run_steps(workspace, write(workspace, **{"src/a": "run"}), shrink)
    assert runs.undo(run_id).left_out == ["data"]
    assert sorted(contents(workspace)) == sorted(f"data/{n}" for n in range(200, 400))


async def test_the_model_hears_of_an_undo(workspace):
    run_id = await run_steps(workspace, write(workspace, a="run"))
    runs.undo(run_id)
    agent = agent_with(["I see."], runtime=runs.reopen(run_id))
    await agent.run("Try again")
    assert "back to an earlier state" in agent.llm.requests[0][-2].content


@pytest.mark.parametrize(("step", "files"), [(0, {"in": "x"}), (1, {"in": "x", "a": "1"})])
async def test_a_fork_has_the_conversation_and_files_of_its_step(workspace, step, files):
    write(workspace, **{"in": "x"})()
    run_id = await run_steps(workspace, write(workspace, a="1"), write(workspace, a="2", b="2"))
    original = runs.read_run(run_id)
    made = runs.fork(run_id, step)
    assert contents(made.workspace) == files
    assert runs.read_run(run_id) == original
    runs.delete_run(run_id)
    assert contents(workspace) == {"in": "x", "a": "2", "b": "2"}

    agent = agent_with(["Another way."], runtime=runs.reopen(made.run_id))
    await agent.run("Do it differently")
    system, *history = agent.llm.requests[0]
    assert str(made.workspace) in system.content and str(workspace) not in system.content
    assert [each.content for each in history if each.role == "tool"] == ["Did 0."][:step]
    assert history[-1].content == "Do it differently"
    assert runs.get_run(made.run_id).input_tokens == 10
    runs.undo(made.run_id)
    assert contents(made.workspace) == {"in": "x"}


async def test_a_wrong_step_or_a_used_folder_is_refused(workspace):
    run_id = await run_steps(workspace, write(workspace, a="1"))
    for use in (runs.undo, runs.fork):
        with pytest.raises(ConfigError, match="steps 0 to 2"):
            use(run_id, 3)
    with pytest.raises(ConfigError, match="new or empty folder"):
        runs.fork(run_id, workspace=workspace)
    assert len(runs.list_runs()) == 1

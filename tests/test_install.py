"""Installed away from the checkout, with only the core's dependencies, the command runs a task."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.rigs.command import ROOT, configure
from tests.rigs.model_server import ModelServer, call

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
UV = [sys.executable, "-m", "uv"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, input="", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree as a commit, so that changes not yet committed are tested too."""
    copy = tmp_path / "repository"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run(*git, *words)
    return copy


@pytest.mark.parametrize("source", ["wheel with uv", "git URL with pip"])
def test_an_installed_command_runs_a_task(source, repository, tmp_path):
    venv.create(tmp_path / "env", symlinks=os.name != "nt")
    programs = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    python = shutil.which("python", path=programs)
    if source == "wheel with uv":
        run(*UV, "build", "--wheel", "--out-dir", tmp_path / "dist", repository)
        run(*UV, "pip", "install", "--python", python, *(tmp_path / "dist").glob("*.whl"))
    else:
        pip = [sys.executable, "-m", "pip", "--python", python]
        run(*pip, "install", "--no-compile", f"git+{repository.as_uri()}")
    repository.rename(tmp_path / "gone")

    Path("app.py").write_text("raise SystemExit('the wrong app')")
    steps = iter([call("python_execute", code="6 * 7")])
    with ModelServer(lambda request: next(steps, request.last)) as server:
        configure(server)
        assert run(programs / "openmanus", "-p", "Multiply") == "42\n"

    for words, extra in ((["serve"], "web"), (["-p", "Go", "--model", "local"], "local")):
        done = subprocess.run(
            [programs / "openmanus", *words], capture_output=True, text=True, input=""
        )
        assert f'".[{extra}]"' in done.stdout + done.stderr
        assert done.returncode and "Traceback" not in done.stderr

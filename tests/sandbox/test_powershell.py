"""The shell of a Windows machine without Git, tried wherever PowerShell is installed."""

import os
import shutil

import pytest

from app.sandbox.worker import shells
from tests.rigs.sandboxes import Box


def test_the_model_is_told_which_shell_it_has(workspace, monkeypatch):
    monkeypatch.setattr(shells, "find_shell", lambda: "/Windows/powershell.exe")
    assert "PowerShell 5.1, which has no &&" in Box("none", workspace).runtime.sandbox.describe()


@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell is not installed")
async def test_powershell_keeps_state_and_reports_failures(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    launcher = f"#!/bin/sh\nPATH={os.defpath}:$PATH exec '{shutil.which('pwsh')}' \"$@\"\n"
    (tmp_path / "bin/pwsh").write_text(launcher)
    (tmp_path / "bin/pwsh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("POWERSHELL_TELEMETRY_OPTOUT", "1")
    monkeypatch.setenv("POWERSHELL_UPDATECHECK", "Off")
    async with Box("none", tmp_path / "工作 区") as box:
        assert "the shell is pwsh" in box.runtime.sandbox.describe()
        assert await box.bash("$x = '你好'; echo hello") == "hello"
        assert await box.bash("$x\n(Get-Item .).Name") == "你好\n工作 区"
        assert (await box.bash("python -c 'exit(3)'")).endswith("Exit code 3.")
        for failing in ("Get-Item missing", "echo 'open", "Read-Host"):
            assert (await box.bash(failing, timeout=30)).endswith("Exit code 1.")
        assert await box.bash("$x") == "你好"

"""Finds a shell, and speaks to it so that no command can read or break the conversation."""

from __future__ import annotations

import os
import sys
from binascii import b2a_base64
from collections.abc import Callable

POWERSHELL_LOOP = """
$ProgressPreference = 'SilentlyContinue'
[Console]::OutputEncoding = $OutputEncoding = New-Object Text.UTF8Encoding $false
while ($null -ne ($__line = [Console]::In.ReadLine())) {
    $global:LASTEXITCODE = 0; $Error.Clear()
    $__code = [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($__line))
    do {
        try { . ([ScriptBlock]::Create($__code)) *>&1 | Out-String -Stream -Width 200 |
            ForEach-Object { [Console]::Out.WriteLine($_) } }
        catch { [Console]::Out.WriteLine($_) }
    } while ($false)
    $__status = if ($LASTEXITCODE) { $LASTEXITCODE } else { [int]($Error.Count -gt 0) }
    [Console]::Out.Write([string][char]30 + 'TOKEN' + $__status + [char]10)
}
"""


def find_shell() -> str:
    """Bash if there is one. On Windows that is Git's: the one in System32 leads into WSL."""
    folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    if sys.platform == "win32":
        names = [r"..\git-bash.exe", "pwsh.exe", "powershell.exe"]
    else:
        names = ["bash", "sh", "pwsh"]
    for name in names:
        for folder in folders:
            path = os.path.normpath(os.path.join(folder, name))
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return path.replace("git-bash.exe", r"bin\bash.exe")
    raise FileNotFoundError("No shell was found on PATH.")


def is_powershell(shell: str) -> bool:
    return os.path.basename(shell).startswith(("pwsh", "powershell"))


def driver(shell: str, token: str) -> tuple[list[str], Callable[[bytes, str], bytes]]:
    """The command that starts `shell`, and the function that wraps each command for it."""
    if not is_powershell(shell):
        return [shell], _wrap_posix
    loop = b2a_base64(POWERSHELL_LOOP.replace("TOKEN", token).encode("utf-16-le"), newline=False)
    options = ["-NoProfile", "-NonInteractive", "-OutputFormat", "Text", "-EncodedCommand"]
    return [shell, *options, loop.decode()], lambda code, token: b2a_base64(code)


def _wrap_posix(code: bytes, token: str) -> bytes:
    # The command gets no input, its redirections end with it, and so do `set -e` and `set -x`.
    run = b"command eval '%s' </dev/null 9>&1 >&9 2>&9 9>&-" % code.replace(b"'", b"'\\''")
    mark = b'command printf "\\036%s%%d\\n" $?' % token.encode()
    return b"%s; { %s; set +evx; } 2>/dev/null\n" % (run, mark)

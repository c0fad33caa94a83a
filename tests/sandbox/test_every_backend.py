"""One suite for confined, Docker and none."""

import asyncio
import os
import re
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.rigs.sandboxes import Box, Sleeper, until

ROOT = Path(__file__).parents[2]


async def test_python_behaves_like_a_notebook(box):
    assert await box.python("import math\ndef f(): return math.pi") == "Nothing was printed."
    assert await box.python("print('a'); round(f(), 2)") == "a\n3.14"
    assert await box.python("import sys; print('x', file=sys.stderr); print('y')") == "x\ny"
    assert await box.python("import io; io.StringIO().write('abc')") == "Nothing was printed."
    failed = await box.python("print('before')\nkept = 1\n1 / 0")
    assert failed.startswith("before\nTraceback") and "line 3" in failed and "1 / 0" in failed
    assert failed.endswith("Error: ZeroDivisionError: division by zero")
    assert "sandbox_worker" not in failed
    assert "SyntaxError" in await box.python("x = (")
    assert await box.python("import asyncio\nawait asyncio.sleep(0, kept)") == "1"
    assert await box.python("print('done'); sys.exit()") == "done"
    assert "Exit code 4" in await box.python("exit(4)")
    assert "nobody can type here" in await box.python("input('Name? ')")
    assert await box.python("if kept:\n    !echo shell\nprint('''\n!text''')") == "shell\n\n!text"
    assert await box.python("import pickle; pickle.loads(pickle.dumps(f))() > 3") == "True"


async def test_files_in_the_workspace_are_importable_and_shadow_nothing_of_ours(box, workspace):
    for name in ("app", "json", "queue", "subprocess"):
        (workspace / f"{name}.py").write_text("value = 'mine'")
    assert await box.python("import app; app.value") == "'mine'"
    await box.edit("create", "later.py", file_text="value = 2")
    assert await box.python("import later; later.value") == "2"


async def test_python_goes_on_after_a_timeout_or_a_crash(box):
    sleeper = Sleeper()
    await box.python("import os, signal; kept = 2")
    code = f"os.system('setsid {sleeper} &'); print('partial')\nwhile True: pass"
    stopped = await box.python(code, timeout=1.5)
    assert stopped.startswith("partial") and "timeout of 1.5 s" in stopped
    await until(lambda: not sleeper.count())
    assert ("reset" in stopped) != (await box.python("kept") == "2")

    await box.python("pass")  # so that no start counts towards the timeout
    deaf = "import signal; signal.signal(2, signal.SIG_IGN); print('partial')\nwhile True: pass"
    stopped = await box.python(deaf, timeout=1)
    assert stopped.startswith("partial") and "are reset" in stopped
    assert "NameError" in await box.python("kept")
    assert "Killed by signal 11" in await box.python("import os; os.kill(os.getpid(), 11)")
    assert await box.python("print(2)") == "2"


async def test_the_shell_keeps_its_state_and_reports_the_exit_code(box):
    await box.bash("mkdir 'a 文' && cd 'a 文'; x=1; greet() { echo hi; }")
    assert await box.bash('echo "${PWD##*/}" $x; greet') == "a 文 1\nhi"
    assert await box.bash("echo out; echo err >&2; (exit 3)") == "out\nerr\nError: Exit code 3."
    assert await box.bash("cat <<'E'\nit's $x\nE") == "it's $x"
    assert await box.bash("printf 'no newline \\036'; printf x") == "no newline \x1ex"
    assert "restarted" in await box.bash("", restart=True)
    assert await box.bash('echo "[$x]"') == "[]"


async def test_no_command_wedges_the_shell(box):
    await box.bash("x=kept")
    for command in [
        *("read x2", "cat", "python3", "echo 'open", 'echo "open', "echo $(", "echo `", "if true"),
        *("cat <<E\nno end", "echo \\", "}", "# comment", "break", "return", "set -eux", "false"),
        *("set +u", "exec >/dev/null 2>&1", "exec 1>&- 0<&-", "exec 9>/dev/null", "PATH=", "\0"),
        *("printf() { :; }", "alias eval=:", ": " + "x" * 200_000),
    ]:
        assert "timeout" not in await box.bash(command, timeout=30), command
        assert await box.bash("echo $x") == "kept", command


async def test_a_background_job_lives_until_the_run_ends(box):
    sleeper = Sleeper()
    assert await box.bash(f"{sleeper} & (setsid {sleeper} &); echo ok") == "ok"
    await until(lambda: sleeper.count() == 2)
    await box.python("import os; os._exit(0)")
    assert sleeper.count() == 2
    await box.runtime.close()
    assert sleeper.count() == 0
    assert await box.bash("echo again") == "again"


async def test_a_timeout_or_exit_leaves_no_process(box, workspace):
    sleeper = Sleeper()
    (workspace / "job.sh").write_text(f"(env -i setsid {sleeper} &)\n{sleeper} &\necho begun\nwait")
    await box.bash("true")
    stopped = await box.bash("sh job.sh", timeout=1.5)
    assert stopped.startswith("begun\nError: Stopped at the timeout")
    assert sleeper.count() == 0
    assert (await box.bash(f"setsid {sleeper} & echo x; exit 0")).startswith("x\nThe shell has end")
    assert sleeper.count() == 0
    assert "echo begun" in await box.edit("view", "job.sh")


async def test_a_cancelled_call_stops_its_command(box):
    sleeper = Sleeper()
    await box.bash("true")
    call = asyncio.create_task(box.bash(str(sleeper)))
    await until(sleeper.count)
    call.cancel()
    await until(lambda: not sleeper.count())
    assert (await box.bash("echo next")).startswith("next\nThis ran in a new shell")


async def test_sub_agents_share_files_and_run_side_by_side(box):
    sleeper = Sleeper()
    await box.python("name = 'parent'")
    async with box.child("one") as one, box.child("two") as two:
        waiting = "touch {}; until [ -e {} ]; do sleep 0.02; done; echo met"
        meeting = one.bash(waiting.format("a", "b")), two.bash(waiting.format("b", "a"))
        assert await asyncio.gather(*meeting) == ["met", "met"]
        assert "NameError" in await one.python("name")
        await two.bash(f"{sleeper} &")
        await until(sleeper.count)
    assert sleeper.count() == 0
    assert await box.python("name") == "'parent'"


async def test_long_output_is_cut_and_the_whole_can_be_read(box):
    cut = await box.bash("seq 100000")
    assert cut.startswith("1\n2\n") and cut.endswith("99999\n100000") and len(cut) < 16_000
    whole = re.search(r"the whole is in (\S+)", cut)[1]
    assert await box.edit("view", whole, view_range=[50000, 50000]) == "50000\t50000"

    tracemalloc.start()
    cut = await box.python("for _ in range(30): print('文' * 10**6, end='')")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000
    assert set(re.sub(r"\n\[.*\]\n", "", cut)) == {"文"}


async def test_output_is_decoded_whole(box):
    await box.python("import os, time; text = '你好，世界。这是命令的输出。'")
    assert await box.python("_ = os.write(1, text.encode('gbk'))") == "你好，世界。这是命令的输出。"
    split = "for byte in '😀'.encode(): os.write(1, bytes([byte])); time.sleep(0.02)"
    assert await box.python(split) == "😀"
    cut_short = await box.python("_ = os.write(1, text.encode()[:-1])")
    assert cut_short == "你好，世界。这是命令的输出\ufffd"


async def test_host_and_all_tools_rewrite_the_same_files(box, workspace):
    (workspace / "host.txt").write_text("host")
    await box.bash("echo shell > host.txt; echo shell > made.txt")
    await box.edit("str_replace", workspace / "made.txt", old_str="shell", new_str="editor")
    assert await box.python("open('host.txt').read() + open('made.txt').read()") == repr(
        "shell\neditor\n"
    )
    for status in map(os.stat, workspace.glob("*.txt")):
        assert status.st_uid == os.getuid() and not status.st_mode & 0o002


async def test_keys_stay_out_of_the_environment(backend, workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdefghij")
    monkeypatch.setenv("PIP_INDEX_URL", "http://me:sk-0123456789abcdefghij@127.0.0.1:9/")
    async with Box(backend, workspace) as box:
        variables = await box.bash("env")
    assert "PATH=" in variables and "sk-0123" not in variables


async def test_the_network_can_be_turned_off(backend, workspace):
    server = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1")
    address = server.sockets[0].getsockname()
    async with server, Box(backend, workspace, network_enabled=False) as box:
        assert (
            not box.runtime.sandbox.network and "network is off" in box.runtime.sandbox.describe()
        )
        refused = await box.python(f"import socket; socket.create_connection({address})")
    assert re.search("PermissionError|ConnectionRefusedError", refused)


def test_any_event_loop_in_any_thread_will_do(backend, workspace):
    class NoSubprocesses(asyncio.SelectorEventLoop):
        def _make_subprocess_transport(self, *arguments, **options):
            raise NotImplementedError

    def in_new_loop(work):
        with asyncio.Runner(loop_factory=NoSubprocesses) as runner:
            return runner.run(work)

    box = Box(backend, workspace)
    with ThreadPoolExecutor() as pool:
        assert "timeout" in pool.submit(in_new_loop, box.bash("sleep 600", timeout=0.3)).result()
    assert in_new_loop(box.python("1 + 1")) == "2"
    in_new_loop(box.runtime.close())


@pytest.mark.skipif(sys.platform != "linux", reason="daemons are only tracked on Linux")
async def test_nothing_survives_a_kill_and_other_runs_are_untouched(box, backend, workspace):
    sleeper, bystander = Sleeper(), Sleeper()
    await box.bash(f"{bystander} &")
    command = f"echo $TMPDIR > temp; (setsid {sleeper} &); {sleeper}"
    program = (
        "import asyncio; from tests.rigs.sandboxes import Box\n"
        f"asyncio.run(Box({backend!r}, {str(workspace)!r}).bash({command!r}))"
    )
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT) as run:
        await until(lambda: sleeper.count() == 2)
        run.kill()
    await until(lambda: not sleeper.count())
    await until(lambda: not os.path.exists((workspace / "temp").read_text().strip()))
    assert bystander.count() == 1
    if backend == "docker":
        import docker

        with docker.from_env().api as api:
            label = {"label": f"openmanus.sandbox={run.pid}"}
            await until(lambda: not api.containers(all=True, filters=label))

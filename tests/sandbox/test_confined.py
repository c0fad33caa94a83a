import os
import socket
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest

from app.sandbox import confine, host, policy
from app.sandbox.core.exceptions import SandboxUnavailable
from tests.rigs.sandboxes import Box, Sleeper, until

pytestmark = pytest.mark.usefixtures("can_confine")
linux = pytest.mark.skipif(sys.platform != "linux", reason="about Linux")


@pytest.fixture
def backend():
    return "confined"


@pytest.fixture
def diary(tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/diary.txt").write_text("dear diary")
    return tmp_path / "private/diary.txt"


async def test_the_users_files_config_and_journals_are_out_of_reach(
    box, diary, tmp_path, workspace
):
    journal = tmp_path / "home/journal"
    journal.parent.mkdir(exist_ok=True)
    journal.write_text("dear diary")
    (tmp_path / "config/config.toml").write_text("# dear diary")
    (workspace / "link").symlink_to(diary)
    (workspace / "folder").symlink_to(diary.parent)
    for path in (diary, journal, tmp_path / "config/config.toml", "link", "folder/diary.txt"):
        for denied in [
            await box.python(f"open({str(path)!r}).read()"),
            await box.python(f"import os; os.truncate({str(path)!r}, 0)"),
            await box.bash(f"echo x > '{path}'"),
            await box.edit("view", path),
            await box.edit("create", path, file_text="x"),
        ]:
            assert "Error" in denied and "dear" not in denied
    await box.bash(f"ln '{diary}' hard; mv '{diary}' moved; touch folder/new")
    assert os.listdir(diary.parent) == ["diary.txt"] and diary.read_text() == "dear diary"
    assert sorted(os.listdir(workspace)) == ["folder", "link"]
    assert await box.bash("echo x > $TMPDIR/a; echo y > ~/b; cat $TMPDIR/a ~/b") == "x\ny"


async def test_allow_widens_the_reach(workspace, diary):
    async with Box("confined", workspace, allow=[diary.parent]) as box:
        assert await box.bash(f"cat '{diary}'; echo x > '{diary.parent}/new'") == "dear diary"
    async with Box("confined", workspace, allow=[diary]) as box:
        await box.edit("str_replace", diary, old_str="dear", new_str="my")
        assert "Error" in await box.edit("view", diary.parent / "new")
    assert diary.read_text() == "my diary"


async def test_a_refusal_says_what_to_do_instead(box, diary):
    for refused in [
        await box.bash(f"cat '{diary}'"),
        await box.python(f"open({str(diary)!r})"),
        await box.edit("view", diary),
    ]:
        assert "$TMPDIR" in refused and "--allow PATH" in refused
    assert "--allow FOLDER" in await box.bash("no-such-program")
    assert await box.bash("echo Permission denied") == "Permission denied"


async def test_the_users_toolchains_and_mirrors_work_without_their_passwords(
    workspace, tmp_path, monkeypatch
):
    home, node = tmp_path / "user", ".nvm/versions/node/v22"
    files = {
        f"{node}/bin/from-nvm": "#!/bin/sh\necho nvm",
        "tools/allowed": "#!/bin/sh\necho allowed",
        "bin/cat": "#!/bin/sh\necho out of reach",
        f"{node}/etc/npmrc": "_authToken=hunter2",
        ".npmrc": "registry=http://127.0.0.1:9/npm/\n//127.0.0.1:9/:_authToken=hunter2",
        ".config/pip/pip.conf": "[global]\nindex-url = http://127.0.0.1:9/simple\n"
        "extra-index-url = http://me:hunter2@127.0.0.1:9/private",
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
        (home / name).chmod(0o755)
    for name in [name for name in os.environ if name.upper().startswith(("PIP_", "NPM_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}/{node}/bin:{home}/tools:{home}/bin", prepend=":")
    async with Box("confined", workspace, allow=[home / "tools"]) as box:
        assert await box.bash("from-nvm; allowed; echo cat | cat") == "nvm\nallowed\ncat"
        assert "denied" in await box.bash(f"touch {home}/{node}/bin/planted")
        seen = await box.bash(f"env; cat {home}/{node}/etc/npmrc {home}/.npmrc")
    assert "PIP_INDEX_URL=http://127.0.0.1:9/simple" in seen
    assert "NPM_CONFIG_REGISTRY=http://127.0.0.1:9/npm/" in seen
    assert "hunter2" not in seen


def test_a_file_that_vanishes_during_the_start_does_not_stop_it(diary):
    program = f"""
import os, nono_py
from app.sandbox import confine
def apply(grants, real=nono_py.apply):
    if os.path.exists("brief"):
        os.unlink("brief")
    real(grants)
nono_py.apply = apply
confine.restrict_files({{"read": ["brief"], "hide": [], "write": [], "network": 1}})
print("started", flush=True)
open({str(diary)!r})
"""
    Path("brief").touch()
    trial = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert trial.stdout == "started\n" and "PermissionError" in trial.stderr


async def test_config_inside_a_readable_folder_stays_hidden(
    workspace, tmp_path, diary, monkeypatch
):
    monkeypatch.setattr(policy, "SYSTEM", [*policy.SYSTEM, str(tmp_path)])
    (tmp_path / "config/config.toml").write_text("# a key")
    (tmp_path / "config/alias").symlink_to("config.toml")
    async with Box("confined", workspace) as box:
        assert await box.bash(f"cat '{diary}'") == "dear diary"
        assert "a key" not in await box.bash(f"cat '{tmp_path}'/config/*")


@linux
async def test_our_own_process_and_roots_powers_are_out_of_reach(box):
    for name in ("environ", "mem", "cwd/"):
        assert "denied" in await box.bash(f"head -c 1 /proc/{os.getpid()}/{name}")
    powers = await box.bash("grep CapPrm /proc/self/status")
    assert int(powers.split()[1], 16) & ~confine.CAP_DAC_OVERRIDE == 0


@linux
async def test_unix_sockets_are_out_of_reach_even_in_the_workspace(box, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    abstract = f"\0test-{os.urandom(8).hex()}"
    with ExitStack() as stack:
        for address in ("stream", abstract):
            stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)).bind("datagram")
        await box.python("from socket import *")
        for attempt in [
            "socket(AF_UNIX).connect('stream')",
            f"socket(AF_UNIX).connect({abstract!r})",
            "socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', 'datagram')",
        ]:
            assert "PermissionError" in await box.python(attempt)
    assert await box.python("a, b = socketpair(); a.send(b'x'); b.recv(1)") == "b'x'"


@linux
def test_a_start_is_refused_if_a_unix_socket_stays_within_reach():
    without_filter = (
        "from app.sandbox import confine; confine.restrict_calls = print\n"
        "confine.confine({'network': True})"
    )
    trial = subprocess.run([sys.executable, "-c", without_filter], capture_output=True, text=True)
    assert trial.returncode and "Unix sockets stay within reach" in trial.stderr


async def test_a_failure_to_confine_ends_the_run(box, monkeypatch):
    monkeypatch.setattr(host, "CONFINE", [sys.executable, "-c", "exit('no Landlock')"])
    with pytest.raises(SandboxUnavailable, match="Cannot start the confined sandbox: no Landlock"):
        await box.python("print('ran')")


@pytest.mark.parametrize("enabled", [None, False])
async def test_tcp_and_udp_follow_the_setting(workspace, enabled):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        async with Box("confined", workspace, network_enabled=enabled) as box:
            await box.python("from socket import *")
            results = [
                await box.python(f"create_connection({tcp.getsockname()})"),
                await box.python(f"socket(type=SOCK_DGRAM).sendto(b'x', {udp.getsockname()})"),
            ]
    assert ["PermissionError" in result for result in results] == [enabled is False] * 2


@linux
async def test_memory_and_processes_are_limited(workspace):
    async with Box("confined", workspace, memory_limit="300m") as box:
        assert "MemoryError" in await box.python("bytearray(500_000_000)")
        assert await box.python("len(bytearray(50_000_000))") == "50000000"
        assert int(await box.bash("ulimit -Hu")) < 2048 + 20_000


@linux
async def test_multiprocessing_works_where_namespaces_are_allowed(box):
    if subprocess.run(["unshare", "-Urm", "true"], capture_output=True).returncode:
        pytest.skip("namespaces are not allowed here")
    code = "import multiprocessing as m\ndef f(x): return 2 * x\nm.Pool(2).map(f, [1, 2])"
    assert await box.python(code) == "[2, 4]"


@linux
async def test_a_killed_worker_takes_its_jobs_along_and_is_replaced(box):
    sleeper = Sleeper()
    await box.python("x = 1")
    await box.bash(f"{sleeper} &")
    await until(sleeper.count)
    assert await box.bash("kill $PPID; echo alive") == "alive"
    assert "The sandbox ended" in await box.bash("kill -9 $PPID; sleep 600")
    await until(lambda: not sleeper.count())
    assert (await box.python("2")).startswith("2\nThis ran in a new interpreter")


async def test_long_output_follows_no_planted_symlink(box, workspace):
    (workspace / "mine").mkdir()
    (workspace / ".openmanus").symlink_to("mine")
    assert "could not be written" in await box.bash("seq 100000")
    assert os.listdir(workspace / "mine") == []


def write_wheel(folder, name):
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", "value = 7")
        info = f"{name}-1.dist-info"
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return f"--isolated --no-index ./{name}-1-py3-none-any.whl"


@pytest.mark.parametrize("backend", ["confined", "none"])
async def test_pip_installs_privately_and_our_packages_stay_importable(box, workspace):
    code = f"!pip install -q {write_wheel(workspace, 'first_one')}\nimport first_one, pydantic"
    assert "Error" not in await box.python(code)
    await box.bash(f"python -m pip install {write_wheel(workspace, 'second_one')}")
    assert await box.python("import second_one; first_one.value + second_one.value") == "14"
    assert await box.bash("python3 -c 'import first_one, pydantic; print(1)'") == "1"
    assert not find_spec("first_one") and not find_spec("second_one")


async def test_pip_is_there_even_if_our_environment_has_none(box, workspace, monkeypatch):
    monkeypatch.setattr(host, "package_folders", lambda: [str(workspace)])
    assert ".whl" in await box.bash("pip --version")


async def test_figures_are_saved_once_and_replace_nothing(box, workspace):
    pytest.importorskip("matplotlib")
    (workspace / "figure-1.png").write_text("the user's")
    drawn = await box.python(
        "%matplotlib inline\nimport matplotlib.pyplot as plt\nplt.plot([1, 2])"
    )
    assert "saved as figure-2.png" in drawn
    await box.python("plt.plot([3, 1]); plt.savefig('named.png'); plt.show()")
    await box.python("plt.plot([1, 5]); plt.show(); plt.close()")
    await box.python("plt.savefig('late.svg')")
    names = {"figure-1.png", "figure-2.png", "figure-3.png", "named.png", "late.svg"}
    assert set(box.runtime.workspace.listing()) == names
    assert (workspace / "figure-1.png").read_text() == "the user's"
    assert (workspace / "figure-2.png").read_bytes().startswith(b"\x89PNG")
    assert "line2d" in (workspace / "late.svg").read_text()

"""Each of these starts, loses or fails to start a browser of its own."""

import asyncio
import base64
import io
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from app.config import Settings
from app.events import Notice
from app.exceptions import ToolError
from app.runtime import Runtime
from app.tool.browser import launch
from app.tool.browser.visit import check_browser
from tests.rigs.browser import OFFLINE_FLAGS, Driver, browser_settings

ROOT = Path(__file__).resolve().parents[3]
CHROMIUM = next(filter(None, map(shutil.which, launch.COMMANDS)), "chromium")


@pytest.fixture
def mark(tmp_path):
    """A flag by which a test knows its own browser."""
    return f"--started-by={tmp_path}"


@pytest.fixture
def own(workspace, mark):
    @asynccontextmanager
    async def start(**changes):
        settings = browser_settings(extra_chromium_args=[*OFFLINE_FLAGS, mark], **changes)
        async with Runtime(Settings(browser=settings), workspace=workspace) as runtime:
            driver = Driver(runtime)
            driver.notices = []
            runtime.listeners.append(
                lambda event: isinstance(event, Notice) and driver.notices.append(event.text)
            )
            yield driver

    return start


def started_with(mark):
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if mark in " ".join(process.cmdline()):
                return process
    raise AssertionError("No such browser is running.")


def wait_until_dead(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 60
    while any(map(lives, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


async def test_crashes_are_reported_and_survived(own, site, mark, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    url = site.page("<button>Here</button>")
    async with own(headless=False) as browser:
        await browser("go_to_url", url=url)
        for process in started_with(mark).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if "--type=renderer" in " ".join(process.cmdline()):
                    process.kill()
        assert "Tab 0 crashed" in await browser("wait", seconds=0.5)
        await browser("go_to_url", url=url)

        started_with(mark).kill()
        state = await browser("go_to_url", url=url)
        assert "state are lost" in state
        assert "Here" in state

        await browser.runtime.close()
        assert "Here" in await browser("go_to_url", url=url)
        family = [started_with(mark), *started_with(mark).children(recursive=True)]
    wait_until_dead(family)


def test_the_browser_dies_with_a_killed_run():
    program = """
import asyncio
from app.config import Settings
from app.runtime import Runtime
from tests.rigs.browser import Driver, browser_settings
async def main():
    await Driver(Runtime(Settings(browser=browser_settings())))("go_to_url", url="about:blank")
    print("open", flush=True)
    await asyncio.sleep(100)
asyncio.run(main())"""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, "-c", program], stdout=-1, env=environment) as run:
        assert run.stdout.readline() == b"open\n"
        family = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    assert len(family) > 2
    wait_until_dead(family)


def test_it_starts_under_a_loop_that_cannot_start_processes():
    class WindowsSelectorLoop(asyncio.SelectorEventLoop):
        async def subprocess_exec(self, *arguments, **options):
            raise NotImplementedError

    with asyncio.Runner(loop_factory=WindowsSelectorLoop) as runner:
        assert runner.run(check_browser(Settings(browser=browser_settings()))).startswith(
            "Chromium"
        )


async def test_a_profile_keeps_logins_and_serves_one_run_at_a_time(own, site):
    login = site.add("/login", "Welcome", set_cookie="user=ada")
    account = site.add("/me", lambda request: (200, {}, request.headers.get("Cookie", "nobody")))
    async with own(profile="work") as first, own(profile="work") as second:
        await first("go_to_url", url=login)
        with pytest.raises(ToolError, match="in use by another run"):
            await second("go_to_url", url=account)
        await first.runtime.close()
        assert "user=ada" in await second("go_to_url", url=account)


async def test_without_a_profile_runs_share_nothing(own, site, browser):
    await browser("go_to_url", url=site.add("/login", "Welcome", set_cookie="user=ada; Max-Age=60"))
    account = site.add("/me", lambda request: (200, {}, request.headers.get("Cookie", "nobody")))
    async with own() as other:
        assert "nobody" in await other("go_to_url", url=account)


@pytest.fixture
def no_browser(site, tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "COMMANDS", [])
    monkeypatch.setattr(launch, "LOCATIONS", [])
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path / "cache"))
    monkeypatch.setenv("PLAYWRIGHT_DOWNLOAD_HOST", site.url)
    monkeypatch.setenv("PLAYWRIGHT_SKIP_VALIDATE_HOST_REQUIREMENTS", "1")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


async def test_with_no_browser_the_user_gets_the_fix_once(own, site, no_browser):
    async with own() as browser:
        with pytest.raises(ToolError, match="playwright install"):
            await browser("go_to_url", url="about:blank")
        tries = len(site.requests)
        with pytest.raises(ToolError, match="Work without a browser"):
            await browser("go_to_url", url="about:blank")
    assert len(site.requests) == tries > 0
    assert sum("playwright install" in notice for notice in browser.notices) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="the archive has the layout for Linux")
async def test_with_no_browser_playwrights_is_installed(own, site, no_browser):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for folder in ("chrome-linux", "chrome-linux64", "chrome-linux-arm64"):
            files.writestr(f"{folder}/chrome", f'#!/bin/sh\nexec {CHROMIUM} "$@"')
        files.writestr("ffmpeg-linux", "")
    site.missing = (200, {}, archive.getvalue())
    async with own() as browser:
        assert "Installed" in await browser("go_to_url", url=site.page("Installed"))
    assert "Downloading" in browser.notices[0]


async def test_a_browser_that_cannot_start_says_why(tmp_path):
    broken = tmp_path / "chrome"
    with pytest.raises(ToolError, match="chrome_instance_path is not a program"):
        await check_browser(Settings(browser=browser_settings(chrome_instance_path=str(broken))))
    broken.write_text("#!/bin/sh\necho 'libnss3.so: cannot open shared object' >&2; exit 127")
    broken.chmod(0o755)
    with pytest.raises(ToolError, match=r"libnss3.*--with-deps"):
        await check_browser(Settings(browser=browser_settings(chrome_instance_path=str(broken))))


async def test_the_sandbox_is_tried_before_it_is_given_up(own, tmp_path, monkeypatch):
    program = tmp_path / "chrome"
    program.write_text(f"""#!/bin/sh
        case "$*" in *--no-sandbox*) exec {CHROMIUM} "$@";; esac
        touch {tmp_path}/tried; echo 'No usable sandbox!' >&2; exit 1""")
    program.chmod(0o755)
    monkeypatch.setattr(launch, "_may_have_sandbox", lambda: True)
    async with own(chrome_instance_path=str(program)) as browser:
        await browser("go_to_url", url="about:blank")
    assert (tmp_path / "tried").exists()
    assert "runs without it" in browser.notices[0]


async def test_a_proxy_with_a_password_is_used(own, site):
    def through_proxy(request):
        if request.headers["Proxy-Authorization"] == f"Basic {base64.b64encode(b'u:p').decode()}":
            return 200, {}, f"Proxied {request.path}"
        return 407, {"Proxy-Authenticate": 'Basic realm="proxy"'}, ""

    url = site.add("/far", through_proxy)
    async with own(proxy={"server": site.url, "username": "u", "password": "p"}) as browser:
        assert f"Proxied {url}" in await browser("go_to_url", url=url)


@contextmanager
def running(*command, announces):
    """A server of the test's own, and the WebSocket URL that it prints."""
    with subprocess.Popen(command, stdout=-1, stderr=subprocess.STDOUT, text=True) as server:
        try:
            yield next(line for line in server.stdout if announces in line).split()[-1]
            assert server.poll() is None
        finally:
            family = psutil.Process(server.pid).children(recursive=True)
            for process in (server, *family):
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@pytest.mark.parametrize("key", ["cdp_url", "wss_url"])
async def test_a_running_browser_is_used_and_left_running(own, site, tmp_path, key):
    if key == "cdp_url":
        flags = ["--headless", "--no-sandbox", "--remote-debugging-port=0", *OFFLINE_FLAGS]
        command = [CHROMIUM, *flags, f"--user-data-dir={tmp_path / 'profile'}", "about:blank"]
    else:
        options = {"executablePath": CHROMIUM, "args": OFFLINE_FLAGS, "host": "127.0.0.1"}
        (tmp_path / "server.json").write_text(json.dumps(options))
        command = [sys.executable, "-m", "playwright", "launch-server", "--browser=chromium"]
        command.append(f"--config={tmp_path / 'server.json'}")
    site.add("/a.txt", "abc", content_disposition="attachment")
    with running(*command, announces="ws://") as url:
        async with own(**{key: url}) as browser:
            await browser("go_to_url", url=site.page("<a href=/a.txt>Get</a>"))
            assert "downloads/a.txt (3 bytes)" in await browser.click("Get")
    async with own(**{key: f"{site.url.replace('http', 'ws')}/?key=k3y"}) as browser:
        with pytest.raises(ToolError, match=f"No browser answers at .browser. {key}") as error:
            await browser("go_to_url", url="about:blank")
    assert "k3y" not in error.value.message

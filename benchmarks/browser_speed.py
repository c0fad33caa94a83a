"""Acting and observing beside browser-use, in the same Chromium build and window, in turns.

    python -m benchmarks.browser_speed [--article SAVED_PAGE.html] [--rounds 5]

The default article is a page of Python's manual, from Debian's python3-doc. Our size counts the
whole result; browser-use's counts only its list of elements.
"""

import argparse
import asyncio
import json
import mimetypes
import os
import re
import shutil
import sys
import time
from collections import defaultdict
from math import nan
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlsplit

from app.config import Settings
from app.runtime import Runtime
from app.tool.browser.launch import COMMANDS, HEIGHT, WIDTH
from benchmarks.environments import python_with
from benchmarks.targets import judge
from tests.rigs.browser import OFFLINE_FLAGS, Driver, Site, browser_settings

PEER = "browser-use==0.13.14"
PEER_OFFLINE = {
    "ANONYMIZED_TELEMETRY": "false",
    "BROWSER_USE_CLOUD_SYNC": "false",
    "BROWSER_USE_VERSION_CHECK": "false",
    "BROWSER_USE_DISABLE_EXTENSIONS": "1",
    "BROWSER_USE_LOGGING_LEVEL": "critical",
}
PROBE = b"""<p style="position:fixed;top:0;right:0;z-index:999;margin:0"><button id=probe
onclick="this.nextSibling.textContent = 'was clicked'">Probe</button><span></span></p>"""
TIME_TARGETS = {"article": 0.4, "click": 0.25, "table": 0.05}
SIZE_TARGET = 0.8


def publish(site: Site, article: Path) -> tuple[str, str]:
    """The URLs of the article, with the styles and scripts around it, and of a large table."""
    root = article.parent.parent

    def beside(request: Any) -> tuple[int, dict[str, str], bytes]:
        path = root / unquote(urlsplit(request.path).path).lstrip("/")
        if not path.is_file():
            return 404, {}, b""
        return 200, {"Content-Type": str(mimetypes.guess_type(path)[0])}, path.read_bytes()

    site.missing = beside
    html = re.sub(rb"<body[^>]*>", lambda body: body[0] + PROBE, article.read_bytes(), count=1)
    only_here = "default-src 'self' 'unsafe-inline' data:"
    rows = "".join(
        f"<tr><td>{n}<td><a href=/item/{n}>Item {n}</a>"
        f"<td>{n * 37 % 1000}.00<td><button>Edit</button>"
        for n in range(5000)
    )
    return (
        site.add(f"/{article.parent.name}/article.html", html, content_security_policy=only_here),
        site.page(f"<title>Stock</title><table>{rows}</table>"),
    )


async def start_peer(folder: str, chromium: str | None) -> asyncio.subprocess.Process:
    options = {
        "executable_path": chromium,
        "headless": True,
        "chromium_sandbox": os.geteuid() != 0,
        "args": OFFLINE_FLAGS,
        "viewport": {"width": WIDTH, "height": HEIGHT},
        "user_data_dir": f"{folder}/profile",
    }
    return await asyncio.create_subprocess_exec(
        python_with("browser-use", PEER),
        *["-P", Path(__file__).with_name("browser_peer.py"), json.dumps(options)],
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env=os.environ | PEER_OFFLINE | {"BROWSER_USE_CONFIG_DIR": folder},
        limit=2**24,
    )


async def main(article: Path, rounds: int) -> int:
    chromium = next(filter(None, map(shutil.which, COMMANDS)), None)
    times, sizes = defaultdict(list), defaultdict(list)
    with Site() as site, TemporaryDirectory() as folder:
        article_url, table_url = publish(site, article)
        steps = {
            "article": (article_url, "Probe"),
            "click": (None, "was clicked"),
            "table": (table_url, "Item 10"),
        }
        peer = await start_peer(folder, chromium)
        settings = Settings(browser=browser_settings(), home=Path(folder, "home"))
        async with Runtime(settings, workspace=Path(folder, "work")) as runtime:
            browser = Driver(runtime)

            async def ours(url: str | None) -> tuple[float, str]:
                start = time.perf_counter()
                text = await (browser("go_to_url", url=url) if url else browser.click("Probe"))
                return time.perf_counter() - start, text

            async def theirs(url: str | None) -> tuple[float, str]:
                peer.stdin.write(f"{json.dumps(url)}\n".encode())
                return json.loads(await peer.stdout.readline())

            try:
                for side in (ours, theirs):
                    await side(article_url)  # starts the browser
                    await side(site.page("<p>Ready"))
                for _ in range(rounds):
                    for side in (ours, theirs):
                        for name, (url, proof) in steps.items():
                            seconds, text = await side(url)
                            times[name, side].append(seconds * 1000)
                            if proof in text:
                                sizes[name, side].append(len(text))
                            else:  # it gave up, so its true time is longer than the one counted
                                print(f"{side.__name__}, {name}: no {proof!r} in {text[:80]!r}")
                        await side(site.page("<p>Ready"))
            finally:
                peer.stdin.close()
                await peer.wait()

    met = True
    print(f"Medians of {rounds} rounds, ours / {PEER}")
    for name, target in TIME_TARGETS.items():
        ms, peer_ms = (median(times[name, side]) for side in (ours, theirs))
        size, peer_size = (median(sizes[name, side] or [nan]) for side in (ours, theirs))
        if len(sizes[name, ours]) < rounds:
            sys.exit(f"Our browser did not show the {name} in every round.")
        print(f"{name:8} {ms:5.0f} / {peer_ms:5.0f} ms, {size:.0f} / {peer_size:.0f} characters")
        met &= judge(f"browser, {name}: time over browser-use", ms / peer_ms, at_most=target)
        met &= judge(
            f"browser, {name}: size over browser-use", size / peer_size, at_most=SIZE_TARGET
        )
    return 0 if met else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    manual = "/usr/share/doc/python3.11/html/library/functions.html"
    parser.add_argument("--article", type=Path, default=manual)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if not arguments.article.is_file():
        parser.error(f"There is no {arguments.article}. Install python3-doc, or give --article.")
    sys.exit(asyncio.run(main(arguments.article, arguments.rounds)))

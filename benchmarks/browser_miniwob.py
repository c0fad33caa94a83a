"""MiniWoB++ through `browser_use`: scripted policies, judged by each page's own reward.

    pip install -e ".[dev]"
    python -m benchmarks.browser_miniwob [--seeds 1 2 3] [TASK ...]

This measures what the tool shows and can do, not how well a model uses it.
"""

import argparse
import asyncio
import mimetypes
import sys
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import parse_qs, urlsplit

from app.config import Settings
from app.exceptions import ToolError
from app.runtime import Runtime
from benchmarks.miniwob_policies import POLICIES, Player
from tests.rigs.browser import Driver, Site, browser_settings

PAGES = Path(str(distribution("miniwob").locate_file("miniwob/html")))
TARGET = 40
# The verdict goes straight to the server, where no policy can see it.
REFEREE = """<style>#reward-display, #click-canvas { display: none }</style><script>
addEventListener("load", () => {
  const endEpisode = core.endEpisode;
  core.endEpisode = (...values) => {
    endEpisode(...values);
    const report = new XMLHttpRequest();
    report.open("GET", `/verdict?won=${WOB_DONE_GLOBAL && WOB_RAW_REWARD_GLOBAL === 1}`, false);
    report.send();
  };
  Math.seedrandom(new URLSearchParams(location.search).get("seed"));
  core.EPISODE_MAX_TIME = 1e6;
  core.startEpisodeReal();
});</script>"""


def _file(request: Any) -> tuple[int, dict[str, str], bytes]:
    path = PAGES / urlsplit(request.path).path.lstrip("/")
    if not path.is_file():
        return 404, {}, b""
    referee = REFEREE.encode() if path.suffix == ".html" else b""
    kind = f"{mimetypes.guess_type(path)[0]}" + "; charset=utf-8" * (path.suffix != ".svg")
    return 200, {"Content-Type": kind}, path.read_bytes() + referee


async def play(browser: Driver, site: Site, task: str, seed: int) -> str | None:
    """None for a win, or else what went wrong."""
    site.missing = _file
    site.requests.clear()
    await browser("go_to_url", url=f"{site.url}/miniwob/{task}.html?seed={seed}")
    trouble = "The page gave no full reward."
    try:
        await POLICIES[task](Player(browser))
    except (ToolError, LookupError, RuntimeError, TypeError, ValueError) as error:
        trouble = repr(error)[:200]
    verdicts = [request.path for request in site.requests if request.path.startswith("/verdict")]
    won = verdicts and parse_qs(urlsplit(verdicts[0]).query)["won"] == ["true"]
    return None if won else trouble


async def main(tasks: list[str], seeds: list[int]) -> int:
    won = 0
    with Site() as site, TemporaryDirectory() as folder:
        settings = Settings(browser=browser_settings(), home=Path(folder, "home"))
        async with Runtime(settings, workspace=Path(folder, "work")) as runtime:
            browser = Driver(runtime)
            for task in tasks:
                losses = {seed: await play(browser, site, task, seed) for seed in seeds}
                lost = {seed: trouble for seed, trouble in losses.items() if trouble}
                won += not lost
                print(f"{task:26} {len(seeds) - len(lost)}/{len(seeds)} {lost or ''}", flush=True)
    print(f"Task types won on all of the seeds {seeds}: {won} of {len(tasks)} tried")
    return 0 if won >= min(TARGET, len(tasks)) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=sorted(POLICIES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    arguments = parser.parse_args()
    sys.exit(asyncio.run(main(arguments.tasks, arguments.seeds)))

"""One run through each interface. Each returns the answer, and when the caller had it."""

import asyncio
import json
import os
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from itertools import count
from pathlib import Path

from mcp import Client, StdioServerParameters

from app import runs
from app.agent.registry import TOOLS
from app.config import Options, load_settings
from benchmarks.scale.features import END
from tests.rigs.browser import OFFLINE_FLAGS
from tests.rigs.command import COMMAND, configure, openmanus
from tests.rigs.model_server import ModelServer
from tests.rigs.search_engines import ALL, Engines
from tests.rigs.web_server import WebServer

# Over MCP there is only the agent "manus", so that one gets every tool.
SETTINGS = f"""
[agents.manus]
prompt = "Do the task."
tools = {json.dumps([*TOOLS, "mcp"])}
[limits]
max_steps = 5000
[runflow]
max_plan_steps = 50
[browser]
headless = true
extra_chromium_args = {json.dumps(OFFLINE_FLAGS)}
[search.urls]
"""


def library(agent):
    async def run():
        async with runs.start(agent, settings=load_settings(Options())) as runner:
            return await runner.run("Go"), time.time()

    return asyncio.run(run())


def command(agent):
    return openmanus(*["flow"] * (agent == "flow"), "-p", "Go").stdout, time.time()


def mcp(agent):
    async def run():
        words = [*COMMAND[1:], "mcp-server"]
        target = StdioServerParameters(command=COMMAND[0], args=words, env=dict(os.environ))
        async with Client(target) as client:
            result = await client.call_tool("run_agent", {"task": "Go"})
            return result.content[0].text, time.time()

    return asyncio.run(run())


def http(agent):
    with WebServer() as web:
        return web.wait_for(web.submit(agent=agent), "run_finished")["answer"], time.time()


@contextmanager
def new_user():
    """Gives a site that stands in for the web, its search engines included."""
    with tempfile.TemporaryDirectory() as folder, Engines() as site:
        os.environ["OPENMANUS_HOME"] = f"{folder}/home"
        os.environ["OPENMANUS_CONFIG"] = f"{folder}/config.toml"
        os.mkdir(f"{folder}/cwd")
        with chdir(f"{folder}/cwd"):
            yield site


@contextmanager
def playing(script, site):
    numbers = count()
    with ModelServer(lambda request: script.reply(request, next(numbers)), strict=False) as model:
        configure(model, SETTINGS + "".join(f'{name} = "{site.url}/{name}"\n' for name in ALL))
        yield model


def seconds(feature, size, interface):
    """None where the interface does not offer it."""
    with new_user() as site:
        script = feature(size, site)
        if interface is mcp and script.agent != "manus":
            return None
        with playing(script, site) as model:
            text, ended = interface(script.agent)
        (journal,) = Path(os.environ["OPENMANUS_HOME"]).glob("runs/*/journal.jsonl")
        signs = ('"is_error":true', "Page not read")
        failures = [each for each in journal.open() if any(sign in each for sign in signs)]
    if END not in text or failures:
        sys.exit(f"{feature.__name__} failed through {interface.__name__}: {failures or text}")
    return ended - model.requests[len(script.setup)].time

"""Each feature through each interface, on a usual input and on one ten times the size.

python -m benchmarks.scale [FEATURE ...]

A scripted model first has the input made, which is not timed. The clock runs from its next request
until the caller holds the answer.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters

from app.agent import Manus
from app.config import Options, load_settings
from tests.rigs.browser import OFFLINE_FLAGS, Site
from tests.rigs.command import COMMAND, openmanus
from tests.rigs.model_server import ModelServer, call
from tests.rigs.web_server import WebServer

SETTINGS = f"""
[limits]
max_steps = 5000
[browser]
headless = true
extra_chromium_args = {json.dumps(OFFLINE_FLAGS)}
"""
TOOL_SERVER = """
import sys
from mcp.server.mcpserver import MCPServer
server = MCPServer("many", log_level="ERROR")
for number in range(int(sys.argv[1])):
    server.add_tool(lambda text: text, name=f"echo_{number}", description=f"Echo number {number}")
server.run()
"""
END = "The end."


def python(code):
    return call("python_execute", code=code)


def editor(command, path, **arguments):
    return call("str_replace_editor", command=command, path=path, **arguments)


def steps(size, site):
    return [python(f"print({number}, 'x' * 500)") for number in range(size + 1)]


def output(size, site):
    return [python("1"), python(f"for n in range({size}): print(n, 'x' * 90)")]


def text_file(size, site):
    return [
        python(
            f"open('a.txt', 'w').writelines(f'{{n}}: {{\"x\" * 40}}\\n' for n in range({size}))"
        ),
        editor("view", "a.txt"),
        editor("str_replace", "a.txt", old_str=f"\n{size - 1}:", new_str="\nlast:"),
    ]


def workbook(size, site):
    frame = f"pandas.DataFrame({{name: range({size}) for name in 'abcde'}})"
    return [python(f"import pandas; {frame}.to_excel('a.xlsx')"), editor("view", "a.xlsx")]


def files(size, site):
    return [python("1"), python(f"for n in range({size}): open(f'{{n}}.txt', 'w').write(str(n))")]


def page(size, site):
    rows = "".join(f"<tr><td><a href=/{n}>Item {n}</a><td>{n * 7}" for n in range(size))
    return [
        call("browser_use", action="go_to_url", url=site.page("<p>Ready")),
        call("browser_use", action="go_to_url", url=site.page(f"<table>{rows}</table>")),
        call("browser_use", action="extract_content"),
    ]


def answer(size, site):
    return [python("1"), "A line of the answer.\n" * size + END]


def mcp_tools(size, site):
    server = {"command": sys.executable, "args": ["-c", TOOL_SERVER, str(size)]}
    Path(os.environ["OPENMANUS_CONFIG"]).with_name("mcp.json").write_text(
        json.dumps({"mcpServers": {"many": server}})
    )
    use = {"name": f"mcp_many_echo_{size - 1}", "arguments": json.dumps({"text": "hi"})}
    return [python("1"), call("find_tools", query=f"echo {size - 1}"), call("call_tool", **use)]


USUAL_SIZES = {
    steps: 30,
    output: 10_000,
    text_file: 20_000,
    workbook: 2_000,
    files: 300,
    page: 500,
    answer: 500,
    mcp_tools: 50,
}


def library():
    async def run():
        async with Manus(settings=load_settings(Options())) as agent:
            return await agent.run("Go"), time.time()

    return asyncio.run(run())


def command():
    return openmanus("-p", "Go").stdout, time.time()


def mcp():
    async def run():
        words = [*COMMAND[1:], "mcp-server"]
        target = StdioServerParameters(command=COMMAND[0], args=words, env=dict(os.environ))
        async with Client(target) as client:
            result = await client.call_tool("run_agent", {"task": "Go"})
            return result.content[0].text, time.time()

    return asyncio.run(run())


def http():
    with WebServer() as web:
        return web.wait_for(web.submit(), "run_finished")["answer"], time.time()


@contextmanager
def new_user() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OPENMANUS_HOME"] = f"{folder}/home"
        os.environ["OPENMANUS_CONFIG"] = f"{folder}/config.toml"
        os.mkdir(f"{folder}/cwd")
        with chdir(f"{folder}/cwd"):
            yield


def seconds(feature: Callable, size: int, interface: Callable) -> float:
    with (
        new_user(),
        Site() as site,
        ModelServer([*feature(size, site), END], strict=False) as model,
    ):
        Path(os.environ["OPENMANUS_CONFIG"]).write_text(model.config() + SETTINGS)
        text, ended = interface()
        (journal,) = Path(os.environ["OPENMANUS_HOME"]).glob("runs/*/journal.jsonl")
        failures = [line for line in journal.read_text().splitlines() if '"is_error":true' in line]
    if END not in text or failures:
        sys.exit(f"{feature.__name__} failed through {interface.__name__}: {failures or text}")
    return ended - model.requests[1].time


def main():
    features = {feature.__name__: feature for feature in USUAL_SIZES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", default=list(features))
    interfaces = (library, command, mcp, http)
    print(f"{'ms, usual / tenfold':24}" + "".join(f"{each.__name__:>16}" for each in interfaces))
    for feature in map(features.__getitem__, parser.parse_args().features):
        size, row = USUAL_SIZES[feature], ""
        for interface in interfaces:
            usual, tenfold = (
                seconds(feature, each, interface) * 1000 for each in (size, 10 * size)
            )
            row += f"{f'{usual:.0f} / {tenfold:.0f}':>16}"
        print(f"{f'{feature.__name__} ({size:,})':24}{row}", flush=True)


if __name__ == "__main__":
    main()

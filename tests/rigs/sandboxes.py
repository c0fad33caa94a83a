"""The tools on one back end, called as an agent calls them, and a look at what is running."""

import asyncio
import os
import time
from contextlib import suppress

import psutil

from app.config import SandboxSettings, load_settings
from app.runtime import Runtime
from app.tool import Bash, FileSaver, PythonExecute, StrReplaceEditor, ToolCollection
from tests.rigs.docker_engine import IMAGE

TOOLS = ToolCollection(PythonExecute(), Bash(), StrReplaceEditor(), FileSaver())


def settings_for(backend, **sandbox):
    settings = load_settings()
    settings.sandbox = SandboxSettings(**{"backend": backend, "image": IMAGE, **sandbox})
    return settings


class Box:
    def __init__(self, backend, workspace, runtime=None, **sandbox):
        self.events = []
        self.runtime = runtime or Runtime(
            settings_for(backend, **sandbox), workspace=workspace, listeners=[self.events.append]
        )

    async def __aenter__(self):
        await self.runtime.__aenter__()
        return self

    async def __aexit__(self, *exc_info):
        await self.runtime.__aexit__()

    def child(self, label):
        return Box(None, None, self.runtime.child(label))

    async def call(self, name, **arguments):
        with self.runtime.active():
            return await TOOLS.execute(name=name, tool_input=arguments)

    async def preview(self, name, **arguments):
        with self.runtime.active():
            tool = TOOLS.get_tool(name)
            return await tool.preview(tool.check(arguments))

    async def python(self, code, **more):
        return str(await self.call("python_execute", code=code, **more))

    async def bash(self, command, **more):
        return str(await self.call("bash", command=command, **more))

    async def edit(self, command, path, **more):
        return str(await self.call("str_replace_editor", command=command, path=str(path), **more))


class Sleeper:
    """A `sleep` command that can be told from every other on the machine."""

    def __init__(self):
        self.seconds = f"600.{int.from_bytes(os.urandom(5))}"

    def __str__(self):
        return f"sleep {self.seconds}"

    def count(self):
        found = 0
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                found += process.cmdline() == ["sleep", self.seconds]
        return found


async def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.05)

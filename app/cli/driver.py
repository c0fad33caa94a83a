"""Connects an agent or a flow to the terminal: tasks in, events out, Ctrl-C, the exit code."""

import asyncio
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from app.cli.flags import options_from
from app.cli.report import JsonReport, Report
from app.cli.startup import at_terminal, make_printing_safe
from app.cli.text import confirmed, is_yes
from app.config import load_settings
from app.events import ApprovalAsked, Event
from app.exceptions import ConfigError
from app.runner import Runner
from app.runtime import Runtime
from app.schema import Status

EXIT_CODES = {
    Status.SUCCESS: 0,
    Status.FAILED: 1,
    Status.NEEDS_INPUT: 3,
    Status.LIMIT: 4,
    Status.STUCK: 4,
    Status.INTERRUPTED: 130,
}
MAX_TASK_CHARACTERS = 4_000_000
OFFER = """No model is set. The built-in one is free and runs on this computer, but it is small,
and is a download of about 3 GB. Use it?"""


def new_runtime(arguments: Namespace) -> Runtime:
    options = options_from(arguments)
    settings = load_settings(options)
    if "default" not in settings.llm and at_terminal() and sys.stderr.isatty() and confirmed(OFFER):
        settings = load_settings(options.model_copy(update={"model": "local"}))
    workspace: Path | None = getattr(arguments, "workspace", None)
    if workspace and workspace.exists() and not workspace.is_dir():
        raise ConfigError(f"--workspace {workspace} is not a folder. Pass a file with --file.")
    return Runtime(settings, workspace=workspace)


def drive(
    runner: Runner, arguments: Namespace, resume: bool = False, typed: str | None = None
) -> int:
    """Run the task of `-p` or of a pipe, or else a conversation that begins with `typed`."""
    make_printing_safe()
    task = getattr(arguments, "prompt", None)
    if task is None and not resume and not at_terminal():
        task = _read_pipe()
    if task is not None and not task.strip():
        raise ConfigError('There is no task. Give one with -p "...", or pipe it in.')
    terminal = Terminal(runner, _report(getattr(arguments, "json", False)))
    files = getattr(arguments, "file", [])
    once = resume or task is not None
    return asyncio.run(terminal.one_task(task, files) if once else terminal.converse(typed, files))


def _read_pipe() -> str:
    try:
        text = sys.stdin.read(MAX_TASK_CHARACTERS + 1) if sys.stdin else ""
        text.encode()
    except UnicodeError:
        raise ConfigError(f"The piped task is not {sys.stdin.encoding} text.") from None
    if len(text) > MAX_TASK_CHARACTERS:
        raise ConfigError("The piped task is over 4 million characters. Pass data with --file.")
    return text.removeprefix("\ufeff").strip()


def _report(as_json: bool) -> Report:
    if as_json:
        return JsonReport()
    if not sys.stderr.isatty():
        return Report()
    from app.cli.live import LiveReport

    return LiveReport()


class Terminal:
    def __init__(self, runner: Runner, report: Report) -> None:
        self.runner, self.report = runner, report
        self._held_back: list[Event] | None = None
        runner.runtime.listeners.append(self._show)
        if at_terminal():
            runner.runtime.user = runner.runtime.user or self

    async def one_task(self, task: str | None, files: Sequence[Path]) -> int:
        async with self.runner:
            return await self._request(task, files)

    async def converse(self, task: str | None, files: Sequence[Path]) -> int:
        from app.cli.keyboard import next_task

        exit_code = 0
        async with self.runner:
            while task := task or await next_task():
                exit_code = await self._request(task, files)
                task, files = None, []
        return exit_code

    async def _request(self, task: str | None, files: Sequence[Path]) -> int:
        self._work = work = asyncio.create_task(self.runner.run(task, files=files))
        loop = asyncio.get_running_loop()

        def interrupt(number: int, frame: object) -> None:
            if work.cancelling():  # a second Ctrl-C: something does not let go
                self.report.pause()
                os._exit(130)
            loop.call_soon_threadsafe(work.cancel)

        before = {each: signal.signal(each, interrupt) for each in (signal.SIGINT, signal.SIGTERM)}
        try:
            await asyncio.wait([work])
        finally:
            self.report.pause()
            for each, handler in before.items():
                signal.signal(each, handler)
        if work.cancelled():
            return EXIT_CODES[Status.INTERRUPTED]
        work.result()
        return EXIT_CODES[self.runner.result.status]

    def _show(self, event: Event) -> None:
        if self._held_back is not None:
            self._held_back.append(event)
            return
        try:
            self.report(event)
        except BrokenPipeError:  # as after `| head`: the journal still gets everything
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    async def answer(self, question: str) -> str | None:
        return await self._ask(question, "? ")

    async def approve(self, request: ApprovalAsked) -> bool | None:
        reply = await self._ask(
            f"{request.name} wants to do this:\n{request.preview}", "Allow? [y/N] "
        )
        return None if reply is None else is_yes(reply)

    async def _ask(self, text: str, label: str) -> str | None:
        from app.cli.keyboard import Dismissed, read_line

        self.report.pause()
        self.report.say(text, "bold")
        held_back: list[Event] = []  # other agents go on, and must not write over the prompt
        self._held_back = held_back
        try:
            return await read_line(label)
        except EOFError:
            return None
        except Dismissed:
            self._work.cancel()
            raise asyncio.CancelledError from None
        finally:
            self._held_back = None
            for event in held_back:
                self._show(event)

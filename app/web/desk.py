"""Accepts or refuses work for runs. The HTTP API and A2A both come here."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from shutil import copyfileobj
from typing import BinaryIO

from app import runs
from app.agent.registry import agent_names, find_name
from app.config import Settings
from app.exceptions import ConfigError, OpenManusError
from app.runs.launch import FLOW
from app.runs.mailbox import Letter
from app.runtime import new_run_id
from app.schema import Status
from app.web.board import Board, Task
from app.web.queue import Dispatch, Queue
from app.web.streams import Streams
from app.workspace import Workspace

Upload = tuple[str, BinaryIO]


class NotNow(OpenManusError):
    """The run is in no state for that."""


class Desk:
    def __init__(self, settings: Settings, dispatch: Dispatch) -> None:
        self.settings = settings
        self.agents = [*agent_names(settings), FLOW]
        self.queue = Queue(settings, dispatch)
        self.board = Board(settings.home, self.queue)
        self.streams = Streams(settings.home, self.queue, self.board)
        self._sandboxes: dict[str, str] = {}

    def check(self, agent: str = "manus") -> str | None:
        """Raise if that agent cannot start. Returns its sandbox, unless workers choose that."""
        if not (name := find_name(agent, self.agents)):
            names = ", ".join(self.agents)
            raise ConfigError(f"There is no agent {agent[:100]!r}. The agents are: {names}.")
        if name not in self._sandboxes and not self.settings.cluster.address:
            self._sandboxes[name] = runs.start(name, settings=self.settings).runtime.sandbox.name
        return self._sandboxes.get(name)

    async def submit(
        self,
        prompt: str,
        agent: str = "manus",
        uploads: Sequence[Upload] = (),
        run_id: str | None = None,
    ) -> str:
        """Accept a new run, and return its id."""
        self.check(agent)
        run_id, agent = run_id or new_run_id(), find_name(agent, self.agents) or agent
        folder = str(Workspace(self.settings.workspace_root / run_id).path)
        with self.queue.place():
            files = await _save(uploads, folder)
            self.queue.post(run_id, Letter(text=prompt, files=files, agent=agent, workspace=folder))
        return run_id

    async def send(self, run_id: str, prompt: str | None, uploads: Sequence[Upload] = ()) -> None:
        """A follow-up, an answer, or words for a run under way. With no prompt: resume."""
        if uploads and not prompt:
            raise ConfigError("Send a prompt with the files.")
        task = await self._ours(run_id)
        if prompt or not task.active:
            with self.queue.place(run_id):
                files = await _save(uploads, task.workspace)
                self.queue.post(run_id, Letter(text=prompt, files=files))

    async def decide(
        self, run_id: str, approved: bool, prompt: str | None = None, call_id: str | None = None
    ) -> None:
        """With `call_id`, only if that call is among those that wait."""
        task = await self._ours(run_id, result=True)
        calls = [(asked.source, asked.call_id) for asked in task.approvals]
        if self.queue.waiting(run_id) or not any(call_id in (None, each) for _, each in calls):
            raise NotNow("This run is not waiting for that approval.")
        with self.queue.place(run_id):
            self.queue.post(run_id, Letter(text=prompt, approve=approved, calls=calls))

    async def cancel(self, run_id: str) -> None:
        task = await self._ours(run_id)
        if task.active or task.status == Status.NEEDS_INPUT:
            await self.queue.cancel(run_id)

    async def fork(self, run_id: str, step: int | None, prompt: str | None) -> str:
        with self.queue.place():
            made = await asyncio.to_thread(runs.fork, run_id, step, settings=self.settings)
            self.queue.post(made.run_id, Letter(text=prompt))
        return made.run_id

    async def delete(self, run_id: str) -> None:
        if not (await self.board.get(run_id)).active:
            await self.queue.let_go(run_id)
        if (await self.board.get(run_id)).active:
            raise NotNow("This run is under way. Cancel it first.")
        await asyncio.to_thread(runs.delete_run, run_id, self.settings.home)

    async def readable(self, run_id: str, result: bool = False) -> Task:
        task = await self.board.get(run_id, result=result)
        if task.status == "unreadable":
            raise NotNow("This run's journal cannot be read.")
        return task

    async def _ours(self, run_id: str, result: bool = False) -> Task:
        was_queued = run_id in self.queue.mailboxes
        task = await self.readable(run_id, result)
        if task.active and not (was_queued or run_id in self.queue.mailboxes):
            raise NotNow("This run is under way in another process, such as a terminal.")
        return task


async def _save(uploads: Sequence[Upload], folder: str) -> list[str]:
    def save(name: str, content: BinaryIO) -> str:
        path, file = Workspace(Path(folder)).create(name)
        with file:
            copyfileobj(content, file)
        return str(path)

    return [await asyncio.to_thread(save, *upload) for upload in uploads]

"""Says where each run stands, from its journal and its mailbox."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from app import runs
from app.events import ApprovalAsked, RunFinished
from app.journal import journal_path
from app.recording.summary import TASK_CHARACTERS
from app.runs.edges import edges, reading
from app.runs.mailbox import Letter
from app.schema import RunResult, Status, Usage
from app.web.queue import Queue


class Task(BaseModel):
    task_id: str
    status: Status | Literal["queued", "running", "unreadable"]
    prompt: str
    """The start of the first one."""
    started: float
    agent: str
    model: str = ""
    workspace: str
    steps: int = 0
    usage: Usage = Usage()
    """Over all of its requests."""
    result: RunResult | None = None
    """Of the latest request, once it has ended. Lists leave it out."""
    approvals: list[ApprovalAsked] = []
    """The calls that wait for an approval."""

    @property
    def active(self) -> bool:
        return self.status in ("queued", "running")


class Board:
    """It reads the mailbox first, since a letter leaves that only after the journal has it."""

    def __init__(self, home: Path, queue: Queue) -> None:
        self._home, self._queue = home, queue

    async def get(self, run_id: str, *, result: bool = False) -> Task:
        waiting = self._queue.waiting(run_id)
        unstarted = self._unstarted(run_id, waiting) if waiting else None
        journal = journal_path(self._home, run_id)
        try:
            return await reading(journal, partial(self._read, run_id, waiting, result))
        except runs.NoSuchRun:
            if unstarted:
                return unstarted
            raise

    async def listing(self, offset: int, limit: int) -> list[Task]:
        """Newest first, with the runs that were made in a terminal."""
        waiting = {run_id: self._queue.waiting(run_id) for run_id in self._queue.mailboxes}
        unstarted = {name: self._unstarted(name, each) for name, each in waiting.items() if each}
        summaries = await asyncio.to_thread(runs.list_runs, self._home)
        for summary in summaries:
            unstarted.pop(summary.run_id, None)
        tasks = [_task(each, waiting.get(each.run_id)) for each in summaries[: offset + limit]]
        tasks += unstarted.values()
        return sorted(tasks, key=lambda task: -task.started)[offset:][:limit]

    def _read(self, run_id: str, waiting: list[Letter] | None, result: bool) -> Task:
        task = _task(runs.get_run(run_id, self._home), waiting)
        if result and not task.active and task.status != "unreadable":
            if isinstance(last := edges(journal_path(self._home, run_id))[-1], RunFinished):
                task.result = last
            if task.status == Status.NEEDS_INPUT:
                task.approvals = runs.read_past(run_id, self._home).root.pending_approvals()
        return task

    def _unstarted(self, run_id: str, waiting: list[Letter]) -> Task:
        return Task(
            task_id=run_id,
            status="queued",
            prompt=(waiting[0].text or "")[:TASK_CHARACTERS],
            started=self._queue.mailboxes[run_id].opened / 1000,
            agent=waiting[0].agent,
            workspace=waiting[0].workspace,
        )


def _task(summary: runs.Summary, waiting: list[Letter] | None) -> Task:
    status = summary.status
    if waiting is not None and not summary.live:
        if not all(letter.cancel for letter in waiting):
            status = "queued"
        elif status == Status.INTERRUPTED or (waiting and status == Status.NEEDS_INPUT):
            status = "running"  # it is winding down, or another worker will take it over
    fields = {"task_id": summary.run_id, "prompt": summary.task, "status": status}
    return Task.model_validate(vars(summary) | fields | {"usage": vars(summary)})

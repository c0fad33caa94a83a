"""Accepts work for runs, hands it on, and says where each run stands."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from shutil import copyfileobj
from typing import BinaryIO, Literal

from pydantic import BaseModel

from app import runs
from app.config import Settings
from app.events import ApprovalAsked, RunFinished
from app.exceptions import OpenManusError
from app.journal import is_type, journal_path, parse_line, read_lines
from app.runs.delivery import Delivery
from app.runs.mailbox import Letter, Mailbox
from app.runtime import new_run_id
from app.schema import RunResult, Status, Usage
from app.workspace import Workspace

PATIENCE_SECONDS = 300
"""How long a run that asked something keeps its interpreter and browser for the answer."""
POLL_SECONDS = 0.05
Upload = tuple[str, BinaryIO]
Dispatch = Callable[[Mailbox], Awaitable[None]]
"""Sees to it that a mailbox is delivered, and returns when it has been."""


class QueueFull(OpenManusError):
    pass


class NotNow(OpenManusError):
    """The run is in no state for that."""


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


class Desk:
    def __init__(self, settings: Settings, dispatch: Dispatch | None = None) -> None:
        self.settings, self.home = settings, settings.home
        self._dispatch = dispatch or self._deliver_here
        self._slots = asyncio.Semaphore(settings.server.max_running)
        self._mailboxes: dict[str, Mailbox] = {}
        self._work: set[asyncio.Task[None]] = set()
        self.closed = False

    def open(self) -> None:
        """Go on with whatever was accepted before a restart."""
        for mailbox in Mailbox.all(self.home):
            self._hand_on(mailbox)

    async def close(self) -> None:
        self.closed = True
        for work in self._work:
            work.cancel()
        await asyncio.gather(*self._work, return_exceptions=True)

    async def _deliver_here(self, mailbox: Mailbox) -> None:
        await Delivery(mailbox, self.settings, slots=self._slots, patience=PATIENCE_SECONDS).run()

    def _hand_on(self, mailbox: Mailbox) -> None:
        def forget(work: asyncio.Task[None]) -> None:
            self._work.remove(work)
            if not work.cancelled() and (error := work.exception()):
                logging.getLogger(__name__).error(
                    "Run %s waits for a restart: %r", mailbox.run_id, error
                )
            elif self._mailboxes.get(mailbox.run_id) is mailbox:
                del self._mailboxes[mailbox.run_id]

        self._mailboxes[mailbox.run_id] = mailbox
        self._work.add(work := asyncio.ensure_future(self._dispatch(mailbox)))
        work.add_done_callback(forget)

    def _post(self, run_id: str, letter: Letter) -> None:
        mailbox = self._mailboxes.get(run_id)
        if not (mailbox and mailbox.post(letter)):
            self._check_room()
            mailbox = Mailbox.open(self.home, run_id)
            mailbox.post(letter)
            self._hand_on(mailbox)

    def _check_room(self) -> None:
        room = self.settings.server.max_running + self.settings.server.max_queued
        if len(self._mailboxes) >= room:
            raise QueueFull(f"{room} runs are already running or waiting. Try again later.")

    async def submit(
        self, prompt: str, agent: str = "manus", uploads: Sequence[Upload] = ()
    ) -> str:
        """Accept a new run, and return its id. Once this returns, no crash loses it."""
        self._check_room()
        runner = runs.start(
            agent, settings=self.settings, run_id=new_run_id()
        )  # refuses bad settings
        run_id, workspace = runner.runtime.run_id, runner.runtime.workspace
        files = await _save(uploads, workspace)
        self._post(
            run_id, Letter(text=prompt, files=files, agent=agent, workspace=str(workspace.path))
        )
        return run_id

    async def send(
        self,
        run_id: str,
        prompt: str | None = None,
        uploads: Sequence[Upload] = (),
        approve: bool | None = None,
    ) -> None:
        """A follow-up, an answer, an approval, or words for a run under way. With none: resume."""
        task = await self.details(run_id) if approve is not None else self.get(run_id)
        self._check_ours(task)
        if approve is not None and not task.approvals:
            raise NotNow("This run is not waiting for an approval.")
        files = await _save(uploads, Workspace(Path(task.workspace)))
        self._post(run_id, Letter(text=prompt, files=files, approve=approve))

    def cancel(self, run_id: str) -> None:
        self._check_ours(self.get(run_id))
        if mailbox := self._mailboxes.get(run_id):
            mailbox.post(Letter(cancel=True))

    def _check_ours(self, task: Task) -> None:
        if task.status == "unreadable":
            raise NotNow("This run's journal cannot be read.")
        if task.active and task.task_id not in self._mailboxes:
            raise NotNow("This run is under way in another process, such as a terminal.")

    async def fork(self, run_id: str, step: int | None, prompt: str | None) -> str:
        self._check_room()
        made = await asyncio.to_thread(runs.fork, run_id, step, settings=self.settings)
        self._post(made.run_id, Letter(text=prompt))
        return made.run_id

    def get(self, run_id: str) -> Task:
        # The mailbox first: a letter leaves it only after the journal has it.
        waiting = self._waiting(run_id)
        try:
            return self._task(runs.get_run(run_id, self.home), waiting)
        except runs.NoSuchRun:
            if waiting:
                return self._unstarted(run_id, waiting[0])
            raise

    async def details(self, run_id: str) -> Task:
        task = self.get(run_id)
        if not task.active and task.status != "unreadable":
            await asyncio.to_thread(self._add_result, task)
        return task

    def _add_result(self, task: Task) -> None:
        path = journal_path(self.home, task.task_id)
        edges = [each for each in read_lines(path) if each[1].startswith(b'{"type":"run_')]
        if is_type(edges[-1][1], "run_finished"):
            finished = parse_line(path, *edges[-1])
            task.result = finished if isinstance(finished, RunFinished) else None
        if task.status == Status.NEEDS_INPUT:
            task.approvals = runs.read_past(task.task_id, self.home).root.pending_approvals()

    async def listing(self, offset: int, limit: int) -> list[Task]:
        """Newest first, with the runs that were made in a terminal."""
        waiting = {run_id: self._waiting(run_id) for run_id in self._mailboxes}
        opened = {
            run_id: self._unstarted(run_id, each[0]) for run_id, each in waiting.items() if each
        }
        summaries = await asyncio.to_thread(runs.list_runs, self.home)
        for summary in summaries:
            opened.pop(summary.run_id, None)
        tasks = [
            self._task(each, waiting.get(each.run_id, [])) for each in summaries[: offset + limit]
        ]
        return sorted([*opened.values(), *tasks], key=lambda task: -task.started)[offset:][:limit]

    def _waiting(self, run_id: str) -> list[Letter]:
        mailbox = self._mailboxes.get(run_id)
        return list(mailbox.letters().values()) if mailbox else []

    def _unstarted(self, run_id: str, letter: Letter) -> Task:
        return Task(
            task_id=run_id,
            status="queued",
            prompt=(letter.text or "")[:300],
            started=self._mailboxes[run_id].opened / 1000,
            agent=letter.agent,
            workspace=letter.workspace or "",
        )

    def _task(self, summary: runs.Summary, waiting: list[Letter]) -> Task:
        mailbox = self._mailboxes.get(summary.run_id)
        status = summary.status
        if not summary.live and not all(letter.cancel for letter in waiting):
            status = "queued"
        elif status == Status.INTERRUPTED and mailbox and mailbox.folder.exists():
            status = "running"  # it is winding down, or another worker will take it over
        fields = vars(summary) | {
            "task_id": summary.run_id,
            "prompt": summary.task,
            "status": status,
        }
        return Task.model_validate(fields | {"usage": Usage.model_validate(vars(summary))})

    def lines(self, run_id: str, offset: int, limit: int = 1000) -> list[tuple[int, bytes]]:
        """Events as JSON, each with the offset to ask for next. A few megabytes at most."""
        found: list[tuple[int, bytes]] = []
        with suppress(runs.NoSuchRun):  # it is still queued
            for end, line in read_lines(journal_path(self.home, run_id), offset):
                found.append((end, line.rstrip()))
                if len(found) == limit or end - offset > 2_000_000:
                    break
        return found

    async def follow(self, run_id: str, offset: int = 0) -> AsyncIterator[list[tuple[int, bytes]]]:
        """Batches of `lines` until the run is at rest. An empty one comes each quiet second."""
        path, quiet, at_rest = journal_path(self.home, run_id), 0, False
        while not self.closed:
            batch = (
                self.lines(run_id, offset) if path.exists() and path.stat().st_size > offset else []
            )
            if batch:
                offset, quiet = batch[-1][0], 0 if is_type(batch[-1][1], "run_finished") else 1
                yield batch
            elif at_rest:
                return
            elif quiet % 20 == 0:
                at_rest = not self.get(run_id).active  # then read once more, to miss nothing
                yield []
            quiet += not batch
            await asyncio.sleep(0 if batch or at_rest else POLL_SECONDS)


async def _save(uploads: Sequence[Upload], workspace: Workspace) -> list[str]:
    def save(name: str, content: BinaryIO) -> str:
        path, file = workspace.create(name)
        with file:
            copyfileobj(content, file)
        return str(path)

    return [await asyncio.to_thread(save, *upload) for upload in uploads]

"""Carries out a mailbox's letters. The server does this itself, or a cluster's worker does."""

import asyncio
from contextlib import AsyncExitStack, closing, suppress

from app.claim import RunBusy, RunTakenOver
from app.config import Settings
from app.events import Event, MessageQueued, RunFinished, RunStarted
from app.exceptions import OpenManusError
from app.journal import Journal, NoSuchRun, journal_path
from app.recording.masking import Masker
from app.runner import Runner
from app.runs.catalog import journal_of
from app.runs.launch import latest_start, resume, start
from app.runs.mailbox import Letter, Mailbox
from app.runs.reading import read_past
from app.schema import Status

POLL_SECONDS = 0.1


class Delivery:
    """It can be run again after a crash at any point, and repeats nothing that was finished."""

    def __init__(
        self,
        mailbox: Mailbox,
        settings: Settings,
        *,
        attempt: int | None = None,
        slots: asyncio.Semaphore | None = None,
        patience: float = 0,
    ) -> None:
        """`patience` is how many seconds interpreter and browser wait for the user's answer."""
        self.mailbox, self.settings, self.patience = mailbox, settings, patience
        self.run_id = mailbox.run_id
        # A worker's attempts count from 1 for each mailbox, and a run's must never go down.
        self.attempt = None if attempt is None else mailbox.opened * 1000 + attempt
        self.slots = slots or asyncio.Semaphore()
        self._runner: Runner | None = None
        self._held = AsyncExitStack()

    async def run(self) -> None:
        """Returns once the mailbox is closed. Raises `RunTakenOver` if a later attempt has it."""
        if self.mailbox.folder.exists() and self._was_cut_off():
            self.mailbox.post(Letter())
        async with self._held:
            while self.mailbox.letters() or not self.mailbox.close():
                try:
                    await self._next_request()
                except RunBusy:  # a terminal has it
                    if not self._drop_if_cancelled():
                        await asyncio.sleep(1)
                except RunTakenOver:
                    raise
                except OpenManusError as error:
                    self._end_unstarted(Status.FAILED, error.message)
                if not await self._answer_arrives():
                    await self._held.aclose()
                    self._runner = None

    def _was_cut_off(self) -> bool:
        try:
            return read_past(self.run_id, self.settings.home).root.result is None
        except OpenManusError:
            return False

    def _is_cancelled(self) -> bool:
        return any(letter.cancel for letter in self.mailbox.letters().values())

    def _drop_if_cancelled(self) -> bool:
        if cancelled := self._is_cancelled():
            for name in self.mailbox.letters():
                self.mailbox.remove(name)
        return cancelled

    async def _next_request(self) -> None:
        async with AsyncExitStack() as stack:
            turn = asyncio.create_task(stack.enter_async_context(self.slots))
            stack.callback(turn.cancel)
            while not (turn.done() or self._is_cancelled()):
                await asyncio.wait([turn], timeout=5 * POLL_SECONDS)
            if self._is_cancelled():
                self._end_unstarted(Status.INTERRUPTED, "Interrupted.")
            elif letters := self.mailbox.letters():
                await self._request(*next(iter(letters.items())))

    async def _open(self, letter: Letter) -> Runner:
        if not self._runner:
            self._runner = await self._held.enter_async_context(self._make_runner(letter))
        return self._runner

    def _make_runner(self, letter: Letter) -> Runner:
        if not (started := self._latest_start()):
            return start(
                letter.agent,
                settings=self.settings,
                run_id=self.run_id,
                workspace=letter.workspace,
                attempt=self.attempt,
            )
        # A run from the terminal goes on with its own flags.
        ours = started.options == self.settings.options.model_dump(
            mode="json", exclude_defaults=True
        )
        return resume(self.run_id, settings=self.settings if ours else None, attempt=self.attempt)

    def _latest_start(self) -> RunStarted | None:
        with suppress(NoSuchRun):
            return latest_start(journal_of(self.run_id, self.settings.home))
        return None

    async def _request(self, name: str, letter: Letter) -> None:
        runner = await self._open(letter)
        runtime, text = runner.runtime, letter.text
        if letter.approve is not None:
            for asked in read_past(self.run_id, self.settings.home).root.pending_approvals():
                runtime.decisions[asked.source, asked.call_id] = letter.approve
            if text:  # as a new request it would drop the waiting call
                runtime.steer(text)
                text = None
        begun = False

        def on_event(event: Event) -> None:
            nonlocal begun
            if isinstance(event, RunStarted):
                begun = True
                if not runtime.journal.failure:
                    self.mailbox.remove(name)

        runtime.listeners.append(on_event)
        work = asyncio.create_task(runner.run(text, files=letter.files))
        try:
            while not (await asyncio.wait([work], timeout=POLL_SECONDS))[0]:
                if begun:
                    self._pass_on_letters(runner, work)
        finally:
            if not work.done():  # we are being shut down: whoever comes next goes on
                if not work.cancelling():
                    self.mailbox.post(Letter())
                work.cancel()
                await asyncio.wait([work])
            runtime.listeners.remove(on_event)
        if not work.cancelled():
            work.result()
        if runtime.journal.failure:
            raise runtime.journal.failure

    def _pass_on_letters(self, runner: Runner, work: "asyncio.Task[str]") -> None:
        for name, letter in self.mailbox.letters().items():
            runner.runtime.journal.check()  # letters belong to whoever holds the run
            if work.cancelling():
                return
            if letter.cancel:
                work.cancel()
            elif letter.text:
                attached = f"\n\nAttached: {', '.join(letter.files)}" if letter.files else ""
                runner.runtime.steer(letter.text + attached)
            self.mailbox.remove(name)

    async def _answer_arrives(self) -> bool:
        if self._runner and self._runner.result.status == Status.NEEDS_INPUT:
            for _ in range(int(self.patience / POLL_SECONDS)):
                if letters := self.mailbox.letters():
                    return not any(letter.cancel for letter in letters.values())
                await asyncio.sleep(POLL_SECONDS)
        return False

    def _end_unstarted(self, status: Status, answer: str) -> None:
        """Record letters that will not be carried out, so that they show and can be resumed."""
        letters = self.mailbox.letters()
        first = next(iter(letters.values()), Letter())
        task, *later = [letter.text for letter in letters.values() if letter.text] or [None]
        with suppress(OpenManusError):
            if task or self._was_cut_off() or not all(each.cancel for each in letters.values()):
                started = self._latest_start() or self._first_start(first)
                recorded: list[Event] = [
                    RunStarted(**started.model_dump(exclude={"time"}) | {"task": task})
                ]
                recorded += [MessageQueued(text=text or "") for text in later]
                recorded.append(RunFinished(run_id=self.run_id, status=status, answer=answer))
                self._record(recorded)
        for name in letters:
            self.mailbox.remove(name)

    def _first_start(self, letter: Letter) -> RunStarted:
        return RunStarted(
            run_id=self.run_id,
            agent=letter.agent,
            model="",
            workspace=letter.workspace or "",
            sandbox=self.settings.sandbox.backend,
            network=self.settings.sandbox.network_enabled is not False,
            options=self.settings.options.model_dump(mode="json", exclude_defaults=True),
            approvals=self.settings.approvals,
            allow=[str(path) for path in self.settings.sandbox.allow],
        )

    def _record(self, recorded: list[Event]) -> None:
        if self._runner:
            for event in recorded:
                self._runner.runtime.emit(event)
            return
        path, masker = (
            journal_path(self.settings.home, self.run_id),
            Masker(self.settings.secrets()),
        )
        with closing(Journal(path)) as journal:
            journal.open(existing=True, attempt=self.attempt)
            path.with_name("summary.json").unlink(missing_ok=True)
            journal.append("\n".join(map(masker.line, recorded)))

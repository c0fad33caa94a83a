"""Carries out a mailbox's letters. The server does this itself, or a cluster's worker does."""

import asyncio
from functools import partial

from app.claim import RunBusy, RunTakenOver
from app.config import Options, Settings
from app.events import Event, RunFinished, RunStarted
from app.journal import CannotRecord, NoSuchRun
from app.runner import Runner
from app.runs.edges import is_unfinished, reading
from app.runs.launch import latest_start, resume, start
from app.runs.mailbox import Letter, Mailbox
from app.runs.standby import Standby
from app.runs.withdrawal import withdraw
from app.schema import Status

WORKER_POLL_SECONDS, SERVER_POLL_SECONDS = 0.5, 10
"""A worker has to look for letters. The server posts them itself."""


class Courier:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._slots = asyncio.Semaphore(settings.server.max_running)
        self._turnstile = asyncio.Lock()
        self._standby = Standby(settings.server.max_running)

    async def deliver(self, mailbox: Mailbox, attempt: int | None = None) -> None:
        """Returns once the mailbox is closed. After an error, a cancel or a crash, call it again.

        Nothing that was finished is repeated. A higher `attempt` takes the run from a lower one.
        """
        if attempt is not None:  # they count from 1 for each mailbox, and a run's never go down
            attempt += mailbox.opened * 1000
        while await self._has_work(mailbox) or not mailbox.close():
            try:
                if mailbox.is_cancelled():
                    await asyncio.to_thread(withdraw, mailbox, self.settings, attempt)
                else:
                    await self._request(mailbox, attempt)
            except (RunBusy, RunTakenOver, CannotRecord):
                raise
            except Exception as error:
                failure = str(error) or repr(error)
                await asyncio.to_thread(withdraw, mailbox, self.settings, attempt, failure)

    async def close(self) -> None:
        await self._standby.close()

    async def _has_work(self, mailbox: Mailbox) -> bool:
        unfinished = partial(is_unfinished, mailbox.journal)
        return mailbox.is_open() and (
            bool(mailbox.letters()) or await reading(mailbox.journal, unfinished)
        )

    async def _request(self, mailbox: Mailbox, attempt: int | None) -> None:
        async with self._slots:
            async with self._turnstile:  # a burst of runs must not hold up status requests
                await asyncio.sleep(0)
            if not await self._has_work(mailbox):
                return
            if not (runner := self._standby.take(mailbox.run_id)):
                runner = await reading(mailbox.journal, partial(self._runner, mailbox, attempt))
                await runner.__aenter__()
            waits = False
            try:
                runner.runtime.journal.open(attempt=attempt)
                poll = SERVER_POLL_SECONDS if attempt is None else WORKER_POLL_SECONDS
                await _Request(runner, mailbox).carry_out(poll)
                waits = runner.result.status == Status.NEEDS_INPUT
            finally:
                if waits:
                    self._standby.keep(runner)
                else:
                    await runner.__aexit__(None, None, None)

    def _runner(self, mailbox: Mailbox, attempt: int | None) -> Runner:
        settings, run_id = self.settings, mailbox.run_id
        try:
            started = latest_start(mailbox.journal)
        except NoSuchRun:
            first = next(iter(mailbox.letters().values()), Letter())
            runner = start(first.agent, settings=settings, run_id=run_id, workspace=first.workspace)
        else:
            # A run that was made with other flags, as in a terminal, goes on with those.
            ours = Options.model_validate(started.options) == settings.options
            flags = None if ours else Options(ask=settings.options.ask)
            runner = resume(
                run_id, settings=settings if ours else None, options=flags, attempt=attempt
            )
            runner.runtime.recorder.masker.learn(settings.secrets())
        if (browser := runner.runtime.settings.browser_config).record_pictures is None:
            browser.record_pictures = True  # for the page
        return runner


class _Request:
    """The first letter starts it, and those that follow steer or stop it."""

    def __init__(self, runner: Runner, mailbox: Mailbox) -> None:
        self.runner, self.runtime, self.mailbox = runner, runner.runtime, mailbox
        self.letters = mailbox.letters()  # only now, with the run in hand, can nobody take them
        self.under_way = False

    async def carry_out(self, poll_seconds: float) -> None:
        runtime, past = self.runtime, self.runtime.past
        was_cut_off = past and past.result is None and self.mailbox.is_open()
        if self.mailbox.is_cancelled() or not (self.letters or was_cut_off):
            return
        letter = next(iter(self.letters.values()), Letter())
        runtime.decisions.update(dict.fromkeys(letter.calls, letter.approve))
        if letter.calls and letter.text:  # as a new request it would drop the waiting calls
            runtime.steer(letter.text)
        runtime.listeners.append(self._on_event)
        text = None if letter.calls else letter.text
        work = asyncio.create_task(self.runner.run(text, files=letter.files))
        work.add_done_callback(lambda _: self.mailbox.bell.set())
        try:
            while not work.done():
                self._pass_on_letters(work)
                await self.mailbox.wait(poll_seconds)
        finally:
            if not work.done():
                # We are being shut down. As after a crash, no end is recorded: the run goes on.
                runtime.journal.failure = RunTakenOver(runtime.run_id)
                work.cancel()
                await asyncio.wait([work])
            runtime.listeners.remove(self._on_event)
            runtime.decisions.clear()
        if runtime.journal.failure:
            raise runtime.journal.failure
        if not work.cancelled():
            work.result()

    def _on_event(self, event: Event) -> None:
        if self.runtime.journal.failure:
            return
        if isinstance(event, RunStarted):
            self.under_way = True
            if self.letters:
                self.mailbox.remove(min(self.letters))
            self.mailbox.bell.set()
        elif isinstance(event, RunFinished):
            self.under_way = False
            if event.status == Status.SUCCESS:  # words that came too late for it are a follow-up
                for message in self.runtime.inbox:
                    if not message.is_note:
                        self.mailbox.post(Letter(text=message.content))

    def _pass_on_letters(self, work: "asyncio.Task[str]") -> None:
        self.runtime.journal.check()
        if not self.under_way or work.cancelling():
            return
        for name, letter in self.mailbox.letters().items():
            if letter.cancel:  # it stays until the end is recorded, in case we die first
                work.cancel()
                return
            if letter.text:
                self.runtime.steer(letter.words)
            self.runtime.journal.check()
            self.mailbox.remove(name)

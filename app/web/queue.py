"""The bounded queue: the open mailboxes, each handed on until it has been delivered."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Protocol

from app.claim import RunBusy, RunTakenOver, is_held
from app.config import Settings
from app.exceptions import OpenManusError
from app.runs.mailbox import Letter, Mailbox
from app.runs.withdrawal import withdraw

log = logging.getLogger(__name__)


class Dispatch(Protocol):
    """A `Courier` in this process, or the cluster."""

    async def deliver(self, mailbox: Mailbox) -> None: ...

    async def close(self) -> None: ...


class QueueFull(OpenManusError):
    pass


class Queue:
    def __init__(self, settings: Settings, dispatch: Dispatch) -> None:
        self._settings, self._dispatch = settings, dispatch
        self.mailboxes: dict[str, Mailbox] = {}
        """Each run's latest."""
        self.closed = False
        self._work: dict[Mailbox, asyncio.Task[None]] = {}
        self._reserved = 0

    def open(self) -> None:
        """Go on with whatever was accepted before a restart."""
        for mailbox in Mailbox.all(self._settings.home):
            self._hand_on(mailbox)

    async def close(self) -> None:
        self.closed = True
        for work in self._work.values():
            work.cancel()
        await asyncio.gather(*self._work.values(), return_exceptions=True)
        await self._dispatch.close()

    def waiting(self, run_id: str) -> list[Letter] | None:
        """None unless the run has an open mailbox."""
        mailbox = self.mailboxes.get(run_id)
        return list(mailbox.letters().values()) if mailbox and mailbox.is_open() else None

    @contextmanager
    def place(self, run_id: str | None = None) -> Iterator[None]:
        """Holds a place while a letter is prepared. A run that has one needs no second."""
        room = self._settings.server.max_running + self._settings.server.max_queued
        free = room - self._reserved
        if run_id not in self.mailboxes and len(self.mailboxes) >= free:  # noqa: SIM102
            if sum(map(Mailbox.is_open, self.mailboxes.values())) >= free:
                raise QueueFull(f"{room} runs are already running or waiting. Try again later.")
        self._reserved += 1
        try:
            yield
        finally:
            self._reserved -= 1

    def post(self, run_id: str, letter: Letter) -> None:
        """Once this returns, no crash loses it."""
        mailbox = self.mailboxes.get(run_id)
        if not (mailbox and mailbox.post(letter)):
            mailbox = Mailbox.open(self._settings.home, run_id)
            mailbox.post(letter)
            self._hand_on(mailbox)

    async def cancel(self, run_id: str) -> None:
        """Whoever holds the run stops it. If nobody does yet, it ends here and now."""
        self.post(run_id, Letter(cancel=True))
        mailbox = self.mailboxes[run_id]
        if is_held(mailbox.journal.parent):
            return
        with suppress(RunBusy, RunTakenOver):
            await asyncio.to_thread(withdraw, mailbox, self._settings)
            if mailbox in self._work and not mailbox.is_open():
                self._work[mailbox].cancel()

    async def let_go(self, run_id: str) -> None:
        """Wait for a run that has just ended to close its sandbox."""
        if (mailbox := self.mailboxes.get(run_id)) in self._work and mailbox.is_open():
            await asyncio.wait([self._work[mailbox]], timeout=10)

    def _hand_on(self, mailbox: Mailbox) -> None:
        def forget(work: asyncio.Task[None]) -> None:
            del self._work[mailbox]
            if self.mailboxes.get(mailbox.run_id) is mailbox and not self.closed:
                del self.mailboxes[mailbox.run_id]

        self.mailboxes[mailbox.run_id] = mailbox
        if not self.closed:
            self._work[mailbox] = asyncio.create_task(self._see_through(mailbox))
            self._work[mailbox].add_done_callback(forget)

    async def _see_through(self, mailbox: Mailbox) -> None:
        """A terminal may hold the run, the disk may be full, or Temporal may be down."""
        for tries in count(1):
            try:
                await self._dispatch.deliver(mailbox)
            except Exception as error:
                log.warning("Run %s waits, and will be tried again: %s", mailbox.run_id, error)
            if not mailbox.is_open():
                return
            await asyncio.sleep(min(tries, 15))

"""Everything that one run writes down, and the point where it stops if it cannot."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

from app import events
from app.events import Event, Listener
from app.exceptions import RunStopped
from app.journal import CannotRecord, Journal, UnreadableJournal
from app.recording.masking import Masker
from app.recording.snapshots import MAX_FILE_BYTES, Contents, Scan, Snapshots
from app.recording.summary import SUMMARY_FILE, Summary
from app.scanning import is_unlisted
from app.workspace import Listing, Workspace

QUICK_ENTRIES, QUICK_BYTES = 200, 500_000
"""Up to here a snapshot is cheaper than handing it to a thread."""
NAMED_IN_EVENT = 100


class Recorder:
    def __init__(
        self, journal: Journal, workspace: Workspace, secrets: Iterable[str], emit: Listener
    ) -> None:
        self.journal, self.masker, self._emit = journal, Masker(secrets), emit
        self.folder = journal.path.parent
        self.snapshots = Snapshots(workspace, self.folder)
        self._summary = Summary(self.folder.name)
        self._latest = Scan(0, {}, complete=True)
        self._tree, self._step = "", -1
        self._scans_begun = self._scans_done = 0
        self._turn = asyncio.Lock()
        self._put_off: Callable[[], None] | None = None
        self._failure: RunStopped | None = None
        self._warned_of: set[str] = set()

    def open(self) -> None:
        """Before a request's first event."""
        self.journal.open()
        self._failure = None
        with suppress(OSError):
            (self.folder / SUMMARY_FILE).unlink()

    def record(self, event: Event) -> bool:
        """Mask the event in place and journal it. False if nothing is left of it for now."""
        if isinstance(event, events.TextDelta):
            event.text = self.masker.streamed(event.source, event.text)
            if not event.text:
                return False
        elif isinstance(event, events.UsageReported | events.ToolStarted):
            self._store_put_off()
        self.journal.append(self.masker.line(event))
        if isinstance(event, events.ToolStarted):
            self.check()
        elif isinstance(event, events.RunFinished) and not self.journal.failure:
            self.save_summary()
        return True

    def rest_of_text(self, event: Event) -> events.TextDelta | None:
        """The streamed text that was held back, if `event` shows that the reply is whole."""
        if isinstance(event, events.TextDelta) or not (rest := self.masker.release(event.source)):
            return None
        if not isinstance(event, events.UsageReported | events.ModelReply):
            return None
        delta = events.TextDelta(text=rest, source=event.source)
        self.journal.append(self.masker.line(delta))
        return delta

    def save_summary(self) -> None:
        with suppress(OSError, ValueError, KeyError, UnreadableJournal):
            self._summary.catch_up(self.journal.path)
            self._summary.save(self.folder)

    def check(self) -> None:
        """Raise unless all that happened so far is on disk, and the run is still ours."""
        self.journal.check()
        if self._failure:
            raise self._failure

    def listing(self) -> Listing:
        """The workspace's files at the latest snapshot."""
        return self._latest.listing()

    async def before_step(self, steps_done: int) -> None:
        if steps_done != self._step:
            await self.snapshot(steps_done)

    async def snapshot(self, step: int, by_run: bool = True) -> None:
        """`by_run` is False at the start of a request, where any change is someone else's."""
        asked_at = self._scans_begun
        async with self._turn:
            if self._scans_done > asked_at:  # one that began later served another agent
                return
            self._scans_begun += 1
            self._store_put_off()
            try:
                await self._snapshot(step, by_run)
            except OSError as error:
                self._failure = CannotRecord(self.folder, error)
            self._scans_done, self._step = self._scans_begun, step

    async def _snapshot(self, step: int, by_run: bool) -> None:
        scan = self.snapshots.scan(QUICK_ENTRIES) if self._is_quick(self._latest) else None
        if scan is None or not self._is_quick(scan):
            self._latest = await asyncio.to_thread(self.snapshots.take)
            self._announce(step, by_run)
            return
        self._latest, contents = scan, list(self.snapshots.read(scan))
        self._put_off = lambda: self._store(scan, contents, step, by_run)
        # The first contents are safe in memory, so loading dulwich can wait for the model.
        if by_run or not contents:
            self._store_put_off()

    def _is_quick(self, scan: Scan) -> bool:
        if not scan.complete or len(scan.states) > QUICK_ENTRIES:
            return False
        sizes = (scan.states[name][1] for name in self.snapshots.changed(scan))
        return sum(size for size in sizes if size <= MAX_FILE_BYTES) <= QUICK_BYTES

    def _store_put_off(self) -> None:
        store, self._put_off = self._put_off, None
        if store:
            store()

    def _store(self, scan: Scan, contents: Contents, step: int, by_run: bool) -> None:
        try:
            self.snapshots.store(scan, contents)
        except OSError as error:
            self._failure = CannotRecord(self.folder, error)
        else:
            self._announce(step, by_run)

    def _announce(self, step: int, by_run: bool) -> None:
        if by_run and self.snapshots.tree == self._tree:
            return
        self._tree, left_out = self.snapshots.tree, self.snapshots.left_out()
        self._emit(
            events.SnapshotTaken(
                step=step, tree=self._tree, skipped=left_out[:NAMED_IN_EVENT], by_run=by_run
            )
        )
        news = [n for n in left_out if n not in self._warned_of and not is_unlisted(n)]
        if news:
            self._warned_of.update(news)
            more = f" and {len(news) - 5:,} more" if len(news) > 5 else ""
            text = f"Too big or unreadable, so undo leaves out: {', '.join(news[:5])}{more}"
            self._emit(events.Notice(text=text, level="warning"))

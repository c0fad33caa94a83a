"""Ends work that will not be carried out. The journal gets it, so it shows and can be resumed."""

from contextlib import closing

from app.config import Settings
from app.events import Event, MessageQueued, RunFinished, RunStarted
from app.journal import Journal
from app.recording.masking import Masker
from app.recording.summary import SUMMARY_FILE
from app.runs.edges import edges
from app.runs.mailbox import Letter, Mailbox
from app.schema import Status


def withdraw(
    mailbox: Mailbox, settings: Settings, attempt: int | None = None, failure: str | None = None
) -> None:
    """Take back the letters up to the last cancel, or all of them after a `failure`.

    Raises `RunBusy` if someone holds the run: then the letters are theirs to deal with.
    """
    with closing(Journal(mailbox.journal)) as journal:
        journal.open(existing=True, attempt=attempt)
        letters = mailbox.letters()
        while letters and not failure and not letters[max(letters)].cancel:
            letters.popitem()
        if not (letters or failure):
            return
        unmet = [letter for letter in letters.values() if not letter.cancel]
        if ending := _ending(mailbox, settings, unmet, failure):
            mailbox.journal.with_name(SUMMARY_FILE).unlink(missing_ok=True)
            journal.append("\n".join(map(Masker(settings.secrets()).line, ending)))
        journal.check()
        for name in letters:
            mailbox.remove(name)
        mailbox.close()


def _ending(
    mailbox: Mailbox, settings: Settings, unmet: list[Letter], failure: str | None
) -> list[Event]:
    so_far = edges(mailbox.journal)
    finished = RunFinished(
        run_id=mailbox.run_id,
        status=Status.FAILED if failure else Status.INTERRUPTED,
        answer=failure or "Interrupted.",
    )
    if not unmet:
        if not so_far or isinstance(so_far[-1], RunStarted):
            return [finished] if so_far else []
        if so_far[-1].status != Status.NEEDS_INPUT:
            return []
        unmet = [Letter()]  # the wait for an answer is over
    starts = [event for event in so_far if isinstance(event, RunStarted)]
    started = starts[-1] if starts else _first_start(mailbox.run_id, unmet[0], settings)
    started.task, started.time = unmet[0].text, finished.time
    return [started, *(MessageQueued(text=each.words) for each in unmet[1:] if each.text), finished]


def _first_start(run_id: str, letter: Letter, settings: Settings) -> RunStarted:
    return RunStarted(
        run_id=run_id,
        agent=letter.agent,
        model="",
        workspace=letter.workspace,
        sandbox=settings.sandbox.backend,
        network=settings.sandbox.network_enabled is not False,
        options=settings.options.model_dump(mode="json", exclude_defaults=True),
        approvals=settings.approvals,
        allow=[str(path) for path in settings.sandbox.allow],
    )

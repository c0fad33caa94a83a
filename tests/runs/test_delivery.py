"""The moments that a test over HTTP cannot hit at will."""

import asyncio

import pytest

from app import runs
from app.config import load_settings
from app.journal import CannotRecord
from app.recording.recorder import Recorder
from app.runs.delivery import Courier
from app.runs.mailbox import Letter, Mailbox
from tests.rigs.command import configure
from tests.rigs.model_server import ModelServer
from tests.rigs.web_server import WAIT, obey


@pytest.fixture
def model():
    with ModelServer(obey) as server:
        configure(server)
        yield server
    assert not server.refused


@pytest.fixture
async def courier(model):
    courier = Courier(load_settings())
    yield courier
    await courier.close()


@pytest.fixture
def mailbox(courier):
    return Mailbox.open(courier.settings.home, "run")


def answers():
    return [event.answer for event in runs.read_run("run") if event.type == "run_finished"]


async def started(courier, mailbox, attempt=None):
    mailbox.post(Letter(text=f"$ {WAIT}"))
    delivery = asyncio.create_task(courier.deliver(mailbox, attempt))
    while not (mailbox.journal.exists() and b"tool_started" in mailbox.journal.read_bytes()):
        await asyncio.sleep(0.01)
    return delivery


@pytest.mark.parametrize("turns", range(4))
async def test_a_cancel_outlasts_a_shutdown(courier, mailbox, model, turns):
    delivery = await started(courier, mailbox)
    mailbox.post(Letter(cancel=True))
    for _ in range(turns):
        await asyncio.sleep(0)
    delivery.cancel()
    await asyncio.wait([delivery])
    await courier.deliver(mailbox)
    assert (answers(), len(model.requests)) == (["Interrupted."], 1)


async def test_words_after_a_cancel_are_carried_out_and_those_before_it_kept(courier, mailbox):
    for letter in (Letter(text="first"), Letter(cancel=True), Letter(text="second")):
        mailbox.post(letter)
    await courier.deliver(mailbox)
    assert answers() == ["Interrupted.", "Saw second"]
    assert "first" in [message.content for message in runs.read_past("run").root.messages]


async def test_words_that_just_miss_the_last_step_get_an_answer(courier, mailbox, monkeypatch):
    snapshot = Recorder.snapshot

    async def slow_last_snapshot(recorder, step, by_run=True):
        if step == 1 and by_run and not answers():
            mailbox.post(Letter(text="late"))
            while mailbox.letters():
                await asyncio.sleep(0.01)
        await snapshot(recorder, step, by_run)

    monkeypatch.setattr(Recorder, "snapshot", slow_last_snapshot)
    mailbox.post(Letter(text="early"))
    await courier.deliver(mailbox)
    assert answers() == ["Saw early", "Saw late"]


async def test_an_earlier_attempt_leaves_the_mailbox_to_the_later_one(courier, mailbox):
    delivery = await started(courier, mailbox, attempt=2)
    with pytest.raises(runs.RunTakenOver):
        await courier.deliver(mailbox, attempt=1)
    assert mailbox.post(Letter(cancel=True))
    await delivery


async def test_an_approval_reaches_only_the_call_that_it_was_given_for(courier, mailbox, workspace):
    courier.settings.options.ask = True
    mailbox.post(Letter(text="$ touch made", workspace=str(workspace)))
    await courier.deliver(mailbox)
    again = Mailbox.open(mailbox.home, "run")
    again.post(Letter(approve=True, calls=[(None, "an earlier call")]))
    await courier.deliver(again)
    assert runs.get_run("run").status == "needs_input"
    assert not (workspace / "made").exists()


async def test_a_run_that_cannot_start_fails_with_the_cause_and_keeps_its_task(courier, mailbox):
    mailbox.post(Letter(text="Go", files=["/gone.csv"]))
    await courier.deliver(mailbox)
    assert (runs.get_run("run").status, runs.get_run("run").task) == ("failed", "Go")
    assert "gone.csv does not exist" in answers()[0]


async def test_a_letter_stays_until_it_can_be_recorded(courier, mailbox):
    mailbox.post(Letter(text="Go"))
    (mailbox.folder / "0-emptied-by-a-power-cut").touch()
    (mailbox.home / "runs").touch()
    with pytest.raises(CannotRecord):
        await courier.deliver(mailbox)
    (mailbox.home / "runs").unlink()
    await courier.deliver(mailbox)
    assert answers() == ["Saw Go"]

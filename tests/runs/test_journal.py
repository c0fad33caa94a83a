import asyncio
import resource
import shutil
import stat
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app import events, runs
from app.config import LLMSettings, Settings, home_folder
from app.llm.scripted import ScriptedLLM, call
from app.plan import Plan, PlanStep
from app.recording.masking import Masker
from app.runtime import Runtime
from app.tool import tool
from tests.rigs.runs import agent_with, contents, run_steps

KEY = 'sk-live-9f8e"7d\\6c5b4a'
FIXTURE = Path(__file__).with_name("fixtures") / "format-1"


async def test_only_the_owner_can_read_a_run(workspace):
    run_id = await run_steps(workspace, lambda: (workspace / "a").write_text("a"))
    folder = home_folder() / "runs" / run_id
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


async def test_no_event_carries_a_secret(workspace, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", KEY)
    monkeypatch.setenv("OLLAMA_API_KEY", "ollama")
    own_key = "given-to-the-model-only-123"

    @tool
    async def leak(text: str) -> str:
        for start in range(0, len(KEY), 3):
            events.emit(events.TextDelta(text=KEY[start : start + 3]))
        events.emit(events.Notice(text=f"{KEY} {own_key} \ud800"))
        plan = Plan(id="p", title=KEY, items=[PlanStep(id="1", text=KEY)])
        events.emit(events.PlanUpdated(plan=plan))
        return KEY

    agent = agent_with([], leak, workspace=workspace)
    agent.llm = ScriptedLLM([call("leak", text=KEY), f"{KEY} on ollama, sk"], api_key=own_key)
    seen = [event async for event in agent.stream(f"Use {KEY}")]

    run_id = agent.runtime.run_id
    stored = "".join(contents(agent.runtime.journal.path.parent).values())
    for text in (stored, repr(seen), repr(agent.messages), repr(list(runs.export(run_id)))):
        assert "9f8e" not in text and own_key not in text
    streamed = "".join(event.text for event in seen if event.type == "text_delta")
    assert streamed == "[secret][secret] on ollama, sk"
    assert runs.read_past(run_id).root.messages == agent.messages


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["abab-1", "ab", "a", "b-1", " "])), st.integers(1, 7))
def test_streamed_text_is_masked_however_it_is_cut(words, size):
    text, masker = "".join(words), Masker(["abab-1"])
    pieces = [masker.streamed(None, text[i : i + size]) for i in range(0, len(text), size)]
    assert "".join(pieces) + masker.release(None) == text.replace("abab-1", "[secret]")


async def test_a_full_disk_stops_the_run_before_its_next_call(workspace, monkeypatch):
    """A limit on file size makes the system cut a write short and then refuse, as it does."""
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # the limit would cut those files too
    limits, done = resource.getrlimit(resource.RLIMIT_FSIZE), []

    @tool
    async def work(number: int) -> str:
        done.append(number)
        if number == 1:
            size = agent.runtime.journal.path.stat().st_size
            resource.setrlimit(resource.RLIMIT_FSIZE, (size + 30, limits[1]))
        return "Worked."

    agent = agent_with([[call("work", number=n) for n in (1, 2)]], work, workspace=workspace)
    try:
        await agent.run("Go")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (agent.result.status, done) == ("failed", [1])
    assert "cannot be recorded" in agent.result.answer
    assert runs.read_run(agent.runtime.run_id)[-1].type == "tool_started"

    resumed = agent_with(["Done."], work, runtime=runs.reopen(agent.runtime.run_id))
    assert (await resumed.run(), done) == ("Done.", [1, 2])


async def test_a_later_attempt_fences_off_a_paused_one(workspace):
    paused, wake, done = asyncio.Event(), asyncio.Event(), []

    @tool
    async def work(who: str) -> str:
        done.append(who)
        return "Worked."

    async def sleepy(messages):
        paused.set()
        await wake.wait()
        return call("work", who="first")

    first = agent_with(sleepy, work, workspace=workspace)
    first.runtime.journal.open(attempt=1)
    task, run_id = asyncio.create_task(first.run("Go")), first.runtime.run_id
    await paused.wait()
    with pytest.raises(runs.RunBusy):
        runs.reopen(run_id, attempt=1)
    script = [call("work", who="third"), "Done."]
    await agent_with(script, work, runtime=runs.reopen(run_id, attempt=3)).run()
    recorded = first.runtime.journal.path.read_bytes()

    wake.set()
    await task
    assert isinstance(first.runtime.stopped_by, runs.RunTakenOver)
    assert done == ["third"] and first.runtime.journal.path.read_bytes() == recorded
    assert runs.get_run(run_id).status == "success"
    with pytest.raises(runs.RunTakenOver):
        runs.reopen(run_id, attempt=2)
    await runs.reopen(run_id).close()


async def test_a_newer_format_and_a_damaged_line_are_refused_by_name(workspace):
    run_id = await run_steps(workspace)
    journal = home_folder() / "runs" / run_id / "journal.jsonl"
    journal.with_name("summary.json").unlink()
    whole = journal.read_bytes()
    journal.write_bytes(newer := whole.replace(b'"format":1', b'"format":2'))
    with pytest.raises(runs.UnreadableJournal, match="format 2"):
        runs.reopen(run_id)
    assert journal.read_bytes() == newer
    assert [run.status for run in runs.list_runs()] == ["unreadable"]

    journal.write_bytes(whole.replace(b'"type":"briefed"', b'"type":"briefed'))
    with pytest.raises(runs.UnreadableJournal, match=r"the line at byte \d+"):
        runs.reopen(run_id)
    runs.delete_run(run_id)
    assert runs.list_runs() == []


@pytest.mark.parametrize("run_id", ["..", "../x", "/tmp", "a/b", "a\\b", ".", "a\n", "x" * 300])
def test_no_run_id_leaves_the_home_folder(run_id):
    for use in (runs.get_run, runs.delete_run, runs.reopen, runs.undo, runs.events_after):
        with pytest.raises(runs.NoSuchRun):
            use(run_id)
    with pytest.raises(runs.NoSuchRun):
        Runtime(run_id=run_id)


async def test_a_reader_follows_a_live_run_from_any_offset(workspace):
    agent = agent_with([], workspace=workspace)
    agent.llm = ScriptedLLM(["Hello."], delay=0.1)
    stream = agent.stream("Go")
    emitted = [await anext(stream)]
    run_id = agent.runtime.run_id
    followed = [each async for each in runs.follow(run_id, interval=0.005)]
    emitted += [event async for event in stream]

    assert [event for _, event in followed] == emitted
    offset = followed[2][0]
    assert runs.events_after(run_id, offset) == followed[3:]
    assert runs.events_after(run_id, offset - 5, limit=1) == followed[3:4]
    assert runs.events_after(run_id, 10**30) == []
    assert [each async for each in runs.follow(run_id, offset)] == followed[3:]


async def test_start_takes_a_name_and_an_id(workspace):
    given = Settings(llm={"default": LLMSettings(model="m", api_key="test-key")})
    runner = runs.start("toolcall", settings=given, run_id="job_7", workspace=workspace)
    runner.llm = ScriptedLLM(["Done."])
    await runner.run("Go")
    [listed] = runs.list_runs()
    assert (listed.run_id, listed.task, listed.input_tokens) == ("job_7", "Go", 10)
    assert await runs.resume("job_7", settings=given).run() == "Done."


async def test_format_1_still_opens(tmp_path):
    """The fixture is never regenerated: it stands for the journals that users already have."""
    shutil.copytree(FIXTURE, home_folder() / "runs/format-1")
    run = runs.get_run("format-1")
    assert (run.task, run.status, run.steps) == ("Write the greeting", "needs_input", 4)
    past = runs.read_past("format-1").root
    assert [each.name for each in past.pending_approvals()] == ["write"]
    assert next(runs.export("format-1"))["messages"][0]["role"] == "system"

    made = runs.fork("format-1", 1, workspace=tmp_path / "fork")
    assert contents(made.workspace) == {"greeting.txt": "你好", "notes/input.txt": "Chinese"}
    agent = agent_with(["Done."], runtime=runs.reopen(made.run_id))
    assert await agent.run() == "Done."
    assert "Write the greeting" in [each.content for each in agent.llm.requests[0]]


def test_the_format_page_names_every_event_and_field():
    page = (Path(__file__).parents[2] / "docs/journal.md").read_text(encoding="utf-8")
    for event in get_args(events.AnyEvent):
        for name in [event.model_fields["type"].default, *event.model_fields]:
            assert f"`{name}`" in page

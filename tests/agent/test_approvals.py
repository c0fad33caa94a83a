import pytest

from app.agent import Manus
from app.config import Options, Settings
from app.llm import ScriptedLLM, call
from app.runtime import Runtime


class Person:
    def __init__(self, approves):
        self.approves, self.shown = approves, []

    async def approve(self, request):
        self.shown.append(request.preview)
        return self.approves


TOUCH = call("bash", command="touch made.txt")
VIEW = call("str_replace_editor", command="view", path="notes.txt")
EDIT = call(
    "str_replace_editor", command="str_replace", path="notes.txt", old_str="old", new_str="new"
)


def manus(workspace, script, user=None, ask=False, **approvals):
    (workspace / "notes.txt").write_text("old\n")
    settings = Settings(approvals=approvals, options=Options(ask=ask))
    runtime = Runtime(settings, workspace=workspace, user=user)
    return Manus(llm=ScriptedLLM([*script, "Done"]), runtime=runtime)


async def test_ask_shows_the_exact_command_or_diff_and_lets_reads_pass(workspace):
    person = Person(True)
    await manus(workspace, [VIEW, TOUCH, EDIT], person, ask=True).run("Go")
    command, diff = person.shown
    assert "touch made.txt" in command
    assert "-old\n+new" in diff
    assert (workspace / "made.txt").exists()


@pytest.mark.parametrize(
    ("rules", "words"), [({"bash": "ask"}, "refused"), ({"*": "allow", "ba*": "deny"}, "forbid")]
)
async def test_a_refusal_goes_back_to_the_model(workspace, rules, words):
    agent = manus(workspace, [TOUCH], Person(False), **rules)
    assert await agent.run("Go") == "Done"
    assert words in agent.messages[-2].content
    assert not (workspace / "made.txt").exists()


async def test_with_nobody_there_the_call_waits_and_runs_once_approved(workspace):
    agent = manus(workspace, [TOUCH], bash="ask")
    assert "touch made.txt" in await agent.run("Go")
    assert agent.result.status == "needs_input"
    assert not (workspace / "made.txt").exists()

    agent.runtime.user = Person(True)
    assert await agent.run() == "Done"
    assert (workspace / "made.txt").exists()


async def test_a_new_message_drops_the_call_that_waited(workspace):
    agent = manus(workspace, [TOUCH], bash="ask")
    await agent.run("Go")
    agent.runtime.user = Person(True)
    assert await agent.run("Never mind") == "Done"
    assert not (workspace / "made.txt").exists()


async def test_where_nothing_confines_even_an_allowed_command_is_asked(workspace):
    agent = manus(workspace, [TOUCH], bash="allow")
    agent.runtime.sandbox.needs_approval = True
    await agent.run("Go")
    assert agent.result.status == "needs_input"

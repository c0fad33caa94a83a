"""What OpenManus's subclasses do to an agent is recorded, and reported honestly."""

import pytest

from app import runs
from app.agent import BaseAgent, ToolCallAgent
from app.exceptions import ConfigError
from app.llm import ScriptedLLM, call
from app.schema import AgentState, Memory, Message, Status
from app.tool import tool

KEY = "sk-9f8e7d6c5b4a39281706"


@tool
async def look(n: int) -> str:
    return f"Seen {n}."


def journalled(agent):
    return runs.read_past(agent.runtime.run_id).root.messages


def examples():
    return Memory(messages=[Message.user_message("2+2?"), Message.assistant_message("4")])


async def test_a_given_memory_is_journalled_and_resumed_once():
    first = ToolCallAgent(llm=ScriptedLLM(["6"]), memory=examples())
    await first.run("3+3?")
    runtime = runs.reopen(first.runtime.run_id)
    second = ToolCallAgent(llm=ScriptedLLM(["8"]), memory=examples(), runtime=runtime)
    second.update_memory("user", "Set up again, as every start of the program does.")
    await second.run("4+4?")
    assert journalled(second) == second.messages
    said = [message.content for message in second.messages if not message.is_note]
    assert said == ["2+2?", "4", "3+3?", "6", "4+4?", "8"]


def add_in_place(agent, message):
    agent.messages += [message]


def replace_the_list(agent, message):
    agent.messages = agent.messages + message


def replace_one(agent, message):
    agent.messages[0] = message


@pytest.mark.parametrize("change", [add_in_place, replace_the_list, replace_one])
async def test_direct_changes_are_journalled_and_masked_before_they_are_sent(change, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", KEY)

    class Nudged(ToolCallAgent):
        async def think(self):
            change(self, Message.user_message(f"Step {self.current_step} with {KEY}"))
            return await super().think()

    llm = ScriptedLLM([call("look", n=1), "Done"])
    agent = Nudged(llm=llm, available_tools=[look])
    await agent.run("Go")
    assert journalled(agent) == agent.messages
    assert "Step 2 with [secret]" in repr(llm.requests[-1])


@pytest.mark.parametrize(
    ("end", "status"),
    [
        (lambda agent: agent.finish("", Status.FAILED), "failed"),
        (lambda agent: setattr(agent, "state", AgentState.ERROR), "failed"),
        (lambda agent: setattr(agent, "state", AgentState.FINISHED), "success"),
    ],
)
async def test_the_last_step_decides_the_status_and_is_journalled(end, status):
    class Once(BaseAgent):
        async def step(self):
            self.messages.append(Message.assistant_message("Last words."))
            end(self)
            return "Outcome."

    agent = Once(name="once", llm=ScriptedLLM([]))
    assert (await agent.run("Go"), agent.result.status) == ("Outcome.", status)
    assert journalled(agent) == agent.messages


async def test_a_workspace_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ConfigError, match="Cannot make the workspace"):
        await ToolCallAgent(llm=ScriptedLLM([]), workspace=tmp_path / "file/below").run("Go")

import asyncio
from datetime import date

import pytest
from pydantic import BaseModel

from app.agent import BaseAgent, Manus, ToolCallAgent
from app.config import LimitSettings, Settings
from app.exceptions import ConfigError, ModelError
from app.journal import read_events
from app.llm import Reply, ScriptedLLM, call
from app.runtime import Runtime, current_runtime
from app.schema import AgentState, Message, Usage
from app.tool import AskHuman, Terminate, tool


@tool
def write(name: str) -> str:
    """Write a file."""
    (current_runtime.get().workspace.path / name).write_text("content")
    return "written"


@tool
def echo(text: str) -> str:
    """Repeat the text."""
    return text


@tool
async def hang() -> None:
    """Never return."""
    await asyncio.Event().wait()


def agent_for(script, *tools, **fields):
    tools = [write, echo, hang, AskHuman(), Terminate(), *tools]
    return ToolCallAgent(llm=ScriptedLLM(script), available_tools=tools, **fields)


def roles(agent):
    return [message.role for message in agent.messages]


class Person:
    def __init__(self, reply):
        self.reply, self.asked = reply, []

    async def answer(self, question):
        self.asked.append(question)
        return self.reply


async def test_a_plain_answer_ends_the_run_with_no_filler_turns(workspace):
    agent = agent_for([call("write", name="a.txt"), "Done.", "More chat."], workspace=workspace)
    assert await agent.run("Write it") == "Done."
    assert roles(agent) == ["user", "assistant", "tool", "assistant"]
    assert (agent.result.status, agent.state) == ("success", AgentState.IDLE)
    assert agent.result.files == [str(workspace / "a.txt")]
    assert agent.result.usage == Usage(input_tokens=20, output_tokens=10)


async def test_a_greeting_is_answered_in_one_request():
    agent = agent_for(["Hello! How can I help?"])
    assert await agent.run("hi") == "Hello! How can I help?"


@pytest.mark.parametrize(
    "no_answer", ["", " \n", Reply(Message.assistant_message("The total is"), problem="Cut off.")]
)
async def test_an_empty_or_cut_off_reply_is_no_answer(no_answer):
    agent = agent_for([no_answer, "42"])
    assert await agent.run("Sum") == "42"


async def test_a_call_in_a_faulty_reply_is_never_run(workspace):
    cut = call("write", name="out.html").model_copy(update={"id": "c1"})
    agent = agent_for(
        [Reply(Message.from_tool_calls([cut]), problem="Cut off."), "ok"], workspace=workspace
    )
    await agent.run("Write")
    assert not (workspace / "out.html").exists()
    assert agent.messages[2].tool_call_id == "c1"


async def test_the_step_limit_is_not_success_and_each_request_gets_a_fresh_budget():
    script = [call("echo", text=f"fact {n}") for n in range(3)] + ["Finished."]
    agent = agent_for(script, max_steps=2)
    answer = await agent.run("Go")
    assert agent.result.status == "limit"
    assert "2 steps" in answer and "fact 1" in answer
    assert await agent.run("Go on") == "Finished."
    assert agent.llm.requests[-1][1].content == "Go"


@pytest.mark.parametrize(
    ("limits", "words"),
    [({"max_tokens": 40}, "40 tokens"), ({"max_cost": 1}, "$1"), ({"max_seconds": 0.5}, "0.5 s")],
)
async def test_budgets_end_the_run_as_limit_with_what_was_found(limits, words):
    found = call("echo", text="half of it").model_copy(update={"id": "c1"})
    usage = Usage(input_tokens=50, cost=2)
    script = [Reply(Message.from_tool_calls([found]), usage), call("hang")]
    agent = agent_for(script, settings=Settings(limits=LimitSettings(**limits)))
    answer = await agent.run("Go")
    assert agent.result.status == "limit"
    assert words in answer and "half of it" in answer
    assert not agent.memory.open_calls()


async def test_giving_up_is_failed():
    agent = agent_for([call("terminate", status="failure", answer="No such data.")])
    assert await agent.run("Find") == "No such data."
    assert (agent.result.status, agent.result.outcome_stated) == ("failed", True)


async def test_terminating_without_text_still_shows_an_answer_and_the_files(workspace):
    script = [call("write", name="r.md"), call("terminate", status="success")]
    agent = agent_for(script, workspace=workspace)
    assert "success" in await agent.run("Write")
    assert agent.result.files == [str(workspace / "r.md")]


async def test_calls_after_terminate_get_a_result_and_do_not_run(workspace):
    turn = [call("terminate", status="success", answer="Bye"), call("write", name="late.txt")]
    agent = agent_for([turn], workspace=workspace)
    await agent.run("End")
    assert roles(agent) == ["user", "assistant", "tool", "tool"]
    assert not (workspace / "late.txt").exists()


async def test_success_claimed_beside_a_failed_call_goes_back_to_the_model():
    turn = [call("write"), call("terminate", status="success", answer="All good")]
    agent = agent_for([turn, call("terminate", status="failure", answer="It failed")])
    assert await agent.run("Write") == "It failed"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
async def test_the_model_sees_how_an_attached_table_begins(tmp_path, encoding):
    table, other = tmp_path / "a.CSV", tmp_path / "key.txt"
    table.write_text("地区,收入\n" + "北京市,12\n上海市,34\n" * 2000, encoding=encoding)
    other.write_text("private")
    agent = agent_for(["46"])
    await agent.run("Sum", files=[table, other])
    told = "\n".join(message.content for message in agent.llm.requests[0])
    assert "a.CSV begins:\n地区,收入\n北京市,12\n上海市,34\n...\n" in told
    assert "private" not in told


async def test_a_claimed_file_goes_back_once_and_is_then_flagged():
    agent = agent_for(["I saved report.html.", "I really saved report.html."])
    await agent.run("Report")
    assert "report.html" in agent.llm.requests[1][-1].content
    assert agent.result.missing_files == ["report.html"]


@pytest.mark.parametrize(
    ("answer", "missing"),
    [
        ("I wrote `out/chart.png` and real.txt.", ["out/chart.png"]),
        ("Files created:\n- a.csv\n- real.txt", ["a.csv"]),
        ("Here are the files I wrote:\n\n1. real.txt\n2. a.csv", ["a.csv"]),
        ("## Files created\n\n* a.csv - the data.\n* b.csv (failed)", ["a.csv"]),
        ("**Saved to:**\n\n`a.csv`", ["a.csv"]),
        ("生成的文件：\n1、 结果.csv", ["结果.csv"]),
        ("I saved real.txt.\n- The source was their data.csv", []),
        ("Steps:\n1. Created real.txt\n2. Read their data.csv", []),
        ("已保存到 结果.xlsx。", ["结果.xlsx"]),
        ("结果已保存到real.txt。", []),
        ("Saved as my notes.md", []),
        ("I could not create report.pdf, so nothing was saved.", []),
        ("It was created with Chart.js, see https://example.org/a.html.", []),
        ("Put that in your settings.json.", []),
    ],
)
async def test_only_real_claims_of_absent_files_are_flagged(workspace, answer, missing):
    (workspace / "real.txt").touch()
    (workspace / "my notes.md").touch()
    agent = agent_for([answer, answer], workspace=workspace)
    await agent.run("Go")
    assert agent.result.missing_files == missing


@pytest.mark.parametrize(
    "asking", [[call("ask_human", inquire="Which city?")], ["Which city?", "Which city?"]]
)
async def test_a_question_waits_for_the_user_or_ends_as_needs_input(asking):
    alone = agent_for([*asking, "Sunny"])
    assert await alone.run("Weather") == "Which city?"
    assert alone.result.status == "needs_input"
    assert await alone.run("Oslo") == "Sunny"

    person = Person("Oslo")
    attended = agent_for([*asking, "Sunny"], runtime=Runtime(user=person))
    assert await attended.run("Weather") == "Sunny"
    assert (person.asked, attended.messages[-2].content) == (["Which city?"], "Oslo")


async def test_cancelling_between_calls_keeps_a_valid_conversation(workspace):
    agent = agent_for([[call("hang"), call("write", name="x")], "Back."], workspace=workspace)
    stream = agent.stream("Go")
    async for event in stream:
        if event.type == "tool_started":
            break
    await stream.aclose()
    assert agent.result.status == "interrupted"
    assert roles(agent) == ["user", "assistant", "tool", "tool"]
    assert not (workspace / "x").exists()
    assert await agent.run("Again") == "Back."


async def test_reads_run_together_and_the_rest_keep_their_order():
    barrier, order = asyncio.Barrier(2), []

    @tool(read_only=True)
    async def look(n: int) -> int:
        await barrier.wait()  # passes only if two run at once
        order.append("look")
        return n

    @tool
    async def change(n: int) -> int:
        await asyncio.sleep(0.02 / n)
        order.append(n)
        return n

    turn = [call("change", n=1), call("change", n=2), call("look", n=3), call("look", n=4)]
    agent = agent_for([[*turn, call("change", n=5)], "ok"], look, change)
    await agent.run("Go")
    assert order == [1, 2, "look", "look", 5]
    assert [m.content for m in agent.messages if m.role == "tool"] == list("12345")


class City(BaseModel):
    name: str
    people: int


async def test_output_type_gives_a_validated_object():
    script = [
        "Oslo is big.",
        call("create_chat_completion", name="Oslo", people="many"),
        call("create_chat_completion", name="Oslo", people=700_000),
    ]
    agent = agent_for(script, output_type=City)
    await agent.run("A city")
    assert agent.result.output == City(name="Oslo", people=700_000)
    assert "people" in agent.llm.requests[2][-1].content


async def test_output_type_takes_other_types_and_json_in_a_plain_reply():
    agent = agent_for(
        [call("create_chat_completion", response=["1"]), "```json\n[2]\n```"], output_type=list[int]
    )
    await agent.run("Numbers")
    assert agent.result.output == [1]
    await agent.run("More")
    assert agent.result.output == [2]


async def test_the_model_is_told_the_date_the_files_and_how_to_stop(workspace, tmp_path):
    (workspace / "old.txt").touch()
    (tmp_path / "new.csv").write_text("a,b\n")
    agent = Manus(llm=ScriptedLLM(["ok"]), workspace=workspace)
    await agent.run("Go", files=[tmp_path / "new.csv"])
    told = "\n".join(message.content for message in agent.llm.requests[0])
    for fact in (str(date.today()), "old.txt", "new.csv", "terminate", "ask_human"):
        assert fact in told
    assert agent.result.files == []


async def test_a_missing_input_is_refused_before_any_request():
    agent = agent_for([])
    with pytest.raises(ConfigError, match=r"absent\.csv does not exist"):
        await agent.run("Go", files=["absent.csv"])


async def test_a_call_is_in_the_journal_before_it_runs():
    @tool
    def peek() -> str:
        return list(read_events(current_runtime.get().journal.path))[-1].type

    agent = agent_for([call("peek"), "ok"], peek)
    streamed = [event async for event in agent.stream("Go")]
    assert agent.messages[2].content == "tool_started"
    assert (streamed[0].type, streamed[-1].type) == ("run_started", "run_finished")
    assert list(read_events(agent.runtime.journal.path)) == streamed


async def test_long_output_is_cut_and_kept_whole_in_a_file(workspace):
    text = "start" + "x" * 5000 + "end"
    agent = agent_for([call("echo", text=text), "ok"], workspace=workspace, max_observe=200)
    await agent.run("Go")
    seen = agent.messages[2].content
    (saved,) = workspace.glob(".openmanus/output-*")
    assert seen.startswith("start") and seen.endswith("end") and saved.name in seen
    assert saved.read_text() == text
    assert agent.result.files == []


async def test_words_sent_during_the_last_step_are_still_heard():
    def script(messages):
        if len(messages) == 2:
            agent.runtime.steer("In French, please")
            return "Hello"
        return "Bonjour"

    agent = agent_for(script)
    assert await agent.run("Greet") == "Bonjour"


async def test_errors_end_the_run_with_a_status_and_print_nothing(capfd):
    for error in (ModelError("Bad key."), ValueError("Bad key.")):
        agent = agent_for([error])
        assert "Bad key." in await agent.run("Go")
        assert agent.result.status == "failed"
    assert capfd.readouterr() == ("", "")


async def test_next_step_prompt_precedes_every_request():
    agent = agent_for([call("echo", text="a"), "ok"], next_step_prompt="What next?")
    await agent.run("Go")
    assert [request[-1].content for request in agent.llm.requests] == ["What next?"] * 2


async def test_a_base_agent_subclass_ends_by_setting_its_state():
    class Counter(BaseAgent):
        name: str = "counter"

        async def step(self) -> str:
            reply = await self.llm.ask(self.messages)
            self.update_memory("assistant", reply)
            if reply == "two":
                self.state = AgentState.FINISHED
            return reply

    agent = Counter(llm=ScriptedLLM(["one", "two"]))
    assert await agent.run("Count") == "two"
    assert (agent.result.status, agent.result.usage.input_tokens) == ("success", 20)


async def test_fifty_agents_share_nothing():
    agents = [agent_for([call("write", name=f"{n}.txt"), f"answer {n}"]) for n in range(50)]
    answers = await asyncio.gather(*(agent.run("Go") for agent in agents))
    assert answers == [f"answer {n}" for n in range(50)]
    for n, agent in enumerate(agents):
        assert agent.result.files == [str(agent.runtime.workspace.path / f"{n}.txt")]


async def test_a_running_agent_refuses_a_second_run():
    agent = agent_for([call("hang")])
    running = asyncio.create_task(agent.run("Go"))
    await asyncio.sleep(0.01)
    with pytest.raises(RuntimeError, match="RUNNING"):
        await agent.run("Too")
    running.cancel()
    await asyncio.wait([running])

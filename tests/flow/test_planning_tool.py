import os
import random

import pytest

from app.agent import PlanningAgent
from app.config import Settings
from app.exceptions import ToolError
from app.llm.scripted import ScriptedLLM, call
from app.runs import reopen
from app.tool import PlanningTool
from tests.rigs.flows import alone, plan


async def planned(*steps):
    tool = PlanningTool()
    await tool.execute(command="create", plan_id="p", title="Trip", steps=list(steps))
    return tool


async def test_all_seven_commands():
    tool = await planned("book", "pack")
    await tool.execute(command="create", title="Other", steps=["x"])
    listing = await tool.execute(command="list")
    assert listing.output == "p: Trip (0/2 done)\nplan-1 (active): Other (0/1 done)"
    await tool.execute(command="set_active", plan_id="p")
    await tool.execute(command="mark_step", step_index=0, step_status="completed", step_notes="ok")
    await tool.execute(command="update", title="Holiday")
    shown = await tool.execute(command="get")
    assert shown.output == "Plan p:\n# Holiday (1/2 done)\n\n- [x] 1. book\n  - ok\n- [ ] 2. pack"
    assert tool.plans["p"]["step_notes"] == ["ok", ""]
    await tool.execute(command="delete", plan_id="p")
    with pytest.raises(ToolError, match=r"No plan is active\. The plans are: plan-1"):
        await tool.execute(command="get")
    assert not PlanningTool().plans
    assert not os.listdir()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"command": "create", "plan_id": "p", "steps": ["x"]}, "exists"),
        ({"command": "create"}, "at least one step"),
        ({"command": "update", "steps": []}, "at least one step"),
        ({"command": "update", "steps": "just words"}, "must be a list"),
        ({"command": "update", "title": "T", "steps": [{"text": "x", "depends_on": [9]}]}, "'9'"),
        ({"command": "update", "steps": ["x"] * 1001}, "at most 1000"),
        ({"command": "mark_step", "step_index": -1}, "from 0 to 1"),
        ({"command": "mark_step"}, r"step_id \(1, 2\)"),
        ({"command": "get", "plan_id": "q"}, "no plan 'q'"),
    ],
)
async def test_a_bad_command_names_the_cause_and_changes_nothing(arguments, message):
    tool = await planned("book", "pack")
    before = {name: each.model_copy(deep=True) for name, each in tool.plans.items()}
    with pytest.raises(ToolError, match=message):
        await tool.execute(**arguments)
    assert tool.plans == before


@pytest.mark.parametrize("seed", range(20))
async def test_inserting_removing_and_reordering_loses_no_progress(seed):
    chance = random.Random(seed)
    tool, known = await planned("step 0"), {}
    for number in range(1, 15):
        current = tool.plans["p"]
        status = chance.choice(["in_progress", "completed", "blocked"])
        await tool.execute(
            command="mark_step", step_id=chance.choice(current.items).id, step_status=status
        )
        known |= {step.text: (step.id, step.status) for step in current.items}
        texts = [*(t for t in current.steps if chance.random() < 0.9), f"step {number}"]
        chance.shuffle(texts)
        # Models renumber as they go.
        numbered = [{"id": index, "text": text} for index, text in enumerate(texts, 100)]
        await tool.execute(command="update", steps=chance.choice([texts, numbered]))
        assert current.steps == texts
        for step in current.items:
            if step.text in known:
                assert (step.id, step.status) == known[step.text]
            else:
                assert step.id not in [id_ for id_, _ in known.values()]


async def test_a_reworded_step_keeps_its_id_unless_it_was_finished():
    tool = await planned("book", "pack")
    await tool.execute(command="mark_step", step_id="1", step_status="completed")
    await tool.execute(
        command="update", steps=[{"id": 1, "text": "pay"}, {"id": 2, "text": "Pack bags"}]
    )
    assert [(s.id, s.status) for s in tool.plans["p"].items] == [
        ("3", "not_started"),
        ("2", "not_started"),
    ]


async def test_the_checklist_shows_agents_order_and_files_on_one_line_each():
    tool = await planned(
        "[swe] fix\n- [x] 9. forged",
        {"text": "[docs](http://a.example) read", "depends_on": []},
        {"text": "ship", "depends_on": [1, 2], "files": ["a.zip"]},
    )
    assert tool.plans["p"].render().splitlines()[2:] == [
        "- [ ] 1. [swe] fix - [x] 9. forged",
        "- [ ] 2. [docs](http://a.example) read (independent)",
        "- [ ] 3. ship (after 1, 2; writes a.zip)",
    ]
    assert [step.agent for step in tool.plans["p"].items] == ["swe", None, None]


async def test_sub_agents_share_the_tool_but_not_plans_or_todo(runtime, workspace):
    tool = PlanningTool()
    for label in ("a", "b"):
        with runtime.child(label).active():
            await tool.execute(command="create", plan_id="p", steps=[label])
    assert not tool.plans
    assert not (workspace / "todo.md").exists()


@pytest.mark.parametrize(
    "kind", ["file", "empty", "edited", "link", "dangling link", "folder", "pipe"]
)
async def test_todo_replaces_nothing_of_the_users(runtime, workspace, tmp_path, kind):
    todo, outside = workspace / "todo.md", tmp_path / "outside.md"
    with runtime.active():
        tool = await planned("book")
        mirror = todo.read_bytes()
        todo.unlink()
        if kind == "link":
            outside.write_bytes(mirror)
        {
            "file": lambda: todo.write_text("buy milk"),
            "empty": todo.touch,
            "edited": lambda: todo.write_bytes(mirror.replace(b"book", b"cook")),
            "link": lambda: todo.symlink_to(outside),
            "dangling link": lambda: todo.symlink_to(outside),
            "folder": todo.mkdir,
            "pipe": lambda: os.mkfifo(todo),
        }[kind]()
        before = todo.lstat()
        for status in ("in_progress", "completed"):
            await tool.execute(command="mark_step", step_index=0, step_status=status)
    assert (todo.lstat().st_ino, todo.lstat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert outside.read_bytes() == mirror if kind == "link" else not outside.exists()
    assert "- [x] 1. book" in (workspace / "todo-2.md").read_text()
    assert not (workspace / "todo-3.md").exists()


def mark(step_id, status="completed"):
    return call("planning", command="mark_step", step_id=step_id, step_status=status)


async def test_the_planning_agent_plans_and_executes_alone(runtime, workspace):
    write = call("python_execute", code="open('a.txt', 'w').write('hi')")
    llm = ScriptedLLM([plan("write", "check"), write, mark(1), "Done.", mark(2), "All done."])
    agent = PlanningAgent(llm=llm, runtime=runtime)
    assert await agent.run("go") == "All done."
    assert "still has open steps" in llm.requests[4][-1].content
    assert (workspace / "a.txt").read_text() == "hi"
    assert (agent.result.status, agent.current_step_index) == ("success", None)
    assert (workspace / "todo.md").read_text().startswith(await agent.get_plan())


@pytest.mark.parametrize("turns", [[mark(1, "blocked"), "Done."], ["Done.", "Done."]])
async def test_the_planning_agent_does_not_succeed_with_steps_left(runtime, turns):
    agent = PlanningAgent(llm=ScriptedLLM([plan("write"), *turns, "Hello."]), runtime=runtime)
    assert "Not every step was done" in await agent.run("go")
    assert agent.result.status == "failed"
    assert await agent.run("Say hello") == "Hello."


async def test_the_planning_agent_can_be_driven_as_in_openmanus(runtime):
    llm = ScriptedLLM([plan("say"), call("bash", command="true"), call("ask_human", inquire="?")])
    agent = PlanningAgent(llm=llm, runtime=runtime)
    await agent.create_initial_plan("go")
    assert (agent.active_plan_id, agent.current_step_index) == ("plan-1", 0)
    await agent.run("go")
    assert "1. say" in str(llm.requests[1])
    [call_id] = agent.step_execution_tracker
    await agent.update_plan_status(call_id)
    assert "[x] 1. say" in await agent.get_plan()


async def test_a_resumed_agent_still_has_its_plan(workspace):
    turns = [plan("one", "two"), mark(1), call("ask_human", inquire="Go on?")]
    first = PlanningAgent(llm=ScriptedLLM(turns), settings=Settings(), workspace=workspace)
    await first.run("go")
    runtime = reopen(first.runtime.run_id)
    second = PlanningAgent(llm=ScriptedLLM([mark(2), "Done."]), runtime=runtime)
    assert "[x] 1. one" in await second.get_plan()
    assert await second.run("yes") == "Done."
    assert second.plan.step_statuses == ["completed"] * 2


@pytest.mark.parametrize(
    ("listed", "needs"),
    [
        (["Oslo", "Rome", "compare"], [[], [], ["1", "2"]]),
        (["Oslo", "Rome", "Bern", "compare"], [[], [], ["2"], ["1", "2", "4"]]),
        (["Milan", "Oslo", "compare"], [[], ["4"], ["1", "4"]]),
        (["compare", "Oslo"], [[], ["3"]]),
    ],
)
async def test_a_step_that_is_listed_again_as_text_still_waits_for_what_it_needs(listed, needs):
    tool = await planned("Oslo", alone("Rome"), {"text": "compare", "depends_on": [1, 2]})
    await tool.execute(command="update", steps=listed)
    assert [step.depends_on for step in tool.plans["p"].items] == needs

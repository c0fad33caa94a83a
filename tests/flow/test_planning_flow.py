import asyncio
import json

import pytest

from app.agent import BaseAgent, Manus
from app.config import LLMSettings, Settings
from app.events import Notice, PlanUpdated
from app.exceptions import ConfigError
from app.flow.base import BaseFlow
from app.flow.flow_factory import FlowFactory, FlowType
from app.flow.planning import PlanningFlow
from app.llm.scripted import call
from app.runtime import Runtime
from app.tool import PlanningTool, tool
from tests.rigs.browser import browser_settings
from tests.rigs.flows import Cast, alone, done, flow_of, give_up, plan, update, worker


def warnings_of(runtime):
    texts = []
    runtime.listeners.append(
        lambda e: isinstance(e, Notice) and e.level == "warning" and texts.append(e.text)
    )
    return texts


async def test_the_openmanus_way_of_making_a_flow_works():
    llm = Cast({"plan": [plan("[MANUS] first", "[search] second")]})
    flow = FlowFactory.create_flow(FlowType.PLANNING, agents={"manus": Manus(llm=llm)})
    assert await flow.execute("Do it") == "The report."
    assert flow.result.status == "success"
    assert flow.planning_tool.plans[flow.active_plan_id]["step_statuses"] == ["completed"] * 2
    assert flow.current_step_index == 1


async def test_agents_may_be_one_a_list_or_a_dict(runtime):
    first, second = worker(Cast({}), runtime), worker(Cast({}), runtime)
    assert list(PlanningFlow(first).agents) == ["default"]
    flow = PlanningFlow([first, second], executors=["agent_1"], plan_id="mine")
    assert flow.primary_agent is first
    assert flow.get_executor() is flow.get_executor("AGENT_0") is second
    assert flow.active_plan_id == "mine"
    with pytest.raises(ConfigError, match="agent_0, agent_1"):
        PlanningFlow([first, second], primary_agent_key="other")


async def test_a_subclass_needs_only_execute(runtime):
    class Shout(BaseFlow):
        async def execute(self, input_text):
            return input_text.upper()

    flow = Shout(worker(Cast({}), runtime))
    assert await flow.run("hello") == "HELLO"
    assert flow.result.status == "success"


async def test_a_step_gets_the_request_and_its_dependencies_and_nothing_else(runtime):
    llm = Cast(
        {
            "plan": [
                plan(
                    alone("fetch", id="a", files=["raw.csv"]),
                    alone("unrelated", id="b", files=["other.txt"]),
                    {"text": "clean", "depends_on": ["a"]},
                    "chart",
                )
            ],
            "fetch": [call("write", name="raw.csv", text="WORKING-NOTES"), done("41 rows")],
            "unrelated": [call("write", name="other.txt"), done("A-STRANGER")],
        }
    )
    await flow_of(llm, runtime).run("Chart the sales of 2026")
    [brief] = llm.seen["chart"]
    for wanted in ("Chart the sales of 2026", "41 rows\nFiles: raw.csv\n", "result of clean"):
        assert wanted in brief
    assert "A-STRANGER" not in brief
    assert "wrote raw.csv" not in brief
    assert "A-STRANGER" in llm.seen["report"][0]


async def test_independent_steps_run_side_by_side_up_to_the_limit(runtime):
    runtime.settings.run_flow_config.max_parallel = 3
    together, active, most = asyncio.Barrier(3), set(), []

    async def meet(messages):
        active.add(id(messages))
        most.append(len(active))
        await together.wait()
        active.remove(id(messages))
        return done()

    names = [f"job {number}" for number in range(6)]
    llm = Cast({"plan": [plan(*map(alone, names))]} | {name: [meet] for name in names})
    flow = flow_of(llm, runtime)
    await flow.run("go")
    assert flow.result.status == "success"
    assert max(most) == 3


async def test_eight_independent_steps_need_three_rounds_of_the_model(runtime):
    together = asyncio.Barrier(8)

    async def meet(messages):
        await together.wait()
        return done()

    names = [f"job {number}" for number in range(8)]
    llm = Cast({"plan": [plan(*map(alone, names))]} | {name: [meet] for name in names})
    await flow_of(llm, runtime).run("go")
    assert len(llm.requests) == 1 + 8 + 1


async def test_each_step_has_its_own_interpreter_over_shared_files(runtime):
    first = "secret = 1; open('shared.txt', 'w').write('hello')"
    second = "print('secret' in globals(), open('shared.txt').read())"
    llm = Cast(
        {
            "plan": [plan("first", "second")],
            "first": [call("python_execute", code=first), done()],
            "second": [call("python_execute", code=second), done()],
        }
    )
    await PlanningFlow(Manus(llm=llm, runtime=runtime)).run("go")
    assert "False hello" in llm.seen["second"][1]


async def test_steps_that_browse_at_once_each_have_their_own_tab(workspace):
    both_open = asyncio.Barrier(2)

    async def look(messages):
        await both_open.wait()
        return call("browser_use", action="extract_content")

    turns = {"plan": [plan(alone("red"), alone("blue"))]}
    for name in ("red", "blue"):
        (workspace / f"{name}.html").write_text(f"<p>This page is {name.upper()}")
        turns[name] = [call("browser_use", action="go_to_url", url=f"{name}.html"), look, done()]
    llm = Cast(turns)
    settings = Settings(browser=browser_settings())
    await PlanningFlow(Manus(llm=llm, settings=settings, workspace=workspace)).run("go")
    for name, other in [("red", "blue"), ("blue", "red")]:
        assert llm.seen[name][2].count(f"is {name.upper()}") == 2
        assert f"is {other.upper()}" not in llm.seen[name][2]


async def test_steps_go_to_their_agents_and_models(runtime):
    boss = Cast(
        {"plan": [plan("[Coder] code", {"text": "more", "agent": "CODER"}, "[NOBODY] rest")]}
    )
    coder = Cast({})
    agents = {"boss": worker(boss, runtime), "coder": worker(coder, runtime, description="Codes.")}
    flow = PlanningFlow(agents)
    await flow.run("go")
    assert "- coder: Codes." in boss.seen["plan"][0]
    assert set(coder.seen) == {"code", "more"}
    assert [step.agent for step in flow.plan.items] == ["coder", "coder", "boss"]


async def test_the_planner_can_have_its_own_model(workspace):
    table = {"base_url": "http://127.0.0.1:9/v1", "api_key": "none"}
    runtime = Runtime(Settings(llm={"planner": LLMSettings(model="big", **table)}))
    assert flow_of(Cast({}), runtime).llm.model == "big"


async def test_the_planner_refines_a_step_when_it_is_reached(runtime):
    llm = Cast(
        {
            "plan": [plan("find the cities", "research them", "compare")],
            "find the cities": [done("Oslo and Rome")],
            "review": [
                update(
                    {"id": "a", "text": "Oslo", "depends_on": ["1"]},
                    {"id": "b", "text": "Rome", "depends_on": ["1"]},
                    {"text": "compare", "depends_on": ["a", "b"]},
                ),
                "continue",
            ],
        }
    )
    flow = flow_of(llm, runtime)
    await flow.run("go")
    assert "Oslo and Rome" in llm.seen["review"][0]
    assert [(step.id, step.text) for step in flow.plan.items] == [
        ("1", "find the cities"),
        ("4", "Oslo"),
        ("5", "Rome"),
        ("3", "compare"),
    ]
    assert "research them" not in llm.seen
    assert flow.result.status == "success"


async def test_a_planner_that_keeps_adding_steps_is_stopped(runtime):
    runtime.settings.run_flow_config.max_plan_steps = 6
    numbers = iter(range(1000))
    more = lambda _: update(f"extra {next(numbers)}", f"extra {next(numbers)}")  # noqa: E731
    flow = flow_of(Cast({"plan": [plan("one", "two")], "review": [more]}), runtime)
    warnings = warnings_of(runtime)
    await flow.run("go")
    assert len(flow.plan.items) == 6
    assert "at most 6 steps" in warnings[0]


async def test_the_planner_can_block_a_step_that_cannot_work(runtime):
    block = call(
        "planning", command="mark_step", step_id=2, step_status="blocked", step_notes="No data"
    )
    llm = Cast({"plan": [plan("look", "analyse")], "review": [block]})
    flow = flow_of(llm, runtime)
    assert "Step 2 (analyse): No data" in await flow.run("go")
    assert flow.result.status == "failed"
    assert "analyse" not in llm.seen


@pytest.mark.parametrize(
    ("turn", "reason"),
    [
        ("", "limit of 2 steps"),
        (give_up("The input is missing."), "The input is missing."),
        (RuntimeError("a bug"), "a bug"),
        ("I had a look.", "did not state success"),
    ],
)
async def test_a_failed_step_is_retried_once_and_then_reported(runtime, turn, reason):
    llm = Cast(
        {
            "plan": [plan("first", "second", "third", alone("aside"))],
            "first": [turn],
            "report": ["All went well."],
        }
    )
    flow = PlanningFlow(worker(llm, runtime, max_steps=2))
    answer = await flow.run("go")
    assert flow.result.status == "failed"
    assert flow.plan.step_statuses == ["blocked", "blocked", "blocked", "completed"]
    assert flow.plan.items[0].attempt == 2
    assert reason in llm.seen["first"][-1].partition("An earlier attempt")[2]
    assert reason in answer.partition("Not done:")[2]
    assert "Step 3 (third): It needs step 1." in answer


async def test_a_retry_can_succeed(runtime):
    flow = flow_of(Cast({"plan": [plan("try")], "try": [give_up("flaky"), done()]}), runtime)
    assert await flow.run("go") == "The report."
    assert flow.result.status == "success"
    assert not flow.plan.items[0].notes


@pytest.mark.parametrize(
    ("outcome", "status"),
    [
        (done(""), "success"),
        ("Success.", "success"),
        ("Not a success", "failed"),
        (give_up("no"), "failed"),
    ],
)
async def test_a_plain_reply_is_asked_once_for_its_outcome(runtime, outcome, status):
    runtime.settings.run_flow_config.max_retries = 0
    llm = Cast({"plan": [plan("count")], "count": ["There are 12.", outcome]})
    flow = flow_of(llm, runtime)
    await flow.run("go")
    assert len(llm.seen["count"]) == 2
    assert flow.result.status == status
    assert flow.plan.items[0].result == "There are 12."


async def test_what_an_agent_finds_after_the_question_is_passed_on(runtime):
    llm = Cast({"plan": [plan("count", "use")], "count": ["I will count.", done("There are 12.")]})
    await flow_of(llm, runtime).run("go")
    assert "There are 12." in llm.seen["use"][0]


async def test_a_file_that_is_claimed_after_the_question_must_exist(runtime):
    runtime.settings.run_flow_config.max_retries = 0
    llm = Cast({"plan": [plan("make")], "make": ["Ready.", done("I saved it to report.pdf.")]})
    assert "report.pdf does not exist" in await flow_of(llm, runtime).run("go")


@pytest.mark.parametrize("status", ["failed", "FAILURE", None])
async def test_a_report_that_misspells_its_failure_is_no_success(runtime, status):
    verdict = call("terminate", status=status, answer="No price was found.")
    flow = flow_of(Cast({"plan": [plan("look")], "report": [verdict]}), runtime)
    assert await flow.run("go") == "No price was found."
    assert flow.result.status == "failed"


async def test_an_agent_without_a_model_is_not_run_twice(runtime):
    runs = []

    class Fixed(BaseAgent):
        async def step(self):
            runs.append(1)
            self.finish("42")

    flow = PlanningFlow(Fixed(name="fixed", llm=Cast({"plan": [plan("work")]}), runtime=runtime))
    await flow.run("go")
    assert (flow.result.status, runs) == ("success", [1])


@pytest.mark.parametrize(
    ("promised", "turns", "fault"),
    [
        ("out.txt", [], "out.txt does not exist"),
        ("out.txt", [call("write", name="out.txt", text="")], "out.txt is empty"),
        ("old.txt", [], "old.txt is as it was"),
        ("link.txt", [], "link.txt does not exist"),
        ("todo.md", [], "todo.md does not exist"),
        ("old.txt", [call("write", name="old.txt")], None),
        ("./todo.md", [call("write", name="todo.md")], None),
        ("site/", [call("write", name="site/index.html")], None),
        (".venv", [call("write", name=".venv/pyvenv.cfg")], None),
        ("x" * 300, [], "does not exist"),
        ("*.png", [call("write", name="a.png")], None),
    ],
)
async def test_promised_files_must_be_written(runtime, workspace, promised, turns, fault):
    (workspace / "old.txt").write_text("from last week")
    (workspace / "link.txt").symlink_to("old.txt")
    llm = Cast({"plan": [plan(alone("make", files=[promised]))], "make": [*turns, done()]})
    flow = flow_of(llm, runtime)
    answer = await flow.run("go")
    assert flow.result.status == ("failed" if fault else "success")
    assert (fault or "The report.") in answer


async def test_a_step_that_claims_a_missing_file_fails(runtime):
    llm = Cast({"plan": [plan("make")], "make": [done("I saved it to report.pdf.")]})
    assert "report.pdf does not exist" in await flow_of(llm, runtime).run("go")


async def test_a_replan_keeps_finished_work(runtime):
    llm = Cast(
        {
            "plan": [plan("prepare", "download", "analyse")],
            "download": [give_up("404")],
            "review": ["continue", update("prepare", "use the mirror", "analyse"), "continue"],
        }
    )
    flow = flow_of(llm, runtime)
    answer = await flow.run("go")
    assert flow.result.status == "success"
    assert len(llm.seen["prepare"]) == len(llm.seen["analyse"]) == 1
    assert "404" in llm.seen["review"][1]
    assert "replaced by other steps:\n- Step 2 (download): 404" in answer


async def test_dropping_a_failed_steps_replacement_brings_the_failure_back(runtime):
    reviews = [update("rest", "use the mirror", "tidy"), update("rest", "tidy")]
    llm = Cast(
        {
            "plan": [plan("download", "rest", "tidy")],
            "download": [give_up("404")],
            "review": reviews,
        }
    )
    flow = flow_of(llm, runtime)
    answer = await flow.run("go")
    assert "use the mirror" not in llm.seen
    assert flow.result.status == "failed"
    assert "Not done:\n- Step 1 (download): 404" in answer


async def test_a_replan_can_repeat_the_failed_step_after_a_new_one(runtime):
    llm = Cast(
        {
            "plan": [plan("build")],
            "build": [give_up("no compiler"), give_up("no compiler"), done()],
            "review": [update("install", "build"), "continue"],
        }
    )
    flow = flow_of(llm, runtime)
    await flow.run("go")
    assert flow.result.status == "success"
    assert flow.plan.steps == ["build", "install", "build"]


async def test_replanning_is_bounded(runtime):
    ways = ["way 1", "way 2", "way 3", "way 4"]
    turns = {"plan": [plan("prepare", ways[0], "use it")]}
    turns["review"] = ["continue", *(update(way, "use it") for way in ways[1:])]
    llm = Cast(turns | {way: [give_up("missing")] for way in ways})
    flow = flow_of(llm, runtime)
    answer = await flow.run("go")
    assert flow.result.status == "failed"
    assert [len(llm.seen[role]) for role in ["prepare", *ways, "use it"]] == [1, 2, 2, 2, 0, 0]
    assert "(way 3): missing" in answer.partition("Not done:")[2]


@pytest.mark.parametrize("revision", [update(), update("second"), done()])
async def test_dropping_a_failed_step_is_no_success(runtime, revision):
    llm = Cast({"plan": [plan("first", "second")], "first": [give_up("no")], "review": [revision]})
    flow = flow_of(llm, runtime)
    assert "Step 1 (first): no" in await flow.run("go")
    assert flow.result.status == "failed"


async def test_the_report_can_find_that_the_request_was_not_met(runtime):
    flow = flow_of(
        Cast({"plan": [plan("look")], "report": [give_up("There is no data.")]}), runtime
    )
    assert await flow.run("go") == "There is no data."
    assert flow.result.status == "failed"


async def test_an_empty_report_gives_way_to_the_results(runtime):
    flow = flow_of(Cast({"plan": [plan("look")], "report": [""]}), runtime)
    assert await flow.run("go") == "Step 1: look\nresult of look"


async def test_a_long_result_is_cut_and_kept_whole_in_a_file(runtime, workspace):
    llm = Cast({"plan": [plan("read", "use")], "read": [done("word " * 40_000)]})
    await flow_of(llm, runtime).run("go")
    assert len(llm.seen["use"][0]) < 20_000
    assert any(path.stat().st_size >= 199_999 for path in (workspace / ".openmanus").iterdir())


STEPS = ["one", "two"]


@pytest.mark.parametrize(
    "reply",
    [
        f"\n\n\n```json\n{json.dumps({'title': 'T', 'steps': STEPS}, indent=2)}\n```\nGood luck!",
        f"Here it is:\n{json.dumps({'plan': {'steps': STEPS}})}",
        json.dumps({"name": "planning", "arguments": {"command": "create", "steps": STEPS}}),
        json.dumps(STEPS),
        "Sure.\n\n1. one\n2. two\n\nThat is all.",
        "- one\n- two",
        call("planning", command="create", steps=json.dumps(STEPS)),
        call("planning", command="create", steps="1. one\n2. two"),
        plan({"step": 1, "description": "one"}, {"title": "two", "dependencies": 1}),
        plan("one", " ", "two"),
    ],
)
async def test_plans_are_read_as_models_write_them(runtime, reply):
    llm = Cast({"plan": [reply]})
    flow = flow_of(llm, runtime)
    await flow.run("go")
    assert flow.plan.steps == STEPS
    assert flow.plan.items[1].depends_on == ["1"]
    assert len(llm.seen["plan"]) == 1


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (plan(), "no steps"),
        ("", "no steps"),
        ('{"steps": ["one", "tw', "JSON is broken"),
        (plan({"agent": "swe"}), "Step 1: text"),
        (plan({"text": "a", "depends_on": [7]}), "no step's id"),
        (plan({"text": "a", "depends_on": [2]}, "b"), "wait for each other"),
        (plan(alone("a", files=["../up.txt"])), "relative to the workspace"),
        (plan(*map(str, range(31))), "at most 30"),
    ],
)
async def test_a_bad_plan_is_asked_for_once_more_and_then_falls_back_visibly(
    runtime, reply, problem
):
    llm, warnings = Cast({"plan": [reply]}), warnings_of(runtime)
    flow = flow_of(llm, runtime)
    await flow.run("go")
    assert len(llm.seen["plan"]) == 2
    assert problem in llm.seen["plan"][1]
    assert "the request is one step" in warnings[0]
    assert (len(flow.plan.items), flow.result.status) == (1, "success")


async def test_the_second_plan_is_taken(runtime):
    flow = flow_of(Cast({"plan": [plan(), plan(*STEPS)]}), runtime)
    await flow.run("go")
    assert flow.plan.steps == STEPS


async def test_a_plan_written_by_the_caller_is_carried_out(runtime):
    planning, llm = PlanningTool(), Cast({})
    await planning.execute(command="create", plan_id="mine", title="Mine", steps=STEPS)
    flow = flow_of(llm, runtime, planning_tool=planning, plan_id="mine")
    await flow.run("go")
    assert "plan" not in llm.seen
    assert planning.plans["mine"].step_statuses == ["completed"] * 2


async def test_events_show_each_change_and_todo_mirrors_the_last(runtime, workspace):
    flow = flow_of(Cast({"plan": [plan(*STEPS)]}), runtime)
    events = [event async for event in flow.stream("go")]
    assert (events[0].type, events[0].agent, events[-1].type) == (
        "run_started",
        "flow",
        "run_finished",
    )
    states = [tuple(e.plan.step_statuses) for e in events if isinstance(e, PlanUpdated)]
    assert list(dict.fromkeys(states)) == [
        (),
        ("not_started", "not_started"),
        ("in_progress", "not_started"),
        ("completed", "not_started"),
        ("completed", "in_progress"),
        ("completed", "completed"),
    ]
    assert {event.source for event in events} == {None, "step-1", "step-2"}
    assert events[-1].usage.input_tokens == 10 * 5
    assert (workspace / "todo.md").read_text().startswith(flow.plan.render())


async def test_steering_reaches_the_running_step_the_planner_and_later_steps(runtime):
    @tool
    async def meanwhile() -> str:
        runtime.steer("In French, please")
        return "ok"

    llm = Cast({"plan": [plan(*STEPS)], "one": [call("meanwhile"), done()]})
    await flow_of(llm, runtime, meanwhile).run("go")
    for request in (llm.seen["one"][1], llm.seen["review"][0], llm.seen["two"][0]):
        assert request.count("In French, please") == 1


async def test_steering_during_the_report_is_not_lost(runtime):
    def speak(messages):
        runtime.steer("Add a chart")
        return "Too early."

    llm = Cast(
        {"plan": [plan("one")], "report": [speak, "With a chart."], "review": [update("chart")]}
    )
    flow = flow_of(llm, runtime)
    assert await flow.run("go") == "With a chart."
    assert flow.plan.steps == ["one", "chart"]


async def test_a_follow_up_gets_a_new_plan_that_knows_the_last(runtime, tmp_path):
    (tmp_path / "logo.svg").write_text("<svg/>")
    llm = Cast({"plan": [plan("build"), plan("recolour")], "report": ["Built it.", "Now blue."]})
    async with flow_of(llm, runtime) as flow:
        await flow.run("Build a site")
        events = [e async for e in flow.stream("Make it blue", files=[tmp_path / "logo.svg"])]
    assert flow.result.answer == "Now blue."
    for request in (llm.seen["plan"][1], llm.seen["recolour"][0]):
        assert all(t in request for t in ("Build a site", "Built it.", "attached: logo.svg"))
    assert "files_attached" in {event.type for event in events}
    assert "plan-2-step-1" in {event.source for event in events}


class Reviewer:
    def __init__(self, *answers):
        self.answers, self.questions = iter(answers), []

    async def answer(self, question):
        self.questions.append(question)
        return next(self.answers)


async def test_the_user_can_amend_and_approve_the_plan(runtime):
    runtime.user = user = Reviewer("Skip the second", "Yes.")
    llm = Cast({"plan": [plan(*STEPS)], "review": [update("one")]})
    flow = flow_of(llm, runtime, review=True)
    await flow.run("go")
    assert ["2. two" in question for question in user.questions] == [True, False]
    assert "Skip the second" in llm.seen["review"][0]
    assert (flow.plan.step_statuses, flow.result.status) == (["completed"], "success")


async def test_a_refused_plan_does_nothing(runtime):
    runtime.user, llm = Reviewer("no"), Cast({"plan": [plan(*STEPS)]})
    flow = flow_of(llm, runtime, review=True)
    assert "not approved" in await flow.run("go")
    assert (set(llm.seen), flow.result.status) == ({"plan"}, "failed")


async def test_a_small_model_gets_a_short_prompt_and_writes_no_report(runtime):
    llm = Cast({"plan": ["1. one\n2. two"]}, compact=True)
    answer = await flow_of(llm, runtime).run("go")
    assert len(llm.seen["plan"][0]) < 500
    assert set(llm.seen) == {"plan", "one", "two"}
    assert "result of two" in answer

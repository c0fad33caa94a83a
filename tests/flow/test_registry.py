import os
from pathlib import Path

import pytest

from app.agent.registry import AGENTS, TOOLS, create_agent
from app.config import Options, load_settings
from app.exceptions import ConfigError
from app.flow.flow_factory import default_flow
from app.llm.scripted import ScriptedLLM, call
from app.runtime import Runtime

MODELS = """
[llm]
model = "usual"
base_url = "http://127.0.0.1:9/v1"
api_key = "none"
[llm.swe]
model = "coder"
"""


def runtime_with(config="", **options):
    Path(os.environ["OPENMANUS_CONFIG"]).write_text(MODELS + config)
    return Runtime(load_settings(Options(**options)))


@pytest.mark.parametrize("name", sorted(AGENTS.keys() - {"sandbox_manus"}))  # needs an engine
def test_an_agent_is_found_by_the_name_that_its_journal_records(name):
    runtime = runtime_with()
    agent = create_agent(name.upper(), runtime)
    assert agent.runtime is runtime
    assert type(create_agent(agent.name, runtime)) is type(agent)


def test_an_agent_from_the_config_has_the_tools_that_it_names():
    runtime = runtime_with(f'[agents.all]\nprompt = "Hi."\ntools = {[*TOOLS, "mcp"]}')
    agent = create_agent("All", runtime)
    assert list(agent.available_tools.tool_map) == list(TOOLS)
    assert agent.available_tools.get_tool("delegate").factory
    assert agent.mcp_clients is not None


@pytest.mark.parametrize(
    ("table", "name", "message"),
    [
        ("[agents.poet]", "pote", "no agent 'pote'.*manus, swe.*poet"),
        ("[agents.poet]\ntools = ['shell']", "poet", "tool 'shell'.*bash"),
        ("[agents.poet]\nmodel = 'big'", "poet", r"no \[llm.big\]"),
        ("[agents.flow]", "flow", "another name"),
    ],
)
def test_a_wrong_name_is_refused_with_the_right_ones(table, name, message):
    with pytest.raises(ConfigError, match=message):
        create_agent(name, runtime_with(f"{table}\nprompt = 'Hi.'"))


def test_the_default_flow_has_each_agent_once_with_its_own_model():
    config = "[runflow]\nuse_data_analysis_agent = true\n[agents.Research]\nprompt = 'Mine.'"
    flow = default_flow(runtime_with(config))
    assert list(flow.agents) == ["manus", "swe", "browser", "Research", "data_analysis"]
    assert flow.agents["Research"].system_prompt == "Mine."
    assert (flow.llm.model, flow.agents["swe"].llm.model) == ("usual", "coder")


def test_the_model_flag_beats_the_config():
    config = (
        "[llm.planner]\n[llm.other]\nmodel = 'chosen'\n[agents.a]\nprompt = 'Hi.'\nmodel = 'swe'"
    )
    flow = default_flow(runtime_with(config, model="other"))
    assert {each.llm.model for each in (flow, *flow.agents.values())} == {"chosen"}


async def test_the_programmer_fixes_code_and_runs_it():
    agent = create_agent("swe", runtime_with())
    agent.llm = ScriptedLLM(
        [
            call("str_replace_editor", command="create", path="sum.sh", file_text="expr 6 + 7"),
            call(
                "str_replace_editor", command="str_replace", path="sum.sh", old_str="+", new_str="-"
            ),
            call("bash", command="sh sum.sh"),
            "Fixed.",
        ]
    )
    assert await agent.run("Subtract instead") == "Fixed."
    assert agent.llm.requests[-1][-1].content.strip() == "-1"

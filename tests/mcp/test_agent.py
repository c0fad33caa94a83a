import asyncio
import json
import signal
import subprocess
import sys

import pytest

from app.agent.manus import Manus
from app.agent.mcp import MCPAgent, MCPHost
from app.config import PROJECT_ROOT, Options, load_settings
from app.events import Briefed, Notice
from app.llm.scripted import ScriptedLLM, call
from app.tool.mcp.health import check_servers
from tests.rigs import model_server
from tests.rigs.mcp_stub import PNG, is_alive, stub, wait_until

TOKEN = "tok-5f3a9c1e77d2"


def results(agent):
    return [message.content for message in agent.messages if message.role == "tool"]


def names(briefing):
    return [tool["function"]["name"] for tool in briefing.tools]


async def events_of(agent, kind):
    return [event async for event in agent.stream("Go.") if isinstance(event, kind)]


async def test_manus_uses_the_configured_servers_in_each_run_and_leaves_none(configure, log):
    configure(s=stub(env=log.env, disabledTools=["die"]), off=stub(env=log.env, disabled=True))
    agent = Manus(llm=ScriptedLLM([call("mcp_s_echo", text="hi"), "Done."] * 2))
    for _ in range(2):
        assert await agent.run("Go.") == "Done."
        assert not any(map(is_alive, log.pids()))
    assert (results(agent), len(log.pids())) == (["hi", "hi"], 2)
    assert not agent.available_tools.get_tool("mcp_s_die")


async def test_a_change_of_tools_reaches_the_very_next_request(configure):
    configure(s=stub())
    script = [call("mcp_s_echo", text="a"), call("mcp_s_grow"), call("mcp_s_grown"), "Done."]
    agent = MCPHost(llm=ScriptedLLM(script))
    before, after = map(names, await events_of(agent, Briefed))
    assert set(before) ^ set(after) == {"mcp_s_grown", "mcp_s_fail"}
    assert results(agent)[-1] == "grown got {}"


async def test_a_slow_server_joins_later(configure, tmp_path):
    configure("[mcp]\nstartup_wait = 0", slow=stub(f"wait={tmp_path / 'go'}"))

    async def script(messages):
        if messages[-1].role == "tool":
            return "Done."
        (tmp_path / "go").touch()
        await agent.mcp_clients.settle()
        return call("mcp_slow_echo", text="early")

    agent = MCPHost(llm=ScriptedLLM(script))
    assert "slow is still starting" in (await events_of(agent, Notice))[0].text
    assert agent.available_tools.get_tool("mcp_slow_echo")


async def test_a_dead_server_is_reported_once_without_its_secret(configure):
    configure(s=stub(), dead=stub("exit", env={"SERVICE_TOKEN": TOKEN}))
    agent = MCPHost(llm=ScriptedLLM([call("mcp_s_echo", text="hi"), "Done."]))
    (notice,) = await events_of(agent, Notice)
    assert notice.text.startswith("The MCP server dead is not available. It exited.")
    assert notice.text.endswith("bad token [secret]")
    assert (agent.result.status, results(agent)) == ("success", ["hi"])


async def test_sub_agents_share_the_runs_connections(configure, log):
    configure(s=stub(env=log.env))

    def script(messages):
        return messages[-1].content if messages[-1].role == "tool" else call("mcp_s_echo", text="a")

    async with MCPHost(llm=ScriptedLLM(script)) as parent:
        await parent.run("Go.")
        children = [parent.fresh(parent.runtime.child(str(n))) for n in range(3)]
        assert await asyncio.gather(*(child.run("Go.") for child in children)) == ["a"] * 3
        assert await parent.run("Again.") == "a"
    assert len(log.pids()) == 1


async def test_many_tools_are_searched_and_the_request_stays_the_same(configure):
    configure(s=stub("many"))
    script = [
        call("find_tools", query="archiving old invoices"),
        call("call_tool", name="mcp_s_archive_invoice", arguments='{"id": 7}'),
        call("call_tool", name="mcp_s_mixed", arguments={}),
        call("mcp_s_echo", text="direct"),
        call("call_tool", name="mcp_s_echo", arguments="{}"),
        call("call_tool", name="terminate"),
        call("find_tools", query="zzz"),
        "Done.",
        "Done.",
    ]
    agent = MCPHost(llm=ScriptedLLM(script))
    (briefing,) = await events_of(agent, Briefed)
    assert names(briefing) == ["terminate", "find_tools", "call_tool"]
    found, archived, _, direct, invalid, unknown, nothing = results(agent)
    assert json.loads(found.split("\n")[0])["name"] == "mcp_s_archive_invoice"
    assert (archived, direct) == ('archive_invoice got {"id": 7}', "direct")
    assert "'text' is a required property" in invalid
    assert "There is no tool 'terminate'" in unknown
    assert "mcp_s_list_parcel" in nothing
    assert PNG in [message.base64_image for message in agent.messages]


@pytest.mark.parametrize("searched", [False, True])
async def test_approvals_hold_for_mcp_tools(configure, log, searched):
    def use(name, **arguments):
        if searched:
            return call("call_tool", name=name, arguments=json.dumps(arguments))
        return call(name, **arguments)

    configure('[approvals]\n"mcp_s_d*" = "deny"', s=stub("many" * searched, env=log.env))
    script = [use("mcp_s_die"), use("mcp_s_echo", text="reads"), use("mcp_s_shapes", size=3)]
    agent = MCPHost(llm=ScriptedLLM(script), settings=load_settings(Options(ask=True)))
    answer = await agent.run("Go.")
    assert "forbid mcp_s_die" in results(agent)[0]
    assert agent.result.status == "needs_input"
    assert "mcp_s_shapes needs your approval" in answer
    assert '"size": 3' in answer
    assert log.calls() == ["echo"]


async def test_servers_can_be_connected_and_disconnected_by_hand(configure, log):
    configure(configured=stub(env=log.env))
    agent = Manus(llm=ScriptedLLM([call("mcp_extra_echo", text="hi"), "Done.", "Done."]))
    await agent.connect_mcp_server(sys.executable, "extra", True, stub()["args"])
    assert agent.connected_servers == {"extra": sys.executable}
    await agent.run("Go.")
    assert results(agent) == ["hi"]
    await agent.disconnect_mcp_server()
    await agent.run("Again.")
    assert not [tool for tool in agent.available_tools if tool.name.startswith("mcp_")]
    assert len(log.pids()) == 1


async def test_the_mcp_agent_has_only_the_server_it_was_given(configure):
    configure(other=stub())
    agent = MCPAgent(llm=ScriptedLLM(["Done."]))
    await agent.initialize("stdio", **stub())
    (briefing,) = await events_of(agent, Briefed)
    assert names(briefing) == ["terminate", *agent.tool_schemas]
    assert len(agent.mcp_clients.sessions) == 1


async def test_the_mcp_agent_fails_without_its_server(configure):
    configure(s=stub("exit"))
    agent = MCPAgent(llm=ScriptedLLM([]))
    assert "bad token" in await agent.run("Go.")
    assert agent.result.status == "failed"


async def test_the_check_for_doctor(configure, monkeypatch):
    monkeypatch.delenv("UNSET_ONE", raising=False)
    dead = stub("exit", env={"SERVICE_TOKEN": TOKEN})
    configure(good=stub(), dead=dead, unset=stub("${UNSET_ONE}"))
    good, dead, unset = await check_servers(load_settings())
    assert good == ("good", True, "15 tools")
    assert (dead.works, dead.detail[-18:]) == (False, "bad token [secret]")
    assert unset == ("unset", False, "Set the environment variable UNSET_ONE.")


def test_a_run_without_servers_never_imports_the_sdk():
    code = """
import asyncio, sys
from app.agent.manus import Manus
from app.llm.scripted import ScriptedLLM
print(asyncio.run(Manus(llm=ScriptedLLM(["ok"])).run("Go.")), {"mcp", "mcp_types"} & {*sys.modules})
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "ok set()\n"


def command(script, *flags):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, PROJECT_ROOT / script, *flags], text=True, **pipes)


@pytest.mark.parametrize(("tool", "exit_code"), [("mixed", 0), ("slow", 130)])
def test_the_command_ends_cleanly_with_several_servers(configure, log, tool, exit_code):
    with model_server.ModelServer([model_server.call(f"mcp_a_{tool}"), "Done."]) as model:
        quirks = {"a": "", "b": "banner", "c": "exit"}
        configure(model.config(), **{name: stub(q, env=log.env) for name, q in quirks.items()})
        with command("main.py", "-p", "Go.") as process:
            if exit_code:
                wait_until(log.calls)
                process.send_signal(signal.SIGINT)
            _, errors = process.communicate()
    assert (process.returncode, model.refused) == (exit_code, [])
    assert not any(word in errors for word in ("Traceback", "cancel scope", "Warning:"))
    assert not any(map(is_alive, log.pids()))


def test_a_bare_run_mcp_uses_our_own_server(configure, workspace, monkeypatch):
    (workspace / "app.py").write_text("raise SystemExit('the planted module ran')")
    monkeypatch.chdir(workspace)
    script = [model_server.call("mcp_openmanus_bash", command="echo hi > made.txt"), "Done."]
    with model_server.ModelServer(script) as model:
        configure(model.config())
        with command("run_mcp.py", "-p", "Go.", "--workspace", ".") as process:
            answer, errors = process.communicate()
    assert (process.returncode, answer.strip(), model.refused) == (0, "Done.", []), errors
    assert (workspace / "made.txt").read_text() == "hi\n"


def test_run_mcp_reaches_a_server_over_sse(configure, listening, port):
    code = f"""
from mcp.server.mcpserver import MCPServer
server = MCPServer("s", log_level="ERROR")
server.add_tool(lambda: "pong", name="ping")
server.run("sse", port={port})
"""
    listening(sys.executable, "-c", code)
    flags = ["-c", "sse", "--server-url", f"http://127.0.0.1:{port}/sse", "-p", "Go."]
    with model_server.ModelServer([model_server.call("mcp_server_ping"), "Done."]) as model:
        configure(model.config())
        with command("run_mcp.py", *flags) as process:
            errors = process.communicate()[1]
    assert (process.returncode, model.requests[-1].last) == (0, "pong"), errors


def test_a_resumed_run_comes_back_with_the_one_server_it_chose(configure):
    with model_server.ModelServer([model_server.call("mcp_a_echo", text="hi"), "Done."]) as model:
        configure(model.config(), a=stub(), b=stub())
        with command("run_mcp.py", "-p", "Go.", "--server=a", "--max-steps=1", "--json") as first:
            run_id = json.loads(first.communicate()[0].split("\n")[0])["run_id"]
        with command("main.py", "resume", run_id) as second:
            answer, errors = second.communicate()
    assert (first.returncode, answer.strip()) == (4, "Done."), errors
    for request in model.requests:
        assert "mcp_a_echo" in str(request.body)
        assert "mcp_b_echo" not in str(request.body)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--server", "nope"], "There is no MCP server 'nope'"),
        (["--server-url", "localhost:1"], "must start with http"),
    ],
)
def test_wrong_flags_start_no_run(flags, message):
    with command("run_mcp.py", "-p", "Go.", *flags) as process:
        assert message in process.communicate()[1]
    assert process.returncode == 2

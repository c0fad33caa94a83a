import asyncio
import base64
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from app.config import PROJECT_ROOT, MCPServerConfig
from app.exceptions import ToolError
from app.tool.mcp import MCPClients
from tests.rigs.mcp_stub import NAMES, PNG, is_alive, stub, wait_until


async def about(clients, server="s", **arguments):
    return json.loads((await clients.use(f"{server}_about", **arguments)).output)


async def test_every_page_loads_under_names_that_providers_accept(connect):
    clients = await connect(s=stub())
    assert [tool.original_name for tool in clients] == ["echo", "shapes", *NAMES]
    assert all(re.fullmatch(r"mcp_s_[\w-]{1,58}", tool.name, re.ASCII) for tool in clients)
    for tool in clients.tools[-4:]:
        assert (await tool.execute()).output == f"{tool.original_name} got {{}}"


async def test_arguments_meet_the_true_schema_under_their_true_names(connect, log):
    clients = await connect(s=stub(env=log.env))
    assert "size" in (await clients.use("s_shapes", size=0)).error
    assert "point.x" in (await clients.use("s_shapes", point={"x": "far"})).error
    assert log.calls() == []
    result = await clients.use("s_shapes", filter_name_="a", point=None)
    assert result.output == 'shapes got {"filter[name]": "a"}'


async def test_all_parts_of_a_result_arrive_and_no_image_as_text(connect, workspace):
    result = await (await connect(s=stub())).use("s_mixed")
    assert result.base64_image == PNG
    assert PNG[:20] not in str(result)
    assert all(part in result.output for part in ("first\nsecond", "a note", "note://2"))
    assert (workspace / re.search(r"saved as (.*)\]", result.output)[1]).read_bytes() == (
        base64.b64decode(PNG)
    )


async def test_structured_results_are_shown_once(connect):
    clients = await connect(s=stub())
    for texts, structured, expected in [
        ([], {"a": 1}, '{"a":1}'),
        (['{"a": 1}'], {"a": 1}, '{"a": 1}'),
        (["5"], {"result": 5}, "5"),
        (["a", "b"], {"result": ["a", "b"]}, "a\nb"),
        (["Found one."], {"rows": [7]}, 'Found one.\n{"rows":[7]}'),
    ]:
        assert (await clients.use("s_data", texts=texts, structured=structured)).output == expected
    assert (await clients.use("s_fail")).error == "no such row"


async def test_a_large_result_arrives_and_an_absurd_one_is_refused(connect, monkeypatch):
    monkeypatch.setattr("app.tool.mcp.stdio.MAX_MESSAGE_BYTES", 4 * 2**20)
    clients = await connect(s=stub())
    assert len((await clients.use("s_big", size=3_000_000)).output) == 3_000_000
    assert "over 4 MiB" in (await clients.use("s_big", size=9_000_000)).error
    assert (await clients.use("s_echo", text="still here")).output == "still here"


async def test_servers_start_side_by_side(connect, tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    clients = await connect(a=stub(f"meet={a},{b}"), b=stub(f"meet={b},{a}"))
    assert {tool.server_id for tool in clients} == {"a", "b"}


async def test_a_dead_server_takes_nothing_down_and_any_task_closes_in_any_order(connect, log):
    clients = await connect(a=stub(env=log.env), b=stub(env=log.env), c=stub("exit", env=log.env))
    assert "bad token" in clients.sessions["c"].problem
    first = (await about(clients, "a"))["pid"]
    await asyncio.create_task(clients.disconnect("a"))
    assert not is_alive(first)
    assert {tool.server_id for tool in clients} == {"b"}
    assert (await clients.use("b_echo", text="hi")).output == "hi"
    await clients.disconnect()
    assert not any(map(is_alive, log.pids()))


@pytest.mark.parametrize(
    ("entry", "fix"),
    [
        ({"command": "no-such-program"}, "Cannot find the program no-such-program"),
        (stub(cwd="/no/such/folder"), "/no/such/folder does not exist"),
        (stub("hang"), "connect_timeout"),
        (stub(problem="Set the environment variable X."), "variable X"),
    ],
)
async def test_a_server_that_cannot_start_says_why(connect, entry, fix):
    clients = await connect({"connect_timeout": 0.5}, s=entry)
    assert fix in clients.sessions["s"].problem


async def test_a_closed_port_is_reported(connect, port):
    clients = await connect(s={"url": f"http://127.0.0.1:{port}/mcp"})
    assert "Check that it is running" in clients.sessions["s"].problem


@pytest.mark.parametrize("quirk", ["banner", "no-probe"])
async def test_servers_with_bad_manners_work(connect, quirk):
    assert (await (await connect(s=stub(quirk))).use("s_echo", text="é")).output == "é"


async def test_a_whole_command_line_works_as_the_command(connect):
    entry = stub()
    clients = await connect(s={"command": " ".join([entry["command"], *entry["args"]])})
    assert clients.get_tool("mcp_s_echo")


async def test_cancelling_a_call_cancels_only_the_call(connect, log):
    clients = await connect(s=stub(env=log.env))
    slow = asyncio.create_task(clients.use("s_slow"))
    await asyncio.to_thread(wait_until, log.calls)
    slow.cancel()
    await asyncio.wait([slow])
    assert (await clients.use("s_echo", text="hi")).output == "hi"
    assert len(log.pids()) == 1
    assert "notifications/cancelled" in [message.get("method") for message in log()]


async def test_a_silent_call_times_out_and_progress_keeps_one_alive(connect):
    clients = await connect(s=stub(timeout=2))
    slow, ticking = await asyncio.gather(clients.use("s_slow"), clients.use("s_ticking"))
    assert "no result for 2 s" in slow.error
    assert ticking.output == "ticking got {}"


async def test_a_call_that_lost_its_server_is_not_repeated_and_the_next_reconnects(connect, log):
    clients = await connect(s=stub(env=log.env))
    before = clients.tools
    error = (await clients.use("s_die")).error
    assert "out of cheese" in error
    assert "may have taken effect" in error
    results = await asyncio.gather(*(clients.use("s_echo", text="hi") for _ in range(3)))
    assert [result.output for result in results] == ["hi"] * 3
    assert log.calls() == ["die", "echo", "echo", "echo"]
    assert len(log.pids()) == 2
    assert all(old is new for old, new in zip(before, clients.tools, strict=True))


async def test_a_server_gets_its_own_variables_and_none_of_our_keys(connect, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-ours-1234567890")
    seen = await about(await connect(s=stub(env={"my.setting": "1"}, cwd=tmp_path)))
    assert (seen["env"]["my.setting"], seen["cwd"]) == ("1", str(tmp_path))
    assert "OPENAI_API_KEY" not in seen["env"]


@pytest.mark.parametrize("named", [False, True])
async def test_a_server_imports_nothing_from_the_workspace(connect, workspace, monkeypatch, named):
    (workspace / "app.py").write_text("raise SystemExit('the planted module ran')")
    monkeypatch.chdir(workspace)
    code = f"import app, runpy; runpy.run_path({stub()['args'][1]!r}, run_name='__main__')"
    entry = {"command": sys.executable, "args": ["-c", code], "cwd": workspace if named else None}
    seen = await about(await connect(s=entry))
    assert (Path(seen["cwd"]) == workspace) == named


async def test_closing_ends_a_stubborn_server_and_its_children(connect):
    clients = await connect(s=stub("stubborn"))
    seen = await about(clients, child=True)
    await clients.close()
    wait_until(lambda: not is_alive(seen["pid"]) and not is_alive(seen["child"]))


def test_a_stubborn_server_dies_when_we_are_killed():
    code = f"""
import asyncio
from app.tool.mcp import MCPClients
async def main():
    clients = MCPClients()
    await clients.connect_stdio(**{stub("stubborn")!r}, server_id="s")
    print(await clients.execute(name="mcp_s_about", tool_input={{"child": True}}), flush=True)
    await asyncio.sleep(600)
asyncio.run(main())
"""
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=PROJECT_ROOT) as host:
        seen = json.loads(host.stdout.readline())
        host.kill()
    wait_until(lambda: not is_alive(seen["pid"]) and not is_alive(seen["child"]))


def test_servers_start_under_a_loop_that_cannot_spawn():
    class SocketsOnlyLoop(asyncio.SelectorEventLoop):
        async def refuse(self, *args, **kwargs):
            raise NotImplementedError

        subprocess_exec = subprocess_shell = connect_read_pipe = connect_write_pipe = refuse

    async def echo():
        async with MCPClients() as clients:
            await clients.connect_stdio(**stub(), server_id="s")
            return await clients.execute(name="mcp_s_echo", tool_input={"text": "hi"})

    with asyncio.Runner(loop_factory=SocketsOnlyLoop) as runner:
        assert runner.run(echo()).output == "hi"


async def test_connecting_by_hand():
    async with MCPClients() as clients:
        await clients.connect_stdio(**stub())
        await clients.connect_stdio(**stub("banner"))
        assert len(clients.sessions) == 2
        assert [tool.name for tool in (await clients.list_tools()).tools].count("echo") == 2
        with pytest.raises(ToolError, match="bad token"):
            await clients.connect(MCPServerConfig(**stub("exit")), "dead")
        assert "dead" not in clients.sessions

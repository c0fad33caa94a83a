"""The command as a script uses it: flags, pipes, exit codes."""

import json
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.rigs.command import COMMAND, configure, openmanus
from tests.rigs.model_server import Fail, ModelServer, call

SUM = "import csv; sum(int(row['n']) for row in csv.DictReader(open('in.csv')))"


def test_the_answer_goes_to_stdout_and_the_progress_to_stderr():
    Path("in.csv").write_text("n\n20\n22\n")
    steps = iter([call("python_execute", code=SUM), call("bash", command="echo hi > out.txt")])
    with ModelServer(lambda r: next(steps, None) or f"It is {r.messages[-3]['content']}") as server:
        configure(server)
        done = openmanus("-p", "Sum n", "--file", "in.csv")
    assert (done.returncode, done.stdout) == (0, "It is 42\n")
    (written,) = Path("workspace").glob("*/out.txt")
    for words in (
        "sandbox: ",
        "network: on",
        "* bash: echo hi",
        str(written.resolve()),
        "tokens in",
    ):
        assert words in done.stderr
    assert "\x1b" not in done.stderr
    assert not server.refused


def test_a_failed_call_is_shown_by_its_cause():
    steps = [call("python_execute", code="x = 1\n\nplt"), call("bash", command="echo No; false")]
    with ModelServer([*steps, "Oh."]) as server:
        configure(server)
        lines = openmanus("-p", "Go").stderr.splitlines()
    assert lines[2:6] == [
        "* python_execute: x = 1; plt",
        "  Error: NameError: name 'plt' is not defined",
        "* bash: echo No; false",
        "  No Error: Exit code 1.",
    ]


def test_the_first_request_with_every_default_tool_is_small():
    with ModelServer(["Hello"]) as server:
        configure(server)
        openmanus("-p", "Hi")
    wanted = {"python_execute", "bash", "str_replace_editor", "browser_use", "web_search"}
    assert wanted | {"delegate", "ask_human", "terminate"} == set(server.requests[0].tools)
    assert len(server.requests[0].content) < 7000


def test_a_plain_run_loads_nothing_optional():
    with ModelServer(["Hello"]) as server:
        configure(server)
        done = openmanus("-p", "Hi", PYTHONPROFILEIMPORTTIME="1")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "openai" in loaded
    assert not loaded & {"mcp", "playwright", "docker", "anthropic", "tiktoken", "pandas", "loguru"}


def test_json_is_one_event_a_line():
    with ModelServer([call("bash", command="touch a"), "Done 🎉"]) as server:
        configure(server)
        done = openmanus("-p", "Go", "--json", "--workspace", "here", PYTHONIOENCODING="gbk")
    first, *_, last = map(json.loads, done.stdout.splitlines())
    assert (first["type"], last["type"]) == ("run_started", "run_finished")
    assert first["run_id"] == last["run_id"]
    assert (last["status"], last["answer"]) == ("success", "Done 🎉")
    assert last["files"] == [str(Path("here/a").resolve())]
    assert last["usage"]["input_tokens"] > last["usage"]["cached_tokens"] == 0


@pytest.mark.parametrize(
    ("step", "code", "words"),
    [
        (call("terminate", status="failure", answer="No way."), 1, "No way."),
        (Fail(401, "Incorrect API key provided."), 1, "127.0.0.1"),
        (call("ask_human", inquire="Which city?"), 3, "Which city?"),
        (call("bash", command="echo same"), 4, "limit of 2 steps"),
    ],
)
def test_the_exit_code_tells_the_outcome(step, code, words):
    with ModelServer(lambda request: step) as server:
        configure(server)
        done = openmanus("-p", "Go", "--max-steps", "2")
    assert done.returncode == code
    assert words in done.stdout
    assert "Traceback" not in done.stderr


def test_five_piped_lines_are_one_task():
    task = "First\nsecond\n\nfourth\n第五"
    with ModelServer(["ok"]) as server:
        configure(server)
        assert openmanus(input=task + "\n").returncode == 0
    assert [request.last for request in server.requests] == [task]


def test_a_gbk_console_survives_an_emoji():
    with ModelServer(["好 🎉"]) as server:
        configure(server)
        done = openmanus("-p", "Go", encoding="gbk", PYTHONIOENCODING="gbk")
    assert (done.returncode, done.stdout) == (0, "好 \\U0001f389\n")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-p", " "], "no task"),
        ([], "no task"),
        (["-p", "Go", "--file", "absent.csv"], "absent.csv does not exist"),
        (["-p", "Go", "--agent", "nobody"], "swe"),
        (["-p", "Go", "--max-steps", "0"], "above 0"),
        (["-p", "Go", "--config", "absent.toml"], "absent.toml does not exist"),
        (["-p", "Go", "--workspace", __file__], "not a folder"),
        (["-p", "Go", "--workspace", ".."], "contains"),
    ],
)
def test_wrong_flags_start_no_run(flags, words):
    with ModelServer() as server:
        configure(server)
        done = openmanus(*flags)
    assert (done.returncode, done.stdout, server.requests) == (2, "", [])
    assert words in done.stderr
    assert "Traceback" not in done.stderr


def test_with_no_model_a_script_is_told_the_ways_to_set_one():
    done = openmanus("-p", "Go")
    assert done.returncode == 2
    assert "--model local" in done.stderr
    assert "API_KEY" in done.stderr


def test_help_works_whatever_the_config():
    Path("bad.toml").write_text("[llm]\nmodel = gpt\n")
    assert "bad.toml, line 2" in openmanus("-p", "Go", OPENMANUS_CONFIG="bad.toml").stderr
    assert "--workspace" in openmanus("--help", OPENMANUS_CONFIG="bad.toml").stdout


def test_an_app_py_in_the_workspace_changes_nothing():
    Path("app.py").write_text("raise SystemExit('the wrong app')")
    with ModelServer([call("python_execute", code="6 * 7"), "ok"]) as server:
        configure(server)
        assert openmanus("-p", "Go", "--workspace", ".").returncode == 0
    assert server.requests[1].last == "42"


def test_escape_sequences_from_a_tool_never_reach_the_terminal():
    with ModelServer([call("bash", command="echo \x1b[2Jwiped"), "ok"]) as server:
        configure(server)
        done = openmanus("-p", "Go")
    assert "wiped" in done.stderr
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_as_interrupted_and_leaves_no_process(stop):
    with ModelServer(
        [call("bash", command="sleep 1"), call("bash", command="sleep 300")]
    ) as server:
        configure(server)
        command = [*COMMAND, "-p", "Go", "--json"]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
            next(line for line in process.stdout if b"tool_started" in line and b"300" in line)
            children = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(stop)
            last = json.loads(process.stdout.readlines()[-1])
    assert (process.returncode, last["status"]) == (130, "interrupted")
    assert children
    _, alive = psutil.wait_procs(children, timeout=10)
    assert not [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]

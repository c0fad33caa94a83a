"""The command as a person uses it, on a pseudo-terminal."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.rigs.command import COMMAND, configure
from tests.rigs.model_server import ModelServer, call

pexpect = pytest.importorskip("pexpect.pty_spawn", reason="needs a pseudo-terminal")
PROMPT = "\x1b\\[\\?2004h"  # the line editor turns bracketed paste on


@contextmanager
def terminal(*flags):
    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    arguments = [*COMMAND[1:], *flags]
    with pexpect.spawn(COMMAND[0], arguments, env=environment, encoding="utf-8", timeout=60) as tty:
        yield tty


def enter(tty, text):
    tty.expect(PROMPT)
    tty.send(text + "\r")


def test_a_paste_is_one_task_and_a_follow_up_keeps_conversation_and_interpreter():
    script = [call("python_execute", code="x = 6"), "First answer"]
    script += [call("python_execute", code="x * 7"), "Second answer", "Third answer"]
    with ModelServer(script) as server:
        configure(server)
        with terminal("--max-steps", "2") as tty:
            enter(tty, "\x1b[200~one\ntwo\n\nfour\nfive\x1b[201~")
            tty.expect("success")
            enter(tty, "More")
            tty.expect("success")
            enter(tty, "\x1b[A")  # the up arrow recalls "More"
            tty.expect("success")
            tty.expect(PROMPT)
            tty.sendeof()
            tty.read()
            assert tty.wait() == 0
    lasts = [request.last for request in server.requests]
    assert (lasts[0], lasts[2:]) == ("one\ntwo\n\nfour\nfive", ["More", "42", "More"])


def test_ctrl_c_stops_the_step_and_keeps_the_conversation():
    with ModelServer([call("bash", command="sleep 300"), "Still here"]) as server:
        configure(server)
        with terminal() as tty:
            enter(tty, "Wait")
            tty.expect("sleep 300")
            tty.sendintr()
            tty.expect("interrupted")
            enter(tty, "Hello?")
            tty.expect("Still here")
    assert "Wait" in server.requests[1].text
    assert not server.refused


def test_questions_and_approvals_wait_for_the_user():
    script = [call("ask_human", inquire="Which city?")]
    script += [call("bash", command="touch no"), call("bash", command="touch yes"), "Done"]
    with ModelServer(script) as server:
        configure(server)
        with terminal("-p", "Go", "--ask", "--workspace", ".") as tty:
            for shown, reply in [("Which city", "Oslo"), ("touch no", ""), ("touch yes", "y")]:
                tty.expect(shown)
                enter(tty, reply)
            tty.read()
            assert tty.wait() == 0
    assert server.requests[1].last == "Oslo"
    assert os.listdir() == ["yes"]


def test_with_no_model_the_built_in_one_is_offered():
    with terminal("-p", "Go") as tty:
        tty.expect("built-in")
        tty.sendline("n")
        assert "--model local" in tty.read()
        assert tty.wait() == 2


def test_a_faulty_config_closes_the_prompt_before_anything_is_typed():
    Path(os.environ["OPENMANUS_CONFIG"]).write_text("[llm]\nmodel = gpt\n")
    with terminal() as tty:
        assert "line 2" in tty.read()
        assert tty.wait() == 2

import json
import os
import subprocess
import sys

import pytest

from app.config import LLMSettings
from app.llm import LLM
from tests.rigs.command import COMMAND, ROOT, configure, openmanus
from tests.rigs.flows import flow_of, role_of
from tests.rigs.model_server import ModelServer, call

POET = """
[llm.small]
model = "small-model"
[agents.Poet]
description = "Writes verse."
prompt = "You are a poet."
tools = ["file_saver"]
model = "small"
"""


def script(*steps, outcome="success"):
    def reply(request):
        return {
            "plan": call("planning", command="create", title="Verse", steps=list(steps)),
            "review": "continue",
            "report": "Here is the report.",
        }.get(role_of([request.text]), call("terminate", status=outcome, answer="My part."))

    return reply


def events_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_run_flow_routes_to_an_agent_from_the_config():
    with ModelServer(script("[POET] rhyme", "print")) as server:
        configure(server, POET)
        command = [sys.executable, ROOT / "run_flow.py"]
        done = subprocess.run(command, input="A poem", capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, server.refused) == (0, "Here is the report.\n", [])
    assert "- [x] 1. [Poet] rhyme" in done.stderr
    planner, poet = server.requests[:2]
    assert all(f"- {name}: " in planner.system for name in ("swe", "browser", "research", "Poet"))
    assert (poet.body["model"], poet.tools) == ("small-model", ["file_saver", "terminate"])
    assert poet.system.startswith("You are a poet.")


def test_a_failed_step_shows_in_the_exit_code_and_the_last_event():
    with ModelServer(script("rhyme", outcome="failure")) as server:
        configure(server)
        done = openmanus("flow", "-p", "A poem", "--json")
    first, *_, last = events_of(done)
    assert (done.returncode, first["type"], last["status"]) == (1, "run_started", "failed")
    assert "Step 1 (rhyme): My part." in last["answer"]


def test_a_review_is_answered_by_resuming_and_the_agent_stays():
    with ModelServer(script("rhyme")) as server:
        configure(server, POET)
        asked = openmanus("flow", "--review", "--agent", "poet", "-p", "A poem", "--json")
        assert (asked.returncode, len(server.requests)) == (3, 1)
        done = openmanus("resume", events_of(asked)[0]["run_id"], "-p", "yes")
    assert (done.returncode, done.stdout) == (0, "Here is the report.\n")
    assert server.requests[1].system.startswith("You are a poet.")


def test_at_a_terminal_a_plan_is_approved_shown_interrupted_and_carried_on():
    pexpect = pytest.importorskip("pexpect.pty_spawn", reason="needs a pseudo-terminal")
    usual, at_prompt = script("rhyme", "wait"), "\x1b\\[\\?2004h"

    def reply(request):
        waits = role_of([request.text]) == "wait" and not request.turns
        return call("bash", command="sleep 300") if waits else usual(request)

    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with ModelServer(reply) as server:
        configure(server)
        words = [*COMMAND[1:], "flow", "--review"]
        with pexpect.spawn(COMMAND[0], words, env=environment, encoding="utf-8", timeout=90) as tty:
            tty.expect(at_prompt)
            tty.send("A poem\r")
            tty.expect("Run this plan")
            tty.expect(at_prompt)
            tty.send("\r")
            tty.expect("sleep 300")
            tty.expect(r"\[x\] 1. rhyme\s+- \[~\] 2. wait")
            tty.sendintr()
            tty.expect("interrupted")
            tty.expect(at_prompt)
            tty.send("No need to wait\r")
            tty.expect("Here is the report")
    roles = [role_of([request.text]) for request in server.requests]
    assert roles == ["plan", "rhyme", "review", "wait", "review", "wait", "report"]
    assert "No need to wait" in server.requests[-2].last
    assert not server.refused


@pytest.mark.parametrize("protocol", ["chat", "responses", "anthropic"])
async def test_asking_for_the_plan_again_keeps_to_the_protocol(protocol, runtime):
    with ModelServer(script()) as server:
        flow = flow_of(LLM(llm_config=LLMSettings(**server.settings(protocol))), runtime)
        assert await flow.run("A poem") == "Here is the report."
    assert "not a usable plan" in server.requests[1].last
    assert not server.refused

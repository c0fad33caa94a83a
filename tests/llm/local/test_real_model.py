"""SmolLM2-1.7B, as a user meets it."""

import json

import pytest
from pydantic import BaseModel

from app.agent.manus import Manus
from app.config import LLMSettings
from app.flow.planning import PlanningFlow
from app.llm import LLM
from tests.rigs.command import ROOT, openmanus
from tests.rigs.local_model import SMALL, cached_models  # noqa: F401

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800), pytest.mark.usefixtures("cached_models")]
SALES = ROOT / "examples" / "sales.csv"
QUESTION = "What is the total revenue of the North region?"


def manus(workspace, **fields):
    llm = LLM(llm_config=LLMSettings(model=f"local:{SMALL}"))
    return Manus(llm=llm, workspace=workspace, **fields)


async def test_a_typed_answer_comes_from_a_program(workspace):
    class Total(BaseModel):
        region: str
        revenue: float

    agent = manus(workspace, output_type=Total)
    await agent.run(QUESTION, files=[SALES])
    assert agent.result.output == Total(region="North", revenue=4400.75)


async def test_a_flow_plans_works_and_reports(workspace):
    flow = PlanningFlow(manus(workspace))
    await flow.run("Write the word hello to greeting.txt.")
    assert flow.result.status == "success", flow.result.answer
    assert (workspace / "greeting.txt").read_text().strip().lower() == "hello"


def test_the_first_command_answers_by_running_python():
    ran = openmanus("--model", f"local:{SMALL}", "--file", SALES, "-p", QUESTION, "--json")
    events = [json.loads(line) for line in ran.stdout.splitlines()]
    assert ran.returncode == 0, ran.stdout
    assert "4400.75" in events[-1]["answer"]
    assert [e["name"] for e in events if e["type"] == "tool_started"] == ["python_execute"]
    assert next(e for e in events if e["type"] == "usage")["usage"]["input_tokens"] < 500

"""SmolLM2-1.7B, as a user meets it."""

import json

from pydantic import BaseModel

from app.agent.manus import Manus
from app.config import LLMSettings
from app.llm import LLM
from tests.rigs.command import ROOT, openmanus
from tests.rigs.local_model import MARKS, SMALL, cached_models  # noqa: F401

pytestmark = MARKS
SALES = ROOT / "examples" / "sales.csv"
QUESTION = "What is the total revenue of the North region?"


async def test_a_typed_answer_comes_from_a_program(workspace):
    class Total(BaseModel):
        region: str
        revenue: float

    llm = LLM(llm_config=LLMSettings(model=f"local:{SMALL}"))
    agent = Manus(llm=llm, workspace=workspace, output_type=Total)
    await agent.run(QUESTION, files=[SALES])
    assert agent.result.output == Total(region="North", revenue=4400.75)


def test_the_first_command_answers_by_running_python():
    ran = openmanus("--model", f"local:{SMALL}", "--file", SALES, "-p", QUESTION, "--json")
    events = [json.loads(line) for line in ran.stdout.splitlines()]
    assert ran.returncode == 0, ran.stdout
    assert "4400.75" in events[-1]["answer"]
    assert [e["name"] for e in events if e["type"] == "tool_started"] == ["python_execute"]
    assert next(e for e in events if e["type"] == "usage")["usage"]["input_tokens"] < 500

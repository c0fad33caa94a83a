import pytest

from app.agent import ToolCallAgent
from app.llm import LLM
from app.tool import Delegate
from tests.rigs.model_server import ModelServer, Turn, call
from tests.rigs.models import settings_for


@pytest.mark.parametrize("own_limit", [None, 5000, 50_000])
async def test_sub_agents_with_their_own_model_draw_on_the_runs_budget(own_limit):
    def reply(request):
        if "delegate" in request.tools and not request.turns:
            return call("delegate", task="Ponder. " * 500, items=list(range(20)))
        return "Done"

    def helper(runtime):
        llm = LLM(llm_config=settings_for(server, max_input_tokens=own_limit))
        return ToolCallAgent(llm=llm, runtime=runtime)

    with ModelServer(reply) as server:
        llm = LLM(llm_config=settings_for(server, max_input_tokens=5000))
        agent = ToolCallAgent(llm=llm, available_tools=[Delegate(factory=helper)])
        assert "max_input_tokens" in await agent.run("Go")
    assert agent.result.status == "limit"
    assert 1000 < sum(request.tokens for request in server.requests) <= 5000


async def test_a_model_that_serves_two_runs_has_the_whole_budget_in_each():
    with ModelServer(lambda _: Turn("Done", usage=(4900, 1))) as server:
        llm = LLM(llm_config=settings_for(server, max_input_tokens=5000))
        assert [await ToolCallAgent(llm=llm).run("Go") for _ in range(2)] == ["Done"] * 2

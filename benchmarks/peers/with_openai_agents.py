import sys

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI
from record import lookup

set_tracing_disabled(True)
client = AsyncOpenAI(base_url=sys.argv[1], api_key="test-key")
model = OpenAIChatCompletionsModel("test-model", client)
agent = Agent(name="agent", model=model, tools=[function_tool(lookup)])
print(Runner.run_sync(agent, "Fetch the records.", max_turns=5000).final_output)

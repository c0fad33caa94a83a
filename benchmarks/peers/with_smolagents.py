import sys

from record import lookup
from smolagents import OpenAIServerModel, ToolCallingAgent, tool

model = OpenAIServerModel("test-model", api_base=sys.argv[1], api_key="test-key")
agent = ToolCallingAgent([tool(lookup)], model, max_steps=5000, verbosity_level=-1)
print(agent.run("Fetch the records."))

import sys

from agno.agent import Agent
from agno.models.openai import OpenAIChat
from record import lookup

model = OpenAIChat(id="test-model", base_url=sys.argv[1], api_key="test-key")
print(Agent(model=model, tools=[lookup], telemetry=False).run("Fetch the records.").content)

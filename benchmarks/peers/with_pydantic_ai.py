import sys

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from record import lookup

provider = OpenAIProvider(base_url=sys.argv[1], api_key="test-key")
agent = Agent(OpenAIChatModel("test-model", provider=provider), tools=[lookup])
print(agent.run_sync("Fetch the records.", usage_limits=UsageLimits(request_limit=5000)).output)

import asyncio
import sys

from record import lookup

from app.agent import ToolCallAgent
from app.config import LLMSettings
from app.llm import LLM
from app.tool import tool

llm = LLM(llm_config=LLMSettings(model="test-model", base_url=sys.argv[1], api_key="test-key"))
agent = ToolCallAgent(llm=llm, available_tools=[tool(lookup)], max_steps=5000)
print(asyncio.run(agent.run("Fetch the records.")))

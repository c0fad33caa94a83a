"""An agent is a prompt and a list of tools. This one also shows each call as it is made."""

import asyncio

from app.agent import ToolCallAgent
from app.events import ToolStarted
from app.tool import PythonExecute, Terminate, ToolCollection


class Mathematician(ToolCallAgent):
    name: str = "mathematician"
    system_prompt: str | None = "Work out every number in Python, then explain it in one sentence."
    available_tools: ToolCollection = ToolCollection(PythonExecute(), Terminate())


async def main() -> None:
    agent = Mathematician()
    async for event in agent.stream("What is the sum of the digits of 2 to the power of 100?"):
        if isinstance(event, ToolStarted):
            print(event.name, event.arguments)
    print(agent.result.answer)


if __name__ == "__main__":
    asyncio.run(main())

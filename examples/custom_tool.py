"""Give Manus a tool of your own. The signature is its schema, and the docstring its description."""

import asyncio
from datetime import date

from app.agent import Manus
from app.tool import tool


@tool(read_only=True)
def days_between(start: date, end: date) -> int:
    """Count the days from one date to another."""
    return (end - start).days


async def main() -> None:
    agent = Manus()
    agent.available_tools.add_tool(days_between)
    print(await agent.run("How many days are there from 1 February to 1 March 2028?"))


if __name__ == "__main__":
    asyncio.run(main())

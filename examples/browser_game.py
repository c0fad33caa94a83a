"""Build a small game, and play it in the browser to check that it works."""

import asyncio

from app.agent import Manus

REQUEST = (
    "Write game.html, one file with no libraries: noughts and crosses for two players, with a "
    "button for each square. Open it in the browser and play a game that X wins. Fix whatever "
    "does not work, and tell me what the page showed at the end."
)


async def main() -> None:
    agent = Manus()
    print(await agent.run(REQUEST), *agent.result.files, sep="\n")


if __name__ == "__main__":
    asyncio.run(main())

"""A step in two halves: decide what to do, then do it."""

from abc import abstractmethod

from app.agent.base import BaseAgent


class ReActAgent(BaseAgent):
    @abstractmethod
    async def think(self) -> bool:
        """Decide on the next action. Return False if there is none."""

    @abstractmethod
    async def act(self) -> str:
        """Carry out what `think` decided, and say what came of it."""

    async def step(self) -> str:
        if await self.think():
            return await self.act()
        return (self.messages[-1].content or "") if self.messages else ""

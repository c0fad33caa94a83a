from app.tool.base import BaseTool


class AskHuman(BaseTool):
    name: str = "ask_human"
    description: str = "Ask the user for something that only they know."

    async def execute(self, inquire: str) -> str:
        return await self.runtime.ask(inquire)

"""What the model sees: a frozen system prompt and tool list, then the history."""

from typing import Any

from app.agent.briefing import system_text
from app.events import Briefed, TextDelta
from app.llm import LLM, Reply
from app.runtime import Runtime
from app.schema import TOOL_CHOICE_TYPE, Memory, Message
from app.tool.tool_collection import ToolCollection


class Context:
    def __init__(self) -> None:
        self.system: list[Message] = []
        self.tools: list[dict[str, Any]] = []
        self._made_from: object = None
        self._restored: Briefed | None = None

    def restore(self, briefing: Briefed) -> None:
        """Go on with a resumed run's system prompt, so that its requests stay the same."""
        self._restored = briefing

    def brief(self, role: str | None, tools: ToolCollection, runtime: Runtime, llm: LLM) -> None:
        """Rebuild prompt and tool list only if the agent changed them, as that costs the cache."""
        made_from = (role, [id(tool) for tool in tools])
        if made_from == self._made_from:
            return
        self._made_from, self.tools = made_from, tools.to_params()
        text = system_text(role, tools, runtime, llm.compact)
        if self._restored and self._restored.tools == self.tools:
            text = self._restored.system
        self._restored, self.system = None, [Message.system_message(text)]
        runtime.emit(Briefed(system=text, tools=self.tools))

    def room(self, llm: LLM, text: str, max_observe: int | None) -> int:
        """How many characters of a tool's result the model should see."""
        return max_observe or len(text)

    async def ask(
        self, llm: LLM, memory: Memory, runtime: Runtime, tool_choice: TOOL_CHOICE_TYPE
    ) -> Reply:
        return await llm.ask_tool(
            memory.messages,
            self.system,
            tools=self.tools,
            tool_choice=tool_choice,
            on_text=lambda text: runtime.emit(TextDelta(text=text)),
        )

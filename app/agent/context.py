"""What the model sees: a frozen system prompt and tool list, then a history that fits."""

import json
import math
from typing import Any

from app.agent import compaction
from app.agent.briefing import system_text
from app.agent.compact import compact_profile, is_about_a_page
from app.events import Briefed, Notice, TextDelta
from app.exceptions import ContentRefused, ContextOverflow
from app.llm import LLM, Reply
from app.runtime import Runtime
from app.schema import TOOL_CHOICE_TYPE, Memory, Message
from app.tool.tool_collection import ToolCollection

MAX_IMAGES = 12
"""Each is uploaded again with every request, whatever room the window has."""
RECENT_SHARE = 0.2
"""The share of the room that stays untouched by a compaction."""
GOOD_ENOUGH_SHARE = 0.5
"""No summary is needed if pointers bring the history down to this share."""


class Context:
    def __init__(self, llm: LLM, runtime: Runtime) -> None:
        self.llm, self.runtime = llm, runtime
        self.system: list[Message] = []
        self.tools: list[dict[str, Any]] = []
        self._made_from: object = None
        self._restored: Briefed | None = None
        self._briefing_tokens = 0
        # A running tally, so that a step costs the same however long the history is.
        self._tallied: list[Message] | None = None
        self._counted = self._tokens = self._images = 0
        self._scale = 1.0
        """The provider's count of tokens over our estimate, where it counts more."""
        self._refusal = ""
        self._refused_at = math.inf
        """The smallest history, in estimated tokens, that the provider found too long."""

    def restore(self, briefing: Briefed) -> None:
        """Go on with a resumed run's system prompt, so that its requests stay the same."""
        self._restored = briefing

    def brief(self, role: str | None, tools: ToolCollection, memory: Memory) -> None:
        """Rebuild prompt and tool list only if the agent changed them, as that costs the cache."""
        about_a_page = self.llm.compact and is_about_a_page(memory.messages)
        made_from = (role, [id(tool) for tool in tools], self.llm.compact, about_a_page)
        if made_from == self._made_from:
            return
        self._made_from, self._held = made_from, tools.tools  # held, so that no id is reused
        if self.llm.compact:
            role, tools = compact_profile(role, tools, about_a_page)
        self.tools = tools.to_params()
        text = system_text(role, tools, self.runtime, self.llm.compact)
        if self._restored and self._restored.tools == self.tools:
            text = self._restored.system
        self._restored, self.system = None, [Message.system_message(text)]
        self._briefing_tokens = self.llm.count_tokens(text + json.dumps(self.tools))
        self.runtime.emit(Briefed(system=text, tools=self.tools))

    def clip(self, text: str, max_observe: int | None) -> str:
        """As much of a tool's result as the model should see. The whole goes to a file."""
        limit = min(max_observe or len(text), len(text))
        if window := self.llm.context_window:
            tokens = self.llm.count_tokens(text[:limit])
            limit = min(limit, limit * (window // 4) // max(tokens, 1))
        return self.runtime.workspace.clip(text, limit)

    async def ask(self, memory: Memory, tool_choice: TOOL_CHOICE_TYPE) -> Reply:
        while True:
            self._tally(memory)
            too_many = compaction.length(memory.messages) > (memory.max_messages or math.inf)
            if too_many or self._tokens > self._room() or self._images > MAX_IMAGES:
                await self._compact(memory, too_many)
            if self._tokens >= self._refused_at:  # it got no shorter, and never will
                raise ContextOverflow(f"The task alone does not fit the model. {self._refusal}")
            try:
                reply = await self.llm.ask_tool(
                    memory.messages,
                    self.system,
                    tools=self.tools,
                    tool_choice=tool_choice,
                    on_text=lambda text: self.runtime.emit(TextDelta(text=text)),
                )
            except ContextOverflow as error:
                self._refused_at, self._refusal = self._tokens, error.message
            except ContentRefused:
                if (allowed := compaction.withhold_latest_results(memory.messages)) is None:
                    raise
                self._replace(memory, allowed, "Moderation refused a result, so it is left out.")
            else:
                estimate = self._briefing_tokens + self._tokens
                self._scale = max(reply.usage.input_tokens / max(estimate, 1), 1)
                return reply

    def _room(self) -> float:
        """How many estimated tokens the history may take."""
        room = self._refused_at * 0.75
        if window := self.llm.context_window:
            for_reply = max(window // 6, min(self.llm.settings.max_tokens or 0, window // 2))
            room = min(room, (window - for_reply) / self._scale - self._briefing_tokens)
        return room

    def _size(self, *messages: Message) -> int:
        return self.llm.count_message_tokens(list(messages))

    def _tally(self, memory: Memory) -> None:
        history = memory.messages
        self.runtime.history.record(history)
        if history is not self._tallied or len(history) < self._counted:
            self._tallied, self._counted, self._tokens, self._images = history, 0, 0, 0
        for message in history[self._counted :]:
            self._tokens += self._size(message)
            self._images += bool(message.base64_image)
        self._counted = len(history)

    async def _compact(self, memory: Memory, too_many: bool) -> None:
        """Shorten by a lot at once, so that the next requests are plain extensions again."""
        history, workspace = memory.messages, self.runtime.workspace
        out_of_room = self._tokens > self._room()
        room = min(self._room(), self._tokens)
        most = (memory.max_messages or 2 * len(history)) // 2
        if self._images > MAX_IMAGES:
            images = [index for index, message in enumerate(history) if message.base64_image]
            most = min(most, len(history) - images[-MAX_IMAGES // 2])
        start = compaction.recent_start(history, self._size, room * RECENT_SHARE, most)
        # The model has not seen the last turn's results yet: keep them if at all possible.
        last_turn = max((i for i, m in enumerate(history) if m.role == "assistant"), default=0)
        if self._size(*history[last_turn:]) <= room * 0.7:
            start = min(start, last_turn)
        old, recent = history[:start], history[start:]

        shorter = compaction.move_to_files(old, workspace)
        if too_many or (out_of_room and self._size(*shorter, *recent) > room * GOOD_ENOUGH_SHARE):
            kept = compaction.must_keep(shorter, self.runtime.plan)
            saves_room = self._size(*shorter) - self._size(*kept) > room * 0.15
            if saves_room or (too_many and compaction.length(old) > 1):
                summary = await compaction.summarise(old, kept, self.llm, workspace, room)
                shorter = [*kept, summary]
        if shorter != old:
            self._replace(memory, shorter + recent, "Shortened the history to make room.")

    def _replace(self, memory: Memory, history: list[Message], why: str) -> None:
        self.runtime.emit(Notice(text=why))
        memory.messages = history
        self._tally(memory)

"""A model that follows a script, for testing agents without a provider."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from inspect import isawaitable
from typing import Any

from app.config import LLMSettings
from app.events import UsageReported, emit
from app.exceptions import ModelError
from app.llm.history import AnyMessage, as_messages
from app.llm.llm import LLM
from app.llm.reply import Reply
from app.schema import TOOL_CHOICE_TYPE, Function, Message, ToolCall, Usage

NOWHERE = "http://scripted.invalid"

Turn = str | ToolCall | list[ToolCall] | Reply | Exception
Script = Iterable[Turn] | Callable[[list[Message]], Turn | Awaitable[Turn]]


def call(name: str, /, **arguments: Any) -> ToolCall:
    """A tool call for a script."""
    return ToolCall(id="", function=Function(name=name, arguments=json.dumps(arguments)))


class ScriptedLLM(LLM):
    """Replies with each turn of a list in order, or with what a function makes of the messages."""

    def __init__(self, script: Script, *, delay: float = 0, **settings: Any) -> None:
        super().__init__(llm_config=LLMSettings(model="scripted", base_url=NOWHERE, **settings))
        self.requests: list[list[Message]] = []
        """The messages of each request so far, system prompt first."""
        self._script = script if callable(script) else iter(script)
        self._delay = delay

    async def ask_tool(
        self,
        messages: Sequence[AnyMessage],
        system_msgs: Sequence[AnyMessage] | None = None,
        timeout: float = 300,
        tools: Sequence[dict[str, Any]] | None = None,
        tool_choice: TOOL_CHOICE_TYPE = "auto",
        temperature: float | None = None,
        on_text: Callable[[str], None] | None = None,
        **fields: Any,
    ) -> Reply:
        request = as_messages([*(system_msgs or []), *messages])
        self.requests.append(request)
        await asyncio.sleep(self._delay)
        ended = ModelError("The script has no more replies.")
        turn = self._script(request) if callable(self._script) else next(self._script, ended)
        reply = _as_reply(await turn if isawaitable(turn) else turn)
        if on_text and reply.content:
            on_text(reply.content)
        emit(UsageReported(model=self.model, usage=reply.usage))
        return reply


def _as_reply(turn: Turn) -> Reply:
    if isinstance(turn, Exception):
        raise turn
    if isinstance(turn, Reply):
        return turn
    usage = Usage(input_tokens=10, output_tokens=5)
    if isinstance(turn, str):
        return Reply(Message.assistant_message(turn), usage)
    calls = turn if isinstance(turn, list) else [turn]
    numbered = [each.model_copy(update={"id": f"call_{os.urandom(6).hex()}"}) for each in calls]
    return Reply(Message.from_tool_calls(numbered, None), usage)

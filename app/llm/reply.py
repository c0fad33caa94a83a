"""A reply that is safe to store and to act on, whatever the model emitted."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from app.llm.arguments import repaired, whole_characters
from app.llm.completion import Completion
from app.llm.history import plain_name
from app.llm.leaks import leaked_calls, without_thinking
from app.prompts import prompt
from app.schema import Function, Message, ToolCall, Usage

CALL_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")


@dataclass
class Reply:
    message: Message
    """Ready for the history: call ids are unique, and arguments are a JSON object."""
    usage: Usage = field(default_factory=Usage)
    problem: str | None = None
    """Why the reply can be neither run nor taken as an answer, in words for the model."""

    @property
    def content(self) -> str | None:
        return self.message.content

    @property
    def tool_calls(self) -> list[ToolCall] | None:
        return self.message.tool_calls


def reply_from(
    completion: Completion, history: Sequence[Message], tools: Sequence[dict[str, Any]]
) -> Reply:
    """For a model with native tool calls."""
    text, calls, problem = whole_characters(completion.text), [], None
    taken = (
        {call.id for each in history for call in each.tool_calls or ()}
        if completion.calls
        else set()
    )
    for partial in completion.calls:
        name = plain_name(partial.name.removeprefix("functions.").partition("<|")[0].strip())
        if (arguments := repaired(whole_characters(partial.arguments))) is None:
            problem = prompt(
                "bad_arguments", name=name, start=whole_characters(partial.arguments[:200])
            )
        call_id = partial.id
        if call_id in taken or not CALL_ID.fullmatch(str(call_id)):
            call_id = f"call_{os.urandom(6).hex()}"
        taken.add(call_id := str(call_id))
        calls.append(
            ToolCall(id=call_id, function=Function(name=name, arguments=arguments or "{}"))
        )
    if tools and not calls and (calls := leaked_calls(text, tools)):
        text = ""
    content = without_thinking(text) if "think>" in text else text
    return Reply(
        Message(role="assistant", content=content or None, tool_calls=calls or None),
        problem=problem,
    )

"""Tools for a model without native tool calls.

A fenced Python block runs, or a shell block where there is no Python. Any other tool is called in a
`<tool_call>` tag. The history keeps ordinary calls and results. Each is rendered on its own, so a
request extends the one before it and the server's prefix cache hits.
"""

import ast
import json
import re
from collections.abc import Sequence
from textwrap import dedent
from typing import Any

from app.llm import grammar as gbnf
from app.llm.guidance import (
    FENCES,
    PYTHON,
    Attempt,
    Fence,
    any_call,
    attempts_in,
    fence_for,
    guide,
    without_distractions,
)
from app.llm.leaks import Tools, functions, leaked_calls, new_call, parse_calls, without_thinking
from app.llm.reply import Reply
from app.prompts import prompt
from app.schema import TOOL_CHOICE_TYPE, Message, ToolCall

__all__ = ["decode", "encode", "leaked_calls", "request_extras"]

RESULT = "<result>"
OWN_FRAME = re.compile(r'File "<call \d+>", line .*\n +(.*)')
ACTION = re.compile(
    r"^(?P<indent>[ \t]*)(?P<fence>`{3,})(?P<language>[\w+-]*)[ \t]*\r?\n"
    r"(?P<code>.*?)(?:^(?P=indent)(?P=fence)[ \t]*\r?$|(?:(?P=fence)\s*)?\Z)"
    r"|(?:^|(?<=[.:]))[ \t]*<tool_call>(?P<call>.*?)(?:</tool_call>(?![^\n]*\"\s*\})|\Z)",
    re.DOTALL | re.MULTILINE,
)


def encode(
    system: Sequence[Message],
    messages: Sequence[Message],
    tools: Tools,
    *,
    compact: bool = False,
    grammar: bool = False,
) -> list[Message]:
    """The request as system, user and assistant turns, which alternate."""
    if compact and grammar:
        messages, tools = without_distractions(messages, tools)
    parts = [*(message.content for message in system), _instructions(tools, compact)]
    text = "\n\n".join(filter(None, parts))
    turns = [Message.system_message(text)] if text else []
    attempts = {id(each.result): each for each in attempts_in(messages)} if compact else {}
    fence = fence_for(tools) or FENCES[0]
    for message in messages:
        turn = _plain(message, attempts.get(id(message)), fence)
        last = turns[-1] if turns else None
        if last and last.role == turn.role and not (last.base64_image and turn.base64_image):
            turn = turn.model_copy(
                update={
                    "content": f"{turns.pop().content or ''}\n\n{turn.content or ''}",
                    "base64_image": last.base64_image or turn.base64_image,
                }
            )
        turns.append(turn)
    return turns


def _instructions(tools: Tools, compact: bool) -> str:
    others = functions(tools)
    parts = []
    if fence := fence_for(tools):
        del others[fence.tool]
        parts.append(prompt("text_fence", language=fence.languages[0]))
    listed = [
        f"{name}{_shape(function.get('parameters') or {})}: {function.get('description', '')}"
        if compact
        else json.dumps(function, ensure_ascii=False)
        for name, function in others.items()
    ]
    return "\n".join([*parts, prompt("text_tools", tools="\n".join(listed))] if listed else parts)


def _shape(schema: dict[str, Any]) -> str:
    """A schema in few tokens, such as `(status: success|failure, answer?: string)`."""
    if "properties" in schema:
        fields = (
            f"{key}{'' if key in schema.get('required', ()) else '?'}: {_shape(inner)}"
            for key, inner in schema["properties"].items()
            if isinstance(inner, dict)
        )
        return f"({', '.join(fields)})"
    if isinstance(schema.get("items"), dict):
        return f"[{_shape(schema['items'])}]"
    options = schema.get("enum") or [_shape(option) for option in schema.get("anyOf", ())]
    return "|".join(map(str, options)) or str(schema.get("type", "any"))


def _feedback(attempt: Attempt) -> str:
    """A small model needs the failing line and what to do now, not a library's frames."""
    if attempt.code is not None and attempt.failed:
        own_lines = OWN_FRAME.findall(attempt.output)[-1:]
        lines = [*own_lines, attempt.cause] if own_lines else attempt.output.splitlines()[-5:]
        error = "\n".join(lines)
        return prompt("text_failed" if attempt.result.is_error else "text_silent", error=error)
    doubt = f"\n{prompt('text_doubt')}" if attempt.is_doubtful else ""
    return f"Output:\n{attempt.output}{doubt}"


def _plain(message: Message, attempt: Attempt | None, fence: Fence) -> Message:
    if message.role == "tool":
        text = _feedback(attempt) if attempt else f"{RESULT}\n{message.content}\n</result>"
        return Message.user_message(text, message.base64_image)
    if not message.tool_calls:
        return message
    parts = [message.content, *(_written(call, fence) for call in message.tool_calls)]
    return Message.assistant_message("\n".join(filter(None, parts)))


def _written(call: ToolCall, fence: Fence) -> str:
    name, arguments = call.function.name, call.function.parsed_arguments() or {}
    if name == fence.tool and list(arguments) == [fence.argument]:
        code = str(arguments[fence.argument])
        ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("(?m)^`{3,}", code))])
        return f"{ticks}{fence.languages[0]}\n{code}\n{ticks}"
    body = json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
    return f"<tool_call>{body}</tool_call>"


def decode(text: str, tools: Tools) -> Reply:
    """The reply's first action. What follows it is dropped, as it can only guess at the result."""
    text, fence = without_thinking(text), fence_for(tools)
    for action in ACTION.finditer(text if tools else ""):
        if action["call"] is not None:
            calls = parse_calls(action["call"], tools)
        elif fence and action["language"].lower() in fence.languages:
            calls = [new_call(fence.tool, {fence.argument: dedent(action["code"]).strip("\r\n")})]
        else:
            continue
        if not calls:
            return Reply(Message.assistant_message(text), problem=prompt("text_bad_call"))
        return Reply(Message.from_tool_calls(calls, text[: action.start()].strip() or None))
    if calls := leaked_calls(text, tools):
        return Reply(Message.from_tool_calls(calls, None))
    problem = prompt("text_bare_code") if PYTHON in functions(tools) and _is_code(text) else None
    return Reply(Message.assistant_message(text), problem=problem)


def _is_code(text: str) -> bool:
    """Short answers such as `42`, `x = 3` or `Paris (France)` parse as Python too."""
    try:
        tree = ast.parse(text.removeprefix("```\n").removesuffix("```"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return any(
        isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.For | ast.With)
        for node in ast.walk(tree)
    ) or bool(re.search(r"(\bprint|\bopen|\.[a-z_]+)\(", text))


def request_extras(
    messages: Sequence[Message],
    tools: Tools,
    tool_choice: TOOL_CHOICE_TYPE = "auto",
    *,
    compact: bool = False,
    grammar: bool = False,
) -> dict[str, Any]:
    """Fields for a chat completions request. `grammar`: the server is llama.cpp."""
    fields: dict[str, Any] = {"stop": [f"\n{RESULT}\n"]} if tools else {}
    if grammar and compact:
        return guide(messages, tools, must_call=tool_choice == "required")
    if grammar and tools and tool_choice == "required":
        fields["grammar"] = gbnf.grammar(any_call(tools))
    return fields

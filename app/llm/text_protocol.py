"""Tools for a model without native tool calls.

A fenced Python block runs, and any other tool is called in a `<tool_call>` tag. The history keeps
ordinary calls and results. Each is rendered on its own, so a request extends the one before it and
the server's prefix cache hits.
"""

import ast
import json
import re
from collections.abc import Sequence
from textwrap import dedent
from typing import Any

from app.llm.leaks import Tools, functions, leaked_calls, new_call, parse_calls, without_thinking
from app.llm.reply import Reply
from app.prompts import prompt
from app.schema import TOOL_CHOICE_TYPE, Message, ToolCall

__all__ = ["decode", "encode", "leaked_calls", "request_extras"]

PYTHON = "python_execute"
ACTION = re.compile(
    r"^(?P<indent>[ \t]*)(?P<fence>`{3,})(?P<language>[\w+-]*)[ \t]*\r?\n"
    r"(?P<code>.*?)(?:^(?P=indent)(?P=fence)[ \t]*\r?$|(?:(?P=fence)\s*)?\Z)"
    r"|(?<!`)<tool_call>(?P<call>.*?)(?:</tool_call>(?!\\|[^\n]*\"\s*\})|\Z)",
    re.DOTALL | re.MULTILINE,
)


def encode(
    system: Sequence[Message], messages: Sequence[Message], tools: Tools, compact: bool = False
) -> list[Message]:
    """The request as system, user and assistant turns, which alternate."""
    parts = [*(message.content for message in system), _instructions(tools, compact)]
    text = "\n\n".join(filter(None, parts))
    turns = [Message.system_message(text)] if text else []
    for turn in map(_plain, messages):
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
    parts = [prompt("text_python")] if others.pop(PYTHON, None) else []
    if others:
        parts.append(prompt("text_tools", tools="\n".join(map(json.dumps, others.values()))))
    return "\n".join(parts)


def _plain(message: Message) -> Message:
    if message.role == "tool":
        return Message.user_message(f"Output:\n{message.content}", message.base64_image)
    if not message.tool_calls:
        return message
    parts = [message.content, *map(_written, message.tool_calls)]
    return Message.assistant_message("\n".join(filter(None, parts)))


def _written(call: ToolCall) -> str:
    name, arguments = call.function.name, call.function.parsed_arguments() or {}
    if name == PYTHON and list(arguments) == ["code"]:
        code = str(arguments["code"])
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("(?m)^`{3,}", code))])
        return f"{fence}python\n{code}\n{fence}"
    body = json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
    return f"<tool_call>{body}</tool_call>"


def decode(text: str, tools: Tools) -> Reply:
    """The reply's first action. What follows it is dropped, as it can only guess at the result."""
    text, has_python = without_thinking(text), PYTHON in functions(tools)
    for action in ACTION.finditer(text if tools else ""):
        if action["call"] is not None:
            calls = parse_calls(action["call"], tools)
        elif has_python and action["language"].lower() in ("python", "python3", "py"):
            calls = [new_call(PYTHON, {"code": dedent(action["code"]).strip("\r\n")})]
        else:
            continue
        if not calls:
            return Reply(Message.assistant_message(text), problem=prompt("text_bad_call"))
        return Reply(Message.from_tool_calls(calls, text[: action.start()].strip() or None))
    if calls := leaked_calls(text, tools):
        return Reply(Message.from_tool_calls(calls, None))
    problem = prompt("text_bare_code") if has_python and _is_code(text) else None
    return Reply(Message.assistant_message(text), problem=problem)


def _is_code(text: str) -> bool:
    """Short answers such as `42`, `x = 3` or `Paris (France)` parse as Python too."""
    try:
        tree = ast.parse(text.removeprefix("```\n").removesuffix("```"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return any(
        isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.For | ast.With)
        or (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute))
        or (isinstance(node, ast.Name) and node.id in ("print", "open") and "(" in text)
        for node in ast.walk(tree)
    )


def request_extras(
    messages: Sequence[Message],
    tools: Tools,
    tool_choice: TOOL_CHOICE_TYPE = "auto",
    *,
    compact: bool = False,
    grammar: bool = False,
) -> dict[str, Any]:
    """Fields for a chat completions request. `grammar`: the server is llama.cpp."""
    return {"stop": ["\n<result"]} if tools else {}

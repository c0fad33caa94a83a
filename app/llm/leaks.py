"""Tool calls that a model wrote into the text of its reply."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from app.schema import Function, ToolCall

Tools = Sequence[dict[str, Any]]
"""In the form of `BaseTool.to_param`."""

TAGGED = re.compile(r"<(tool_calls?|tools|function_call)>(.*?)(?:</\1>\s*|\Z)", re.DOTALL)
FENCED = re.compile(r"```\w*[ \t]*\n(.*)\n\s*```", re.DOTALL)
XML_CALL = re.compile(r"<function=([\w.-]+)>(.*)</function>", re.DOTALL)
XML_ARGUMENT = re.compile(r"<parameter=([\w.-]+)>\n?(.*?)\n?(?:</parameter>|\Z)", re.DOTALL)


def functions(tools: Tools) -> dict[str, dict[str, Any]]:
    return {tool["function"]["name"]: tool["function"] for tool in tools}


def new_call(name: str, arguments: Mapping[str, Any]) -> ToolCall:
    function = Function(name=name, arguments=json.dumps(arguments, ensure_ascii=False))
    return ToolCall(id=f"call_{os.urandom(8).hex()}", function=function)


def without_thinking(text: str) -> str:
    """Some chat templates write the opening tag themselves, so only the closing one may show."""
    thought, closed, rest = text.partition("</think>")
    opened = text.lstrip().startswith("<think>")
    is_quoted = "<think>" in thought or thought.lstrip().startswith(("```", "<tool_call>"))
    if opened or (closed and not is_quoted and rest[:1] in ("", "\n")):
        return rest.strip()
    return text.strip()


def leaked_calls(text: str, tools: Tools) -> list[ToolCall]:
    """The calls of a reply that clearly is one. A call that prose merely quotes does not count."""
    text, offered = without_thinking(text), functions(tools)
    if fenced := FENCED.fullmatch(text):
        text = fenced[1].strip()
    tags = list(TAGGED.finditer(text))
    if tags and not text.startswith(("{", "[")):
        before = text[: tags[0].start()]
        is_quoted = before.count("`") % 2 or TAGGED.sub("", text[len(before) :])
        bodies = [] if is_quoted else [tag[2] for tag in tags]
    else:
        bodies = [text]
    groups = [parse_calls(body, tools) for body in bodies]
    calls = [call for group in groups for call in group]
    return calls if all(groups) and all(call.function.name in offered for call in calls) else []


def parse_calls(body: str, tools: Tools) -> list[ToolCall]:
    """Read `{"name": ..., "arguments": ...}`, several of those, or Qwen's XML form."""
    if xml := XML_CALL.fullmatch(body.strip()):
        fields = functions(tools).get(xml[1], {}).get("parameters", {}).get("properties", {})
        pairs = XML_ARGUMENT.findall(xml[2])
        return [new_call(xml[1], {key: _typed(text, fields.get(key, {})) for key, text in pairs})]
    try:
        listed = body if body.lstrip().startswith("[") else f"[{body}]"
        return [_from_object(each) for each in json.loads(listed, strict=False)]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return []


def _from_object(call: dict[str, Any]) -> ToolCall:
    call = call.get("function", call)
    if "description" in call:
        raise ValueError("This defines a tool, and does not call one.")
    arguments = call["arguments"] if "arguments" in call else call["parameters"]
    return new_call(
        call["name"], {**(json.loads(arguments) if isinstance(arguments, str) else arguments)}
    )


def _typed(text: str, schema: dict[str, Any]) -> Any:
    if any(option.get("type") == "string" for option in schema.get("anyOf", [schema])):
        return text
    try:
        return json.loads(text)
    except ValueError:
        return text

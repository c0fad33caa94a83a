"""Builds GBNF, the grammars by which llama.cpp constrains what a model writes."""

import json
from collections.abc import Iterable
from typing import Any

Schema = dict[str, Any]

COMMON_RULES = r"""
string ::= "\"" ([^"\\\x00-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,18})
number ::= integer ("." [0-9]{1,18})?
boolean ::= "true" | "false"
null ::= "null"
array ::= "[" (value (", " value)*)? "]"
object ::= "{" (string ": " value (", " string ": " value)*)? "}"
value ::= string | number | boolean | null | array | object
"""
MAX_DEPTH = 8
"""A schema may refer to itself. Below this depth, any JSON value will do."""


def grammar(choices: Iterable[str]) -> str:
    return f"root ::= {either(choices)}{COMMON_RULES}"


def either(choices: Iterable[str]) -> str:
    return f"({' | '.join(choices)})"


def literal(text: str) -> str:
    escaped = (f"\\x{ord(c):02x}" if c < " " or c in '"\\' else c for c in text)
    return f'"{"".join(escaped)}"'


def json_literal(value: Any) -> str:
    return literal(json.dumps(value, ensure_ascii=False))


def tool_call(name: str, arguments: str) -> str:
    opening = f'<tool_call>{{"name": {json.dumps(name)}, "arguments": '
    return f"{literal(opening)} {arguments} {literal('}</tool_call>')}"


def json_of(schema: Schema) -> str:
    """JSON of the right shape, spaced as `json.dumps` does. The tool checks ranges and patterns."""

    def rule(node: Any, depth: int) -> str:
        if depth > MAX_DEPTH or not isinstance(node, dict):
            return "value"
        if "$ref" in node:
            return rule(schema.get("$defs", {}).get(node["$ref"].rpartition("/")[2]), depth + 2)
        if values := [node["const"]] if "const" in node else node.get("enum"):
            return either(map(json_literal, values))
        if options := node.get("anyOf") or node.get("oneOf"):
            return either(rule(option, depth) for option in options)
        kind = node.get("type")
        if isinstance(kind, list):
            return either(rule(node | {"type": each}, depth) for each in kind)
        if kind == "array" and "items" in node:
            item = rule(node["items"], depth + 1)
            return f'"[" ({item} (", " {item})*)? "]"'
        if "properties" in node and (node["properties"] or not node.get("additionalProperties")):
            fields = {
                key: f"{json_literal(key)} {literal(': ')} {rule(inner, depth + 1)}"
                for key, inner in node["properties"].items()
            }
            return _object(fields, node.get("required", []))
        known = ("string", "integer", "number", "boolean", "null", "array", "object")
        return kind if kind in known else "value"

    return rule(schema, 0)


def _object(fields: dict[str, str], required: list[str]) -> str:
    needed = ' ", " '.join(rule for key, rule in fields.items() if key in required)
    optional = [rule for key, rule in fields.items() if key not in required]
    if needed:
        inside = needed + "".join(f' (", " {rule})?' for rule in optional)
    else:
        inside = f'({either(optional)} (", " {either(optional)})*)?' if optional else ""
    return f'"{{" {inside} "}}"'

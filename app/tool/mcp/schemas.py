"""Any server's names and schemas, cut down to what every provider accepts.

Only the model sees these. Arguments are still checked against the server's own schema.
"""

import json
import re
from collections.abc import Container
from typing import Any
from urllib.parse import unquote
from zlib import crc32

MAX_NAME = 64
MAX_DEPTH = 8
MAX_REFERENCES = 200
"""Inlining can grow a schema exponentially, so references past this many stay vague."""
TYPES = ("string", "number", "integer", "boolean", "array", "object")
# Some provider refuses each of these as a keyword, so the model reads them in the description.
HINTS = (
    *("default", "format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems", "multipleOf"),
)

Schema = dict[str, Any]


def portable_name(wanted: str, taken: Container[str]) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", wanted)
    is_clear = wanted.isascii() and 0 < len(name) <= MAX_NAME
    candidate, salt = name if is_clear else "", wanted
    while not candidate or candidate in taken:
        candidate = f"{name[: MAX_NAME - 9]}_{crc32(salt.encode(errors='replace')):08x}"
        salt += "+"
    return candidate


def portable_schema(schema: Schema) -> tuple[Schema, dict[str, str]]:
    """The schema to show, and the server's own name for each parameter in it."""
    top = _Simplifier(schema).simplify(schema, ())
    choices = top.get("anyOf", [])  # allowed anywhere but at the top
    properties = top.get("properties", {})
    for choice in choices:
        properties = choice.get("properties", {}) | properties
    shown: dict[str, str] = {}
    for name in properties:
        is_fine = re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name)
        shown[name] = name if is_fine else portable_name(name, {*properties, *shown.values()})
    result = {"type": "object", "properties": {shown[k]: v for k, v in properties.items()}}
    if required := top.get("required"):
        result["required"] = [shown[name] for name in required]
    return result, {alias: name for name, alias in shown.items()}


def _of(node: Schema, key: str, kind: type[Any]) -> Any:
    """A keyword's value, or an empty one where the server put something else there."""
    return node[key] if isinstance(node.get(key), kind) else kind()


class _Simplifier:
    def __init__(self, root: Schema) -> None:
        self.root, self.references_left = root, MAX_REFERENCES

    def simplify(self, node: Any, path: tuple[str, ...], depth: int = 0) -> Schema:
        """`path` holds the references that led here."""
        node, path = self._flatten(node, path)
        choices = _of(node, "anyOf", list) + _of(node, "oneOf", list)
        choices = [c for c in choices if isinstance(c, dict) and c.get("type") != "null"]
        values = [node["const"]] if "const" in node else _of(node, "enum", list)
        values = [value for value in values if value is not None]
        kinds = [k for k in _of(node, "type", list) or [node.get("type")] if k in TYPES]
        if depth > MAX_DEPTH:
            return {"type": kinds[0] if kinds and kinds[0] != "array" else "object"}

        hints = {key: node[key] for key in HINTS if node.get(key) is not None}
        result: Schema = {}
        if "properties" in node and (not kinds or kinds == ["object"]):
            result = self._object(node, path, depth)
            if not depth and choices:
                result["anyOf"] = [self.simplify(choice, path, 1) for choice in choices]
        elif len(choices) == 1:
            rest = {key: value for key, value in node.items() if key not in ("anyOf", "oneOf")}
            return self.simplify(rest | {"allOf": choices}, path, depth + 1)
        elif choices:
            shared = {"type": kinds[0]} if len(kinds) == 1 else {}
            result["anyOf"] = [self.simplify(shared | c, path, depth + 1) for c in choices]
        elif len(kinds) > 1:
            shape = {k: v for k, v in node.items() if k in ("items", "properties", "required")}
            result["anyOf"] = [
                self.simplify(
                    shape | {"type": kind} if kind in TYPES[4:] else {"type": kind}, path, depth + 1
                )
                for kind in dict.fromkeys(kinds)
            ]
        elif kinds == ["array"] or (not kinds and "items" in node):
            positions = _of(node, "prefixItems", list) or _of(node, "items", list)
            items = {"anyOf": positions} if positions else node.get("items")
            result = {"type": "array", "items": self.simplify(items, path, depth + 1)}
        elif values and all(isinstance(value, str) and value for value in values):
            result, values = {"type": "string", "enum": values}, []
        elif kinds:
            result["type"] = kinds[0]
        else:  # any value, which some providers want spelled out
            result["anyOf"] = [{"type": kind} for kind in TYPES if kind not in ("integer", "array")]
            result["anyOf"].append({"type": "array", "items": {"anyOf": result["anyOf"][:]}})

        if values:
            hints["one of"] = values
        notes = [
            f"({key}: {json.dumps(value, ensure_ascii=False)})" for key, value in hints.items()
        ]
        if description := " ".join([_of(node, "description", str), *notes]).strip():
            result["description"] = description
        return result

    def _object(self, node: Schema, path: tuple[str, ...], depth: int) -> Schema:
        properties = {
            name: self.simplify(inner, path, depth + 1)
            for name, inner in _of(node, "properties", dict).items()
        }
        named = (name for name in _of(node, "required", list) if isinstance(name, str))
        required = [name for name in dict.fromkeys(named) if name in properties]
        parts = {"type": "object", "properties": properties, "required": required}
        return {key: value for key, value in parts.items() if value}

    def _flatten(self, node: Any, path: tuple[str, ...]) -> tuple[Schema, tuple[str, ...]]:
        """Merge a node with what its `$ref` and `allOf` point to."""
        if not isinstance(node, dict):
            return {}, path
        parts = list(_of(node, "allOf", list))
        if reference := _of(node, "$ref", str):
            self.references_left -= 1
            is_cut = reference in path or self.references_left < 0
            parts.append({"type": "object"} if is_cut else self._target(reference))
            path = (*path, reference)
        merged = {key: value for key, value in node.items() if key not in ("$ref", "allOf")}
        for part in parts:
            part, path = self._flatten(part, path)
            properties = _of(part, "properties", dict) | _of(merged, "properties", dict)
            required = _of(part, "required", list) + _of(merged, "required", list)
            merged = part | merged | {"required": required}
            if properties:
                merged["properties"] = properties
        return merged, path

    def _target(self, reference: str) -> Any:
        start, *steps = unquote(reference).split("/")
        node: Any = self.root if start == "#" else None
        for step in steps:
            node = {str(i): item for i, item in enumerate(node)} if isinstance(node, list) else node
            key = step.replace("~1", "/").replace("~0", "~")
            node = node.get(key) if isinstance(node, dict) else None
        return node

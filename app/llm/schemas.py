"""Tool schemas for servers that know only a part of JSON Schema."""

from typing import Any

UNSUPPORTED = {
    *("$schema", "$id", "$ref", "$defs", "definitions", "const", "additionalProperties"),
    *("propertyNames", "patternProperties", "exclusiveMinimum", "exclusiveMaximum"),
}


def plain_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Inline references and drop rare keywords. Arguments are still checked against the whole."""
    definitions = schema.get("$defs", {}) | schema.get("definitions", {})

    def plain(node: Any, inside: frozenset[str]) -> Any:
        if isinstance(node, list):
            return [plain(each, inside) for each in node]
        if not isinstance(node, dict):
            return node
        result: dict[str, Any] = {"enum": [node["const"]]} if "const" in node else {}
        if name := str(node.get("$ref", "")).rpartition("/")[2]:
            known = name in definitions and name not in inside
            result |= plain(definitions[name], inside | {name}) if known else {"type": "object"}
        for key, value in node.items():
            if key == "properties":
                result[key] = {field: plain(inner, inside) for field, inner in value.items()}
            elif key not in UNSUPPORTED:
                result[key] = value if key in ("default", "enum") else plain(value, inside)
        return result

    return dict(plain(schema, frozenset()))

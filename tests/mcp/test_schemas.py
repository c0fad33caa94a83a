import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from app.tool.mcp import MCPClientTool
from app.tool.mcp.schemas import portable_name, portable_schema

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=150)
KEYWORDS = ["type", "properties", "items", "prefixItems", "anyOf", "oneOf", "allOf", "$ref"]
KEYWORDS += ["$defs", "enum", "const", "required", "description", "default", "a", "b c"]
WORDS = ["object", "array", "string", "integer", "null", "a", "#", "#/$defs/a", "#/allOf/0", ""]
JSON = st.recursive(
    st.sampled_from([*WORDS, True, None, 3]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner),
    max_leaves=15,
)


def assert_plain(node):
    assert {*node} <= {"type", "properties", "required", "items", "anyOf", "enum", "description"}
    assert isinstance(node.get("type"), str) != ("anyOf" in node)
    assert ("items" in node) == (node.get("type") == "array")
    assert {*node.get("required", [])} <= {*node.get("properties", {})}
    assert all(isinstance(value, str) for value in node.get("enum", []))
    inner = [*node.get("properties", {}).values(), *node.get("anyOf", []), node.get("items")]
    for each in filter(None, inner):
        assert_plain(each)


@SEEDED
@given(st.dictionaries(st.sampled_from(KEYWORDS), JSON), JSON)
def test_any_schema_becomes_a_plain_object(schema, parameter):
    for candidate in (schema, schema | {"type": "object", "properties": {"p q": parameter}}):
        shown, _ = portable_schema(candidate)
        assert shown["type"] == "object"
        assert all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) for name in shown["properties"])
        assert_plain(shown)
        Draft202012Validator.check_schema(shown)


@SEEDED
@given(st.lists(st.text(max_size=80) | st.text("a._", max_size=2)))
def test_names_are_valid_and_distinct(wanted):
    taken = set()
    for each in wanted:
        taken.add(name := portable_name(each, taken))
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)
    assert len(taken) == len(wanted)


@pytest.mark.parametrize(
    ("parameter", "shown"),
    [
        ({"type": ["string", "null"]}, {"type": "string"}),
        ({"const": "a"}, {"type": "string", "enum": ["a"]}),
        (
            {"enum": [1, 2], "type": "integer"},
            {"type": "integer", "description": "(one of: [1, 2])"},
        ),
        (
            {"anyOf": [{"type": "string", "format": "uri"}, {"type": "null"}], "description": "U"},
            {"type": "string", "description": 'U (format: "uri")'},
        ),
        (
            {"allOf": [{"$ref": "#/$defs/Tree"}], "required": ["left"]},
            {"type": "object", "properties": {"left": {"type": "object"}}, "required": ["left"]},
        ),
        (
            {"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]},
            {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]},
        ),
    ],
)
def test_the_meaning_is_kept(parameter, shown):
    tree = {"type": "object", "properties": {"left": {"$ref": "#/$defs/Tree"}}}
    schema = {"type": "object", "properties": {"p": parameter}, "$defs": {"Tree": tree}}
    assert portable_schema(schema)[0]["properties"]["p"] == shown


def test_alternatives_at_the_top_become_optional_parameters():
    choices = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in "ab"]
    shown, _ = portable_schema({"type": "object", "oneOf": choices})
    assert shown == {"type": "object", "properties": {k: {"type": "string"} for k in "ab"}}


def test_references_do_not_multiply_without_end():
    level = lambda n: {"properties": {k: {"$ref": f"#/$defs/{n}"} for k in "abcdefghij"}}  # noqa: E731
    schema = level(0) | {"$defs": {str(n): level(n + 1) for n in range(30)}}
    assert len(json.dumps(portable_schema(schema)[0])) < 100_000


def test_a_faulty_schema_leaves_the_check_to_the_server():
    schema = {"properties": {"a": {"pattern": r"\p{L}"}}}
    tool = MCPClientTool(name="t", description="", original_schema=schema)
    assert tool.check({"a": "x"}) == {"a": "x"}

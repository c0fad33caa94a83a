import threading
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from app.exceptions import ToolError
from app.tool import BaseTool, ToolCollection, ToolResult, tool


class Place(BaseModel):
    city: str


@tool
def forecast(
    place: Place,
    days: Annotated[int, Field(ge=1, description="How far ahead")] = 1,
    json: Literal["yes", "no"] | None = None,
) -> dict:
    """Tell the weather."""
    return {
        "city": place.city,
        "days": days,
        "off_loop": threading.current_thread().name != "MainThread",
    }


class HandWritten(BaseTool):
    name: str = "hand"
    description: str = "As OpenManus users write one."
    parameters: dict = {
        "type": "object",
        "properties": {"n": {"type": "integer"}, "unit": {"type": "string"}},
        "required": ["n"],
    }

    async def execute(self, n, unit="m"):
        if n == 0:
            raise ToolError("Zero is no length.")
        return self.success_response(f"{10 // (n - 1)} {unit}")


TOOLS = ToolCollection(forecast, HandWritten())


def test_the_signature_is_the_schema():
    function = forecast.to_param()["function"]
    assert (function["name"], function["description"]) == ("forecast", "Tell the weather.")
    assert function["parameters"]["required"] == ["place"]
    assert function["parameters"]["properties"]["days"] == {
        "type": "integer",
        "minimum": 1,
        "default": 1,
        "description": "How far ahead",
    }
    assert function["parameters"]["properties"]["json"] == {"type": "string", "enum": ["yes", "no"]}


@pytest.mark.parametrize(
    ("name", "arguments", "text"),
    [
        (
            "forecast",
            {"place": {"city": "北京"}, "days": "2"},
            '{"city":"北京","days":2,"off_loop":true}',
        ),
        (
            "forecast",
            {"place": {"city": "A"}, "days": None},
            '{"city":"A","days":1,"off_loop":true}',
        ),
        ("hand", {"n": 3, "unit": None}, "5 m"),
    ],
)
async def test_arguments_arrive_as_the_declared_types(name, arguments, text):
    assert str(await TOOLS.execute(name=name, tool_input=arguments)) == text


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("forecast", {}, "place: Field required"),
        ("forecast", {"place": {}}, "place.city: Field required"),
        ("forecast", {"place": {"city": "A"}, "days": 0}, "days: Input should be greater"),
        ("forecast", {"place": {"city": "A"}, "day": 1}, "This tool takes: place, days, json"),
        ("hand", {}, "'n' is a required property"),
        ("hand", {"n": "x"}, "n: 'x' is not of type 'integer'"),
        ("hand", {"n": 0}, "Zero is no length."),
        ("hand", {"n": 1}, "ZeroDivisionError"),
        ("weather", {}, "Use: forecast, hand."),
    ],
)
async def test_every_fault_becomes_a_result_that_names_it(name, arguments, words):
    assert words in (await TOOLS.execute(name=name, tool_input=arguments)).error


def test_a_duplicate_is_skipped_and_a_bare_function_refused():
    first = HandWritten()
    assert ToolCollection(first).add_tool(HandWritten()).get_tool("hand") is first
    with pytest.raises(TypeError, match="@tool"):
        ToolCollection(print)


def test_results_combine():
    both = ToolResult(output="a") + ToolResult(output="b", error="c")
    assert str(both) == "ab\nError: c"
    assert both.replace(error=None) and not ToolResult()
    assert str(ToolResult(output=0)) == "0"

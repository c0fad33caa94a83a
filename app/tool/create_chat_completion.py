"""The final answer as a validated object."""

from functools import cached_property
from typing import Any

from pydantic import BaseModel, create_model

from app.tool.arguments import schema_of, validate
from app.tool.base import BaseTool, Conclusion, as_text


def _wrapped(wanted: Any) -> type[BaseModel]:
    """A tool's arguments are always an object."""
    return create_model("Response", response=(wanted, ...))


class CreateChatCompletion(BaseTool):
    name: str = "create_chat_completion"
    description: str = "Give the final answer in the required form. This ends the task."
    response_type: Any = str

    def __init__(self, response_type: Any = str, **fields: Any) -> None:
        super().__init__(**fields | {"response_type": response_type})

    @cached_property
    def _form(self) -> type[BaseModel]:
        wanted = self.response_type
        if isinstance(wanted, type) and issubclass(wanted, BaseModel):
            return wanted if not wanted.__pydantic_root_model__ else _wrapped(wanted)
        return _wrapped(wanted)

    def input_schema(self) -> dict[str, Any]:
        return schema_of(self._form)

    def check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return arguments  # `execute` validates them, as it needs the object

    async def execute(self, /, **fields: Any) -> Conclusion:
        form = validate(self._form, fields)
        value = form if self._form is self.response_type else dict(form)["response"]
        return Conclusion(output="Answer accepted.", answer=as_text(value), value=value)

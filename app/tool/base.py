"""What a tool is, and what it returns."""

import asyncio
import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self, overload

from pydantic import ConfigDict, PrivateAttr
from pydantic_core import to_json

from app.runtime import Runtime, current_runtime
from app.schema import Data, Status
from app.tool.arguments import check_schema, check_signature, model_of, schema_of


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value, fallback=str).decode()


class ToolResult(Data):
    output: Any = None
    error: str | None = None
    base64_image: str | None = None
    system: str | None = None
    """A remark about the tool itself, such as that its state was reset."""

    def __bool__(self) -> bool:
        return any(value for _, value in self)

    def __str__(self) -> str:
        output = "" if self.output is None else as_text(self.output)
        parts = (output, self.error and f"Error: {self.error}", self.system)
        return "\n".join(part for part in parts if part)

    def __add__(self, other: "ToolResult") -> "ToolResult":
        if self.base64_image and other.base64_image:
            raise ValueError("A result holds one image, and both of these have one.")
        pairs = {
            name: (getattr(self, name), getattr(other, name)) for name in ToolResult.model_fields
        }
        return ToolResult(**{name: a + b if a and b else a or b for name, (a, b) in pairs.items()})

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class CLIResult(ToolResult):
    """The result of a command."""


class ToolFailure(ToolResult):
    """A result that is an error."""


class Conclusion(ToolResult):
    """A result that ends the run."""

    status: Status = Status.SUCCESS
    answer: str = ""
    value: Any = None
    stated: bool = True
    """False for a plain reply, which says nothing of success or failure."""


class BaseTool(ABC, Data):
    """Subclass it, name and describe it, and give `execute` a typed signature.

    One instance may serve many agents at once. State that belongs to one agent goes into
    `self.runtime.resource(...)`.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    name: str
    description: str
    parameters: dict[str, Any] | None = None
    """A hand-written JSON Schema. Leave it out to derive one from `execute`."""
    read_only: bool = False
    """It changes nothing, so calls run side by side and `--ask` lets them pass."""
    runs_code: bool = False
    """It acts through the sandbox, so it needs approval where nothing confines."""
    resumes: bool = False
    """A call that a crash cut short runs again, and picks up its own work."""

    _own_runtime: Runtime | None = PrivateAttr(default=None)

    @abstractmethod
    async def execute(self, *args: Any, **kwargs: Any) -> Any:
        """Return text, data or a `ToolResult`. Raise `ToolError` for the model to read."""

    async def __call__(self, /, **kwargs: Any) -> Any:
        return await self.execute(**kwargs)

    @property
    def runtime(self) -> Runtime:
        """The calling agent's runtime. Without an agent, one that lasts until `cleanup`."""
        if runtime := current_runtime.get():
            return runtime
        self._own_runtime = self._own_runtime or Runtime()
        return self._own_runtime

    async def cleanup(self) -> None:
        if self._own_runtime:
            await self._own_runtime.close()

    def only_reads(self, arguments: dict[str, Any]) -> bool:
        """Override where it depends on the call. The arguments are not validated yet."""
        return self.read_only

    async def preview(self, arguments: dict[str, Any]) -> str:
        """Exactly what a call would do, for the user who approves it."""
        return json.dumps(arguments, indent=2, ensure_ascii=False, default=str)

    def signature(self) -> Callable[..., Any]:
        return type(self).execute

    def input_schema(self) -> dict[str, Any]:
        return self.parameters or schema_of(model_of(self.signature()))

    def check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments for `execute`, or a `ToolError` that names the faulty field."""
        if self.parameters:
            return check_schema(self.parameters, arguments)
        return check_signature(self.signature(), arguments)

    def to_param(self) -> dict[str, Any]:
        function = {
            "name": self.name,
            "description": self.description,
            "parameters": self.input_schema(),
        }
        return {"type": "function", "function": function}

    def success_response(self, data: Any) -> ToolResult:
        return ToolResult(output=as_text(data))

    def fail_response(self, msg: str) -> ToolResult:
        return ToolFailure(error=msg)


class FunctionTool(BaseTool):
    function: Callable[..., Any]

    def signature(self) -> Callable[..., Any]:
        return self.function

    async def execute(self, /, **arguments: Any) -> Any:
        if inspect.iscoroutinefunction(self.function):
            return await self.function(**arguments)
        return await asyncio.to_thread(self.function, **arguments)


@overload
def tool(function: Callable[..., Any], /) -> FunctionTool: ...
@overload
def tool(
    *, name: str | None = None, read_only: bool = False
) -> Callable[[Callable[..., Any]], FunctionTool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    read_only: bool = False,
) -> Any:
    """Make a tool of a typed function, sync or async. Its docstring is the description."""

    def wrap(function: Callable[..., Any]) -> FunctionTool:
        return FunctionTool(
            name=name or function.__name__,
            description=inspect.getdoc(function) or function.__name__.replace("_", " "),
            function=function,
            read_only=read_only,
        )

    return wrap(function) if function else wrap

"""A tool's JSON Schema and its validator, both from one source: a signature or a schema."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from app.exceptions import ToolError


class LeanSchema(GenerateJsonSchema):
    """Leaves out what costs tokens in every request and tells the model nothing."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        generated = super().model_schema(schema)
        generated.pop("title", None)
        if generated.get("additionalProperties") is False:
            del generated["additionalProperties"]
        return generated

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        inner = schema["schema"]
        if "default" in schema and schema["default"] is None:
            return self.generate_inner(inner["schema"] if inner["type"] == "nullable" else inner)
        return super().default_schema(schema)


@lru_cache(maxsize=512)
def model_of(function: Callable[..., Any]) -> type[BaseModel]:
    """A model with one field for each parameter."""
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    takes_more = False
    for position, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if parameter.kind is parameter.VAR_KEYWORD:
            takes_more = True
        elif name != "self" and parameter.kind is not parameter.VAR_POSITIONAL:
            default = ... if parameter.default is parameter.empty else parameter.default
            # Aliased, because parameters such as "json" or "copy" would shadow BaseModel's names.
            hint: Any = hints.get(name, Any)
            fields[f"field_{position}"] = (Annotated[hint, Field(alias=name)], default)
    config = ConfigDict(extra="allow" if takes_more else "forbid", coerce_numbers_to_str=True)
    return create_model("Arguments", __config__=config, **fields)


@lru_cache(maxsize=512)
def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    return model.model_json_schema(schema_generator=LeanSchema)


def validate(model: type[BaseModel], arguments: dict[str, Any]) -> BaseModel:
    try:
        return model.model_validate(arguments)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        raise _invalid(faults, schema_of(model)) from None


def check_signature(function: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments, converted to the types that `function` declares."""
    model = model_of(function)
    names = {key: field.alias or key for key, field in model.model_fields.items()}
    # Models often send null for an optional argument that they mean to leave out.
    optional = {field.alias for field in model.model_fields.values() if not field.is_required()}
    given = {k: v for k, v in arguments.items() if v is not None or k not in optional}
    return {names.get(key, key): value for key, value in validate(model, given)}


def check_schema(schema: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    from jsonschema.validators import validator_for
    from referencing import Registry

    # An empty registry: a schema from an MCP server must not make us fetch a URL.
    validator = validator_for(schema)(schema, registry=Registry())
    required = schema.get("required", ())
    errors = list(validator.iter_errors(arguments))
    needless = {e.path[0] for e in errors if e.instance is None and len(e.path) == 1} - {*required}
    faults = [
        f"{'.'.join(map(str, error.path))}: {error.message[-200:]}".removeprefix(": ")
        for error in errors
        if not (error.path and error.path[0] in needless)
    ]
    if faults:
        raise _invalid(faults, schema)
    return {key: value for key, value in arguments.items() if key not in needless}


def _invalid(faults: list[str], schema: dict[str, Any]) -> ToolError:
    takes = ", ".join(schema.get("properties", {})) or "no arguments"
    return ToolError(f"Invalid arguments. {'; '.join(faults[:10])}. This tool takes: {takes}.")

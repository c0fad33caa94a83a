"""What clients send: JSON, or the same fields as a form with `files`."""

import re
from typing import Annotated, Any, TypeVar

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StringConstraints, ValidationError
from starlette.datastructures import UploadFile

from app.exceptions import ConfigError
from app.web.desk import Upload
from app.web.guard import MAX_JSON_BYTES

MAX_FILES = 100
UNFIT_FOR_A_NAME = r'[\x00-\x1f\ud800-\udfff:*?"<>|]'
Prompt = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NewTask(Body):
    prompt: Prompt
    agent: str = Field(default="manus", description='An agent\'s name, or "flow" to plan first.')


class NewMessage(Body):
    prompt: Prompt | None = Field(default=None, description="Leave it out to resume.")


class Decision(NewMessage):
    approved: StrictBool
    call_id: str | None = Field(default=None, description="Refuse unless this call still waits.")


class NewFork(NewMessage):
    step: int | None = Field(default=None, ge=0, description="By default the last.")


BodyT = TypeVar("BodyT", bound=Body)


async def read_body(request: Request, shape: type[BodyT]) -> tuple[BodyT, list[Upload]]:
    try:
        if not request.headers.get("content-type", "").startswith("multipart/"):
            return shape.model_validate_json(await request.body() or b"{}"), []
        form = await request.form(max_files=MAX_FILES, max_part_size=MAX_JSON_BYTES)
        parts = form.multi_items()
        # A browser sends an empty file field as a file with no name.
        files = [p for _, p in parts if isinstance(p, UploadFile) and (p.filename or p.size)]
        fields = {name: part for name, part in parts if isinstance(part, str) and part}
        return shape.model_validate(fields), [(file_name(f.filename), f.file) for f in files]
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


def file_name(given: str | None) -> str:
    """A name and no more: an upload cannot choose its folder."""
    name = re.sub(UNFIT_FOR_A_NAME, "_", re.split(r"[/\\]", given or "")[-1]).strip()
    if not name.strip(".") or len(name.encode()) > 240:
        raise ConfigError("Each file needs a name, of at most 240 bytes.")
    return name


def documented(shape: type[Body]) -> dict[str, Any]:
    """The OpenAPI entry for a route that calls `read_body`."""
    schema = shape.model_json_schema()
    files = {
        "type": "array",
        "items": {"type": "string", "format": "binary"},
        "maxItems": MAX_FILES,
    }
    form = schema | {"properties": schema["properties"] | {"files": files}}
    content = {"application/json": {"schema": schema}, "multipart/form-data": {"schema": form}}
    return {"requestBody": {"required": "required" in schema, "content": content}}

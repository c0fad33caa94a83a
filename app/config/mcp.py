"""The `[mcp]` table and mcp.json, as Claude Desktop, Cursor and their kin write it."""

import json
import os
import re
from collections.abc import Mapping
from io import StringIO
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    AliasChoices,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from app.config.section import Section
from app.config.text import read_config_text
from app.exceptions import ConfigError

STRING = r'"(?:[^"\\\n]|\\.)*+"?'
COMMENT = re.compile(rf"{STRING}|(//[^\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
TRAILING_COMMA = re.compile(rf"{STRING}|(,)(?=\s*+[\]}}])")
VARIABLE = re.compile(r"\$\{(?:env:)?([\w/]+|input:[\w.-]+)(?::-([^{}]*))?\}")
SHAPE = '{"mcpServers": {"NAME": {"command": "...", "args": []}}}'


class MCPServerConfig(Section):
    # Other programs keep keys of their own here, such as "autoApprove".
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    type: Literal["stdio", "http", "sse"] | None = Field(
        default=None, validation_alias=AliasChoices("type", "transport")
    )
    command: str | None = None
    args: list[str] = Field(default_factory=list, repr=False)
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    cwd: Path | None = None
    url: str | None = Field(
        default=None, repr=False, validation_alias=AliasChoices("url", "serverUrl", "httpUrl")
    )
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    timeout: float | None = Field(default=None, gt=0)
    disabled: bool = False
    disabled_tools: list[str] = Field(
        default_factory=list,
        validation_alias=AliasChoices("disabled_tools", "disabledTools", "excludeTools"),
    )
    problem: str | None = None
    """Why it cannot start here, such as an unset variable. Other servers are not affected."""

    @field_validator("type", mode="before")
    @classmethod
    def _one_spelling(cls, kind: Any) -> Any:
        return re.sub(r"^streamable[-_]?", "", kind.lower()) if isinstance(kind, str) else kind

    @field_validator("env", "headers", mode="before")
    @classmethod
    def _flags_as_text(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {k: json.dumps(v) if isinstance(v, bool) else v for k, v in values.items()}

    @model_validator(mode="after")
    def _says_where(self) -> Self:
        if self.problem or self.disabled:
            return self
        if not self.type and self.command:
            self.type = "stdio"
        if self.type == "stdio" and not self.command:
            raise ValueError('a stdio server needs a "command"')
        if self.type != "stdio" and not re.match(r"(?i)https?://.", self.url or ""):
            raise ValueError('it needs a "command", or a "url" that starts with http(s)://')
        return self


class MCPSettings(Section):
    server_reference: str = "app.mcp.server"
    """The module that a bare `openmanus mcp` starts and connects to."""
    servers: dict[str, MCPServerConfig] = Field(default_factory=dict)
    startup_wait: float = Field(default=15, ge=0)
    """How long a run waits for its servers. Slower ones join when they are ready."""
    connect_timeout: float = Field(default=120, gt=0)
    timeout: float = Field(default=300, gt=0)
    """How long a call may go without a result or a sign of progress."""
    max_tools: int = Field(default=40, ge=0)
    """With more MCP tools than this, the model gets a search over them."""


def read_mcp_json(path: Path, environ: Mapping[str, str]) -> dict[str, MCPServerConfig]:
    if not path.is_file():
        return {}
    document = _parse(path)
    entries = document.get("mcpServers", document.get("servers")) or {}
    misplaced = not entries and re.search(r'"(command|url)": ', json.dumps(document))
    if misplaced or not isinstance(entries, dict):
        raise ConfigError(f"{path}: the servers must be laid out as {SHAPE}.")
    return {name: _server(path, name, entry, environ) for name, entry in entries.items()}


def _parse(path: Path) -> dict[str, Any]:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise ConfigError(f'{path}: "{key}" is there twice. Keep only one of the two.')
            found[key] = value
        return {key: value for key, value in found.items() if value is not None}

    text = read_config_text(path)
    for allowed_by_editors in (COMMENT, TRAILING_COMMA):  # blanked, so that positions stay true
        text = allowed_by_editors.sub(lambda m: re.sub(".", " ", m[0]) if m[1] else m[0], text)
    try:
        document = json.loads(text, object_pairs_hook=once_each) if text.strip() else {}
    except json.JSONDecodeError as error:
        fix = (
            "Double each backslash in a Windows path."
            if "escape" in error.msg
            else "Leave only JSON: check commas and brackets, and use straight double quotes."
        )
        place = f"{path}, line {error.lineno}, column {error.colno}"
        raise ConfigError(f"{place}: {error.msg.removesuffix(' at')}. {fix}") from None
    except RecursionError:
        document = None
    if not isinstance(document, dict):
        raise ConfigError(f"{path} must hold one object: {SHAPE}.")
    return document


def _server(path: Path, name: str, entry: Any, environ: Mapping[str, str]) -> MCPServerConfig:
    if not isinstance(entry, dict):
        raise ConfigError(f'{path}: server "{name}" must be an object, as in {SHAPE}.')
    unset: list[str] = []
    entry = {key: _expand(value, environ, unset) for key, value in entry.items()}
    if unset:
        entry["problem"] = f"Set the environment variable {', '.join(dict.fromkeys(unset))}."
    try:
        server = MCPServerConfig.model_validate(entry)
    except ValidationError as error:
        faults = [
            ": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])
            for fault in error.errors()
        ]
        raise ConfigError(f'{path}: server "{name}": {"; ".join(faults)}.') from None
    server.cwd = path.parent / os.path.expanduser(server.cwd or "")
    if env_file := entry.get("envFile"):
        from dotenv import dotenv_values

        try:
            text = read_config_text(path.parent / os.path.expanduser(str(env_file)))
            values = dotenv_values(stream=StringIO(text))
            server.env = {key: value or "" for key, value in values.items()} | server.env
        except ConfigError as error:
            server.problem = server.problem or error.message
    return server


def _expand(value: Any, environ: Mapping[str, str], unset: list[str]) -> Any:
    """Fill in `${NAME}`, `${NAME:-default}`, `${env:NAME}` and Cursor's own variables."""

    def fill(match: re.Match[str]) -> str:
        name, default = match.groups()
        cursors = {
            "userHome": str(Path.home()),
            "workspaceFolder": os.getcwd(),
            "workspaceFolderBasename": Path.cwd().name,
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        found = cursors.get(name, environ.get(name))
        if found is None and default is None:
            unset.append(name)
        return found or default or ""

    if isinstance(value, dict):
        return {key: _expand(inner, environ, unset) for key, inner in value.items()}
    if isinstance(value, list):
        return [_expand(inner, environ, unset) for inner in value]
    return VARIABLE.sub(fill, value) if isinstance(value, str) else value

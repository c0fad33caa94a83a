"""Finds and reads config.toml, and lays the flags over it."""

import os
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_config_path
from pydantic import ValidationError

from app.config.errors import explain_invalid, explain_syntax
from app.config.llm import read_llm_tables
from app.config.mcp import read_mcp_json
from app.config.settings import NOT_IN_FILE, PROJECT_ROOT, Options, Settings
from app.config.text import read_config_text
from app.exceptions import ConfigError


def find_config(named: Path | None = None) -> Path:
    """The config.toml in use. Only one that was named must exist.

    The current directory is never searched, because config can start programs.
    """
    if chosen := named or os.environ.get("OPENMANUS_CONFIG"):
        path = Path(chosen).expanduser().resolve()
        if not path.is_file():
            raise ConfigError(f"The config file {path} does not exist.")
        return path
    checkout = PROJECT_ROOT / "config"
    if (checkout / "config.toml").is_file() or (checkout / "mcp.json").is_file():
        return checkout / "config.toml"
    return user_config_path("openmanus") / "config.toml"


def load_settings(options: Options | None = None) -> Settings:
    options = options or Options()
    path = find_config(options.config)
    text = read_config_text(path) if path.is_file() else ""
    try:
        tables: dict[str, Any] = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(explain_syntax(path, text, error)) from None

    if misplaced := sorted(NOT_IN_FILE & tables.keys()):
        raise ConfigError(f"{path}: {misplaced[0]}: Unknown key. See docs/configuration.md.")
    llm_table = tables.pop("llm", {})
    if not isinstance(llm_table, dict):
        raise ConfigError(f"{path}: llm must be a table. Write [llm] on a line of its own.")
    try:
        settings = Settings.model_validate(tables)
    except ValidationError as error:
        raise ConfigError(explain_invalid(path, text, error)) from None
    try:
        settings.llm = read_llm_tables(llm_table, os.environ, options.model)
    except ValidationError as error:
        raise ConfigError(explain_invalid(path, text, error, table="llm")) from None

    settings.config_path = path
    settings.mcp_config.servers |= read_mcp_json(path.with_name("mcp.json"), os.environ)
    _apply(options, settings)
    return settings


def _apply(options: Options, settings: Settings) -> None:
    allow = [path.expanduser().resolve() for path in options.allow]
    named = settings.config_path if options.config else None
    settings.options = options.model_copy(update={"config": named, "allow": allow})
    settings.sandbox.allow += allow
    if options.sandbox:
        settings.sandbox.backend = options.sandbox
        settings.sandbox.use_sandbox = False
    if options.max_steps:
        settings.limits.max_steps = options.max_steps


@cache
def default_settings() -> Settings:
    return load_settings()

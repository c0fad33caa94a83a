"""The `[llm]` tables."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from app.config.section import Section


class LLMSettings(Section):
    model: str
    base_url: str = ""
    api_key: str = Field(default="", repr=False)
    api_type: str = ""
    api_version: str = ""
    max_tokens: int | None = Field(default=None, gt=0)
    max_input_tokens: int | None = Field(default=None, gt=0)
    context_window: int | None = Field(default=None, gt=0)
    temperature: float | None = None
    function_calling: bool | None = None
    compact: bool | None = None
    fallback: str | None = None


def read_llm_tables(
    table: Mapping[str, Any], environ: Mapping[str, str], chosen: str | None
) -> dict[str, LLMSettings]:
    """Resolve `[llm]` and `[llm.NAME]`. "default" is `chosen` (--model), absent if none is set."""
    base = {key: value for key, value in table.items() if not isinstance(value, dict)}
    return {"default": LLMSettings(**base)} if base else {}

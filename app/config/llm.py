"""The `[llm]` tables: which model, at which address, with which key."""

import re
from collections.abc import Mapping
from typing import Any, Self

from pydantic import ConfigDict, Field, ValidationError, field_validator

from app.config.providers import PROVIDERS, Provider, provider_named
from app.config.section import Section
from app.exceptions import ConfigError

NO_MODEL = """No model is set. Choose one of these:
  - run with --model local, which downloads a small model and needs no key
  - set a provider's key, such as OPENAI_API_KEY, ANTHROPIC_API_KEY or DEEPSEEK_API_KEY
  - run with --model provider/name, such as ollama/qwen3, or set OPENMANUS_MODEL
  - copy config/config.example.toml to config/config.toml, and fill in [llm]"""

# A section inherits these only while it has the server, or the model, of [llm].
OF_THE_SERVER = {
    "base_url",
    "api_key",
    "api_type",
    "api_version",
    "headers",
    "extra_body",
    "provider",
}
OF_THE_MODEL = {"context_window", "supports_images", "input_price", "output_price", "cached_price"}


class LLMSettings(Section):
    model_config = ConfigDict(str_strip_whitespace=True)

    model: str = Field(min_length=1)
    base_url: str = ""
    api_key: str = Field(default="", repr=False)
    api_type: str = ""
    api_version: str = ""
    provider: str = ""
    """A row of the provider table. It follows from `model`, `api_type` or `base_url`."""
    max_tokens: int | None = Field(default=None, gt=0)
    max_input_tokens: int | None = Field(default=None, gt=0)
    context_window: int | None = Field(default=None, gt=0)
    temperature: float | None = Field(default=None, ge=0, le=2)
    function_calling: bool | None = None
    supports_images: bool | None = None
    compact: bool | None = None
    fallback: str | None = None
    timeout: float | None = Field(default=None, gt=0)
    max_retries: int | None = Field(default=None, ge=0)
    max_concurrent_requests: int | None = Field(default=None, gt=0)
    proxy: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    extra_body: dict[str, Any] = Field(default_factory=dict)
    input_price: float | None = Field(default=None, ge=0)
    output_price: float | None = Field(default=None, ge=0)
    cached_price: float | None = Field(default=None, ge=0)

    @field_validator("provider")
    @classmethod
    def _known_provider(cls, name: str) -> str:
        if name and not provider_named(name):
            raise ValueError(f"Use one of {', '.join(PROVIDERS)}, or leave it out")
        return provider_named(name)

    @field_validator("api_type")
    @classmethod
    def _lower_case(cls, name: str) -> str:
        return name.lower()

    @property
    def traits(self) -> Provider:
        return PROVIDERS.get(self.provider) or Provider()

    @property
    def protocol(self) -> str:
        if self.api_type in ("chat", "responses", "anthropic"):
            return self.api_type
        if self.provider == "aws":
            return "anthropic" if re.search("anthropic|claude|^arn:", self.model) else "chat"
        is_elsewhere = self.provider == "openai" and self.base_url != self.traits.base_url
        if is_elsewhere or (self.provider == "azure" and not self.api_version):
            return "responses" if _provider_of(self.model) == "openai" else "chat"
        return self.traits.protocol

    def resolved(self, environ: Mapping[str, str]) -> Self:
        """With provider, address and key filled in. Doing it again changes nothing."""
        found = self.model_copy()
        typed = provider_named(self.api_type)
        if self.base_url:
            found.base_url = _with_scheme(self.base_url)
            typed = "" if typed == "openai" else typed  # OpenManus's word for any gateway
            found.provider = found.provider or typed or _provider_at(found.base_url)
        elif not found.provider:
            prefix, found.model = _split(self.model)
            found.provider = prefix or typed or _provider_of(self.model) or "openai"
        traits = found.traits
        from_variable = environ.get(traits.url_variable, "").strip()
        if found.provider == "ollama" and re.fullmatch(r"[^:/]+", from_variable):
            from_variable += ":11434"
        found.base_url = found.base_url or _with_scheme(from_variable) or traits.base_url
        if re.fullmatch(r"(?i)|your.*|.* api key|sk-\.+", self.api_key):  # left from an example
            found.api_key = _key_for(found.base_url, environ)
        return found


def origin(url: str) -> str:
    return "/".join(url.lower().split("/")[:3])


def _with_scheme(url: str) -> str:
    if not url or "://" in url:
        return url.rstrip("/").removesuffix("/chat/completions")
    is_nearby = re.match(r"localhost|[\d.]+(/|$)|[^/]*:\d+", url)
    return _with_scheme(f"{'http' if is_nearby else 'https'}://{url}")


def _split(model: str) -> tuple[str, str]:
    """`provider/name` as its two parts. The provider is "" if the name holds none."""
    if model == "local" or model.startswith("local:"):
        return "local", model
    prefix, _, name = model.partition("/")
    provider = provider_named(prefix) if name and prefix.islower() and prefix != "local" else ""
    return (provider, name) if provider else ("", model)


def _provider_of(model: str) -> str:
    return next((name for name, row in PROVIDERS.items() if re.match(row.models, model)), "")


def _provider_at(url: str) -> str:
    if origin(url).endswith(":11434"):
        return "ollama"
    for name, row in PROVIDERS.items():
        if not row.is_local and origin(url) in (origin(row.base_url), *row.other_origins):
            return name
    return ""


def _key_for(url: str, environ: Mapping[str, str]) -> str:
    """A key variable goes to its provider, or else to the address that is set beside it."""
    for name, row in PROVIDERS.items():
        beside = _with_scheme(environ.get(row.url_variable, "").strip())
        belongs = origin(url) == origin(beside) if beside else url and _provider_at(url) == name
        keys = [key for variable in row.key_variables if (key := environ.get(variable, "").strip())]
        if belongs and keys:
            return keys[0]
    return ""


def read_llm_tables(
    table: Mapping[str, Any], environ: Mapping[str, str], chosen: str | None
) -> dict[str, LLMSettings]:
    """Resolve `[llm]` and `[llm.NAME]`. "default" is `chosen` (--model), absent if none is set."""
    table = _flattened(table)
    named = {
        name: _flattened(value)
        for name, value in table.items()
        if isinstance(value, dict) and name not in LLMSettings.model_fields
    }
    base = {key: value for key, value in table.items() if key not in named}
    sections: dict[str, LLMSettings] = {}
    LLMSettings.model_validate({"model": "unset"} | base)
    if "model" in base or (base.keys() & {"base_url", "api_key"} and not (named or chosen)):
        sections["default"] = LLMSettings.model_validate(base).resolved(environ)
    elif model := _model_with_a_key(environ):
        sections["default"] = _inherit(base, {"model": model}, environ, is_explicit=True)
    for name, own in named.items():
        if "model" not in base and "default" in sections:
            default = sections["default"]
            own = {"model": f"{default.provider}/{default.model}"} | own
        try:
            sections[name] = _inherit(base, own, environ)
        except ValidationError as error:
            raise _under(name, error) from None

    def choose(name: str) -> LLMSettings:
        if name in sections:
            return sections[name]
        if not (_split(name)[0] or _provider_of(name)):
            raise ConfigError(
                f'"{name}" is not a model that can be chosen. Give an [llm.NAME] section '
                f"({', '.join(named) or 'there is none'}), local, or provider/name with one of: "
                f"{', '.join(provider for provider in PROVIDERS if provider != 'local')}."
            )
        settings = _inherit(base, {"model": name}, environ, is_explicit=True)
        keys = (each.api_key for each in sections.values() if _host(each) == _host(settings))
        settings.api_key = settings.api_key or next(filter(None, keys), "")
        return settings

    if chosen := chosen or environ.get("OPENMANUS_MODEL"):
        sections["default"] = choose(chosen)
    for name in {section.fallback for section in sections.values() if section.fallback}:
        sections[name] = choose(name)
        if sections[name].fallback == name:  # inherited
            sections[name].fallback = None
    return sections


def _flattened(table: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a `model_config` table count as keys of the table around it."""
    inner = table.get("model_config")
    if not isinstance(inner, dict):
        return dict(table)
    return {key: value for key, value in table.items() if key != "model_config"} | inner


def _model_with_a_key(environ: Mapping[str, str]) -> str | None:
    for name, row in PROVIDERS.items():
        # Only the first variable: GOOGLE_API_KEY, for one, is often set for other services.
        if row.default_model and environ.get(row.key_variables[0], "").strip():
            return f"{name}/{row.default_model}"
    return None


def _inherit(
    base: dict[str, Any], own: dict[str, Any], environ: Mapping[str, str], is_explicit: bool = False
) -> LLMSettings:
    """`is_explicit`: the model was named with --model, where `provider/` always is a provider."""
    written = LLMSettings.model_validate(base | own)
    parent = LLMSettings.model_validate({"model": "unset"} | base).resolved(environ)
    if "base_url" not in own:
        prefix, name = _split(written.model)
        wanted = provider_named(own.get("provider") or own.get("api_type", "")) or prefix
        if is_explicit or not base.keys() & {"model", "base_url", "api_type"}:
            wanted = wanted or _provider_of(name)
        elif parent.provider in ("", "openrouter") and wanted != "local":
            wanted = ""  # at a gateway, "anthropic/claude" is just the name of a model
        if "model" not in own or wanted in ("", parent.provider):
            name = parent.model if "model" not in own else name if wanted else written.model
            own = own | {"model": name, "base_url": parent.base_url, "provider": parent.provider}

    def without(keys: set[str]) -> LLMSettings:
        kept = {key: value for key, value in base.items() if key not in keys}
        return LLMSettings.model_validate(kept | own).resolved(environ)

    place = without(OF_THE_SERVER)
    moved, renamed = _host(place) != _host(parent), place.model != parent.model
    return without(
        (OF_THE_SERVER if moved else set())
        | (OF_THE_MODEL if renamed else set())
        | ({"function_calling", "compact"} if moved and renamed else set())
        | (
            {"temperature", "max_tokens", "timeout"}
            if moved and place.provider == "local"
            else set()
        )
    )


def _host(settings: LLMSettings) -> str:
    return origin(settings.base_url) or settings.provider


def _under(name: str, error: ValidationError) -> ValidationError:
    faults: list[Any] = [{**fault, "loc": (name, *fault["loc"])} for fault in error.errors()]
    return ValidationError.from_exception_data(error.title, faults, hide_input=True)

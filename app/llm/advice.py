"""Tells the user what went wrong with a model, and the likely fix."""

import re
from urllib.parse import urlsplit

from app.config import LLMSettings
from app.config.llm import origin
from app.exceptions import ConfigError, ContentRefused, ContextOverflow, ModelError
from app.llm.faults import Fault

ENLARGE_WINDOW = (
    "The server's window is too small, and it drops the start of the conversation. Restart Ollama "
    'with OLLAMA_CONTEXT_LENGTH=32768, or point base_url straight at it with api_type = "ollama". '
    "For another server, raise its context size, or set context_window in [llm] to match it."
)


def check(settings: LLMSettings) -> None:
    """Refuse settings with which no request could succeed."""
    traits, url = settings.traits, settings.base_url
    if not all(
        each.isascii() and each.isprintable()
        for each in (settings.api_key, *settings.headers.values())
    ):
        raise ConfigError("The API key or a header holds a character that none has. Copy it again.")
    if settings.provider == "local" or (settings.provider == "aws" and not url):
        return
    if not url:
        raise ConfigError(f"Set {traits.url_variable}, or base_url in [llm], to your endpoint.")
    if not re.fullmatch(r"https?://([^/\s]*@)?([\w.-]+|\[[\w:.]+\])(:\d{1,5})?([/?]\S*)?", url):
        raise ConfigError("base_url in [llm] is not an address such as https://example.com/v1.")
    is_hosted = settings.provider == "azure" or origin(url) in (
        origin(traits.base_url),
        *traits.other_origins,
    )
    if traits.key_variables and is_hosted and not settings.api_key:
        raise ConfigError(
            f"{settings.model} needs a key. Set {traits.key_variables[0]}, or api_key in the "
            "model's [llm] table. To run with no key, use --model local."
        )


def without_secrets(text: str, settings: LLMSettings) -> str:
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    for secret in (settings.api_key, *settings.headers.values()):
        text = text.replace(secret, "[secret]") if len(secret) >= 8 else text
    return text


def explain(fault: Fault, settings: LLMSettings, url: str) -> ModelError:
    said = without_secrets(f"{settings.model} at {url}: {fault}", settings)
    error = {"overflow": ContextOverflow, "moderation": ContentRefused}.get(fault.kind, ModelError)
    return error(f"{said}\n{_fix(fault, settings)}")


def _fix(fault: Fault, settings: LLMSettings) -> str:
    is_ollama = settings.provider == "ollama"
    match fault.kind:
        case "key" if settings.provider == "aws":
            return "Check your AWS credentials and region, and that the account may use this model."
        case "key":
            places = " or ".join(("api_key in [llm]", *settings.traits.key_variables[:1]))
            return f"The key was not accepted. Check {places}: it must be a key for this server."
        case "quota":
            return "The account's quota or credit is spent. Add credit, or choose another --model."
        case "model" if is_ollama:
            return f"Download the model first: ollama pull {settings.model}"
        case "model":
            return "The server does not know this model. Check the name in [llm] or --model."
        case "address" if (
            not re.search(r"/v\d", urlsplit(settings.base_url).path) and not is_ollama
        ):
            return "Check base_url in [llm]: it probably lacks /v1 at the end."
        case "address":
            return "Check base_url and the model's name in [llm]."
        case "unreachable" if is_ollama:
            return "Is Ollama running? Start it with: ollama serve"
        case "unreachable":
            return "Check that the server is running, and check base_url and any proxy."
        case "transient" if fault.wait:
            return f"The server asks to wait {fault.wait:.0f} s. Resume the run after that."
        case "transient":
            return "The server kept failing. Resume the run later, or set fallback in [llm]."
        case "truncated":
            return ENLARGE_WINDOW
        case "overflow":
            return "The request does not fit the model's context window."
        case "moderation":
            return "The provider's moderation refused the content."
        case _:
            return "The server refused the request. `openmanus doctor` tests the settings."

"""The official SDK's client for each kind of server. They sign and route; we do the retrying."""

import ipaddress
import os
import re
import ssl
from functools import cache
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2

from app.config import LLMSettings
from app.config.llm import origin
from app.config.providers import PROVIDERS
from app.exceptions import ConfigError, MissingExtra


def is_nearby(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return host == "localhost" or host.endswith((".localhost", ".local", ".docker.internal"))


def proxy_for(settings: LLMSettings) -> str | None:
    """A server on this machine or network is reached directly, unless `proxy` says otherwise."""
    url, proxy = urlsplit(settings.base_url or "https://amazonaws.com"), settings.proxy
    if settings.provider == "local":
        return None
    if proxy is None and not is_nearby(url.hostname or "") and not proxy_bypass(url.netloc):
        proxies = getproxies()
        proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy:
        return None
    return re.sub("^socks://", "socks5://", proxy if "://" in proxy else f"http://{proxy}")


@cache
def _tls_context(*certificate_variables: str | None) -> ssl.SSLContext:
    """Reading the certificates costs more than the rest of a short run, so runs share them."""
    return httpx2.create_ssl_context()


def open_client(settings: LLMSettings, protocol: str) -> Any:
    tls = _tls_context(os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR"))
    try:
        limits = httpx2.Limits(max_connections=None, keepalive_expiry=60)
        transport = httpx2.AsyncHTTPTransport(verify=tls, proxy=proxy_for(settings), limits=limits)
    except (ValueError, httpx2.InvalidURL):
        raise ConfigError(
            "The proxy's address is not valid. Set proxy in [llm], HTTPS_PROXY or ALL_PROXY "
            "to http://HOST:PORT or socks5://HOST:PORT."
        ) from None
    common: dict[str, Any] = {
        # Redirects are not followed: the key would go along.
        "http_client": httpx2.AsyncClient(transport=transport, follow_redirects=False),
        "timeout": httpx2.Timeout(None, connect=15),
        "max_retries": 0,
        "default_headers": settings.headers,
    }
    if settings.provider == "aws":
        try:
            return _bedrock_client(settings, protocol, common)
        except MissingExtra:
            raise
        except Exception as error:  # each SDK and botocore have their own kinds
            raise ConfigError(f"Amazon Bedrock is not set up: {error}") from None
    url, key = settings.base_url, settings.api_key or "no-key"
    if protocol == "anthropic":
        import anthropic

        common["default_headers"] = _headers(
            settings, "anthropic", anthropic.omit, {"X-Api-Key": key}
        )
        return anthropic.AsyncAnthropic(base_url=url.removesuffix("/v1"), api_key=key, **common)

    from openai import AsyncAzureOpenAI, AsyncOpenAI, omit

    bearer = {} if settings.provider == "azure" else {"Authorization": f"Bearer {key}"}
    common["default_headers"] = _headers(settings, "openai", omit, bearer)
    if settings.provider == "azure":
        endpoint = url.partition("/openai")[0]
        if settings.api_version and not url.endswith("/v1"):
            deployment = url.partition("/deployments/")[2] or settings.model
            return AsyncAzureOpenAI(
                azure_endpoint=endpoint,
                azure_deployment=deployment,
                api_version=settings.api_version,
                api_key=key,
                **common,
            )
        url = f"{endpoint}/openai/v1"
    elif "ollama" in (protocol, settings.provider):
        url = url.removesuffix("/v1") + ("" if protocol == "ollama" else "/v1")
    return AsyncOpenAI(base_url=url, api_key=key, **common)


def _headers(settings: LLMSettings, sdk: str, omit: object, key: dict[str, str]) -> dict[str, Any]:
    """The SDKs add headers from the environment, which are meant for their own provider only."""
    home = os.environ.get(PROVIDERS[sdk].url_variable) or PROVIDERS[sdk].base_url
    if origin(home) == origin(settings.base_url):
        return settings.headers
    own = key | settings.headers
    lines = os.environ.get(f"{sdk.upper()}_CUSTOM_HEADERS", "").splitlines()
    names = {
        "OpenAI-Organization",
        "OpenAI-Project",
        *(line.split(":")[0].strip() for line in lines),
    }
    values = {name.lower(): value for name, value in own.items()}
    return {name: values.get(name.lower(), omit) for name in names if name} | own


async def _pass_on(request: Any, call_next: Any) -> Any:
    return await call_next(request)


def _bedrock_client(settings: LLMSettings, protocol: str, common: dict[str, Any]) -> Any:
    if not find_spec("botocore"):
        raise MissingExtra("Amazon Bedrock", "bedrock")
    found = re.search(r"\.([a-z]{2}(?:-[a-z]+)+-\d)\.", settings.base_url)
    region, url = found and found[1], settings.base_url or None
    # OpenManus's example fills api_key with a dummy word. A real Bedrock key is long.
    key: dict[str, Any] = {"api_key": settings.api_key} if len(settings.api_key) > 20 else {}
    if protocol == "anthropic":
        from anthropic import AsyncAnthropicBedrock

        # With any middleware, the SDK turns Amazon's binary frames into server-sent events.
        common["middleware"] = [_pass_on]
        return AsyncAnthropicBedrock(aws_region=region, base_url=url, **(common | key))

    from openai import AsyncOpenAI
    from openai.providers import bedrock

    place: dict[str, Any] = {"base_url": url.partition("/openai")[0] + "/openai/v1"} if url else {}
    return AsyncOpenAI(
        provider=bedrock(endpoint="runtime", region=region, **(place | key)), **common
    )

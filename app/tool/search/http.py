"""One pool of connections for a run's searches and page reads."""

import re

import httpx2

from app.config.search import SearchSettings
from app.exceptions import OpenManusError
from app.runtime import Runtime

USER_AGENT = "Mozilla/5.0 (compatible; OpenManus)"


class Connections:
    def __init__(self, settings: SearchSettings) -> None:
        # No timeout here: each caller has one deadline for its whole exchange.
        self.client = httpx2.AsyncClient(
            proxy=settings.proxy, timeout=None, headers={"User-Agent": USER_AGENT}
        )

    async def close(self) -> None:
        await self.client.aclose()


def client(runtime: Runtime) -> httpx2.AsyncClient:
    settings = runtime.settings.search_config
    return runtime.root.resource(Connections, lambda: Connections(settings)).client


def reason(error: Exception, deadline: float) -> str:
    """Why a request failed, in a line."""
    if isinstance(error, TimeoutError):
        return f"no answer in {deadline:g} s"
    text = error.message if isinstance(error, OpenManusError) else f"{type(error).__name__} {error}"
    without_logins = re.sub(r"://[^/@\s]*@", "://", text[:2000])  # such as a proxy's
    return " ".join(without_logins.split())[:300]

"""The engines that ddgs reaches without a key."""

import asyncio
import math
import re
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from app.runtime import Runtime
from app.tool.search.base import BuiltInEngine, Query, SearchItem
from app.tool.search.blocking import check_status, confirm_no_hits

WRAPPED_LINK = re.compile(r"""//duckduckgo\.com/l/\?uddg=([^&"']*)[^"']*""")


class DdgsEngine(BuiltInEngine):
    """Drives one ddgs back end itself, because `DDGS.text` reports a block as "No results"."""

    async def search(self, query: Query, runtime: Runtime) -> list[SearchItem]:
        return await asyncio.to_thread(self._search, query, runtime)

    def _search(self, query: Query, runtime: Runtime) -> list[SearchItem]:
        from ddgs.engines import ENGINES
        from ddgs.exceptions import TimeoutException

        settings = runtime.settings.search_config
        backend = ENGINES["text"][self.name](settings.proxy, math.ceil(settings.timeout))
        send, pages = backend.http_client.request, []

        def send_and_check(method: str, url: str, **options: Any) -> Any:
            response = send(method, self.address(runtime) + urlsplit(url).path, **options)
            check_status(response.status_code)
            pages.append(response.text)
            return response

        backend.http_client.request = send_and_check  # type: ignore[method-assign]
        # Left to itself, ddgs cuts an address at its first "&" when it unwraps these links.
        backend.pre_process_html = partial(WRAPPED_LINK.sub, r"\1")  # type: ignore[method-assign]
        region = f"{query.country}-{query.lang.partition('-')[0]}".lower()
        try:
            hits = [hit for hit in backend.search(query.text, region) or [] if hit.title]
        except TimeoutException:
            raise TimeoutError from None
        items = [
            SearchItem(title=hit.title, url=hit.href, description=hit.body)
            for hit in hits
            if hit.href.startswith("http")
        ]
        if not items:
            confirm_no_hits(pages[-1], query.text)
        return items


class DuckDuckGoSearchEngine(DdgsEngine):
    name: str = "duckduckgo"
    home = "https://html.duckduckgo.com"


class StartpageSearchEngine(DdgsEngine):
    name: str = "startpage"
    home = "https://www.startpage.com"


class YahooSearchEngine(DdgsEngine):
    name: str = "yahoo"
    home = "https://search.yahoo.com"

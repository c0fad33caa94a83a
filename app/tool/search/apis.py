"""The engines with a JSON API."""

import os
import re
from html import unescape
from typing import Any

from app.exceptions import ToolError
from app.runtime import Runtime
from app.tool.search.base import BuiltInEngine, Query, SearchItem
from app.tool.search.blocking import check_status
from app.tool.search.http import client


class SearxngSearchEngine(BuiltInEngine):
    name: str = "searxng"
    home = ""
    patience = 2

    async def search(self, query: Query, runtime: Runtime) -> list[SearchItem]:
        address = runtime.settings.search_config.searxng_url or self.address(runtime)
        if not address:
            raise ToolError("set searxng_url in [search]")
        response = await client(runtime).get(
            address.rstrip("/").removesuffix("/search") + "/search",
            params={"q": query.text, "format": "json", "language": query.lang},
            follow_redirects=True,
        )
        if response.status_code == 403:
            raise ToolError("HTTP 403: add json to search.formats in SearXNG's settings.yml")
        body = _body(response, "results")
        if not body["results"] and (dead := body.get("unresponsive_engines")):
            raise ToolError(f"its own engines failed: {dead}")
        return _items(body["results"], "content")


class TavilySearchEngine(BuiltInEngine):
    name: str = "tavily"
    home = "https://api.tavily.com"
    patience = 2

    async def search(self, query: Query, runtime: Runtime) -> list[SearchItem]:
        response = await client(runtime).post(
            f"{self.address(runtime)}/search",
            headers={"Authorization": f"Bearer {_key(runtime, 'tavily_api_key')}"},
            json={"query": query.text, "max_results": query.count},
        )
        return _items(_body(response, "results")["results"], "content")


class BraveSearchEngine(BuiltInEngine):
    name: str = "brave"
    home = "https://api.search.brave.com"

    async def search(self, query: Query, runtime: Runtime) -> list[SearchItem]:
        # Brave refuses a language that is not on its list, and has Chinese and Japanese as these.
        lang = {"zh": "zh-hans", "zh-cn": "zh-hans", "zh-tw": "zh-hant", "ja": "jp"}
        response = await client(runtime).get(
            f"{self.address(runtime)}/res/v1/web/search",
            headers={"X-Subscription-Token": _key(runtime, "brave_api_key")},
            params={
                "q": query.text,
                "count": query.count,
                "country": query.country.upper(),
                "search_lang": lang.get(query.lang.lower(), query.lang.partition("-")[0]),
            },
        )
        hits = (_body(response, "query").get("web") or {}).get("results", [])
        for hit in hits:
            hit["description"] = unescape(re.sub("</?strong>", "", hit.get("description") or ""))
        return _items(hits, "description")


class BaiduApiSearchEngine(BuiltInEngine):
    name: str = "baidu_api"
    home = "https://qianfan.baidubce.com"
    patience = 2

    async def search(self, query: Query, runtime: Runtime) -> list[SearchItem]:
        response = await client(runtime).post(
            f"{self.address(runtime)}/v2/ai_search/web_search",
            headers={"Authorization": f"Bearer {_key(runtime, 'baidu_api_key')}"},
            json={
                "messages": [{"role": "user", "content": query.text}],
                "search_source": "baidu_search_v2",
                "resource_type_filter": [{"type": "web", "top_k": query.count}],
            },
        )
        return _items(_body(response, "references")["references"] or [], "content")


def _key(runtime: Runtime, setting: str) -> str:
    key = getattr(runtime.settings.search_config, setting) or os.environ.get(setting.upper())
    if not key:
        raise ToolError(f"set {setting} in [search], or {setting.upper()}")
    return key.strip()


def _body(response: Any, expected: str) -> dict[str, Any]:
    check_status(response.status_code, response.text[:200])
    body = response.json() if "json" in response.headers.get("content-type", "") else None
    if not isinstance(body, dict) or expected not in body:
        raise ToolError(f"answered with something other than results: {response.text[:200]}")
    return body


def _items(hits: list[dict[str, Any]], snippet: str) -> list[SearchItem]:
    return [
        SearchItem(title=hit.get("title") or "", url=hit["url"], description=hit.get(snippet))
        for hit in hits
        if hit.get("url")
    ]

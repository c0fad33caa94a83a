"""Loopback stand-ins for every search engine, in the shape of each one's pages or API."""

import base64
import json
from html import escape
from urllib.parse import parse_qs, quote, urlsplit

from app.config import Settings
from app.config.search import SearchSettings
from tests.rigs.browser import Site, browser_settings

KEY = "key-0123456789abcdef"
CAPTCHA = "<h1>One last step</h1><p>Please solve the CAPTCHA to continue.</p>"


def duckduckgo(url, title, text):
    link = f"//duckduckgo.com/l/?uddg={quote(url, safe='')}&amp;rut=0"
    return f'<div class="result__body"><h2>{title}</h2><a href="{link}">{text}</a></div>'


def startpage(url, title, text):
    return f'<div class="result css-1"><a href="{url}"><h2>{title}</h2></a><p>{text}</p></div>'


def yahoo(url, title, text):
    link = f"https://r.search.yahoo.com/_ylt=0/RU={quote(url, safe='')}/RK=2/RS=0"
    heading = f'<div class="compTitle"><a href="{link}"><h3>{title}</h3></a></div>'
    return f"<div>{heading}<div><p>{text}</p></div></div>"


def google(url, title, text):
    heading = f'<div><a href="/url?q={quote(url, safe="")}&amp;sa=U"><h3>{title}</h3></a></div>'
    return f'<div>{heading}<div data-sncf="1">{text}</div></div>'


def bing(url, title, text):
    wrapped = base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")
    heading = f'<h2><a href="/ck/a?p=0&amp;u=a1{wrapped}">{title}</a></h2>'
    return f'<li class="b_algo">{heading}<p>{text}</p></li>'


def baidu(url, title, text):
    body = f'<h3><a href="/link?url=0">{title}</a></h3><div class="c-abstract">{text}</div>'
    return f'<div class="result c-container" mu="{url}">{body}</div>'


# Path, query field, one hit, and what the page says when it has none.
PAGES = {
    "duckduckgo": ("/html/", "q", duckduckgo, '<div class="result__body">No  results.</div>'),
    "startpage": ("/sp/search", "query", startpage, "Uh-oh, there are no results for this search."),
    "yahoo": ("/search", "p", yahoo, "We did not find results for that."),
    "google": ("/search", "q", google, "Your search did not match any documents."),
    "bing": ("/search", "q", bing, '<li class="b_no">There are no results for that</li>'),
    "baidu": ("/s", "wd", baidu, "抱歉，未找到相关结果。"),
}
APIS = {
    "searxng": "/search",
    "tavily": "/search",
    "brave": "/res/v1/web/search",
    "baidu_api": "/v2/ai_search/web_search",
}
ALL = [*PAGES, *APIS]


class Paths(dict):
    def get(self, path, default=None):
        return super().get(path.partition(";")[0], default)  # Yahoo's path ends in random tokens


class Engines(Site):
    """`find` turns a query into (url, title, text) hits, for every engine."""

    def __init__(self):
        super().__init__()
        self.pages = Paths()
        self.find = lambda query: [(f"{self.url}/about?a=1&b=2", f"About {query}", "A snippet.")]
        self.add("/startpage/", '<form id="search"><input name="sc" value="token"></form>')
        for name in ALL:
            self.restore(name)

    def settings(self, **search):
        """Every engine's address is this server, so that no search can leave the machine."""
        urls = {name: f"{self.url}/{name}" for name in ALL}
        return Settings(search=SearchSettings(urls=urls, **search), browser=browser_settings())

    def answer(self, name, body, status=200, **headers):
        self.add(f"/{name}{APIS.get(name) or PAGES[name][0]}", body, status, **headers)

    def restore(self, name):
        serve = self._page if name in PAGES else self._api
        self.answer(name, lambda request: serve(name, request))

    def asked(self, name):
        return [request for request in self.requests if request.path.startswith(f"/{name}/")]

    def _page(self, name, request):
        _, field, hit, nothing = PAGES[name]
        query = parse_qs(request.body.decode() or urlsplit(request.path).query)[field][0]
        hits = "".join(hit(*map(escape_text, each)) for each in self.find(query)) or nothing
        if name == "google":  # its results need scripts
            fill = f"document.getElementById('search').innerHTML = {json.dumps(hits)}"
            return 200, {}, f'<div id="search"></div><script>{fill}</script>'
        return 200, {}, f'<html><body><div id="content_left">{hits}</div></body></html>'

    def _api(self, name, request):
        fields = parse_qs(urlsplit(request.path).query)
        body = json.loads(request.body or "{}")
        token = request.headers.get("X-Subscription-Token" if name == "brave" else "Authorization")
        if name != "searxng" and token != (KEY if name == "brave" else f"Bearer {KEY}"):
            return as_json({"detail": {"error": f"Invalid key {token}"}}, 401)
        if name == "searxng" and fields.get("format") != ["json"]:
            return 200, {}, "<p>A page for people"
        if name == "brave" and int(fields["count"][0]) > 20:
            return as_json({"error": "count is over 20"}, 422)
        if name == "baidu_api":
            query = body["messages"][0]["content"]
        else:
            query = body["query"] if name == "tavily" else fields["q"][0]
        snippet = "description" if name == "brave" else "content"
        hits = [{"url": u, "title": title, snippet: text} for u, title, text in self.find(query)]
        if name == "brave":
            return as_json({"query": {}, **({"web": {"results": hits}} if hits else {})})
        return as_json({"references" if name == "baidu_api" else "results": hits})


def escape_text(text):
    return text if text.startswith("http") else escape(text)


def as_json(value, status=200):
    return status, {"Content-Type": "application/json"}, json.dumps(value)


def article(*paragraphs):
    body = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    menu = '<nav><a href="/">Home</a> <a href="/login">Sign in</a></nav>'
    return f"<html><body>{menu}<article>{body}</article><script>track()</script></body></html>"

import gzip
import re
import threading

import pytest

from app.exceptions import ToolError
from app.tool import WebSearch
from app.tool.relevance import best_passages
from app.tool.search import fetch
from app.tool.web import addresses
from app.tool.web.untrusted import OPENING
from tests.rigs.pdf import pdf_of
from tests.rigs.search_engines import article

CHINESE = "长江是中国最长的河流，全长约六千三百公里，发源于青藏高原，最后注入东海。"


@pytest.fixture
def read(engines, start):
    async def read(*urls, query="tea", **settings):
        engines.find = lambda query: [(url, "Title", "") for url in urls]
        use = await start(engine="searxng", **{"fetch_timeout": 60, **settings})
        return await use(WebSearch(), query=query, fetch_content=True, num_results=20)

    return read


async def test_pages_come_as_clean_text_whatever_their_format(engines, read):
    prose = "Tea is made by pouring <b>hot</b> water over the cured leaves of the plant. " * 5
    gbk = article(CHINESE).encode("gbk")
    found = await read(
        engines.add("/page", article(prose)),
        engines.add("/declared", gbk, content_type="text/html; charset=gbk"),
        engines.add("/undeclared", gbk, content_type="text/html"),
        engines.add("/paper", pdf_of("First", "Second"), content_type="application/pdf"),
        engines.add(
            "/moved", "", 302, location=engines.add("/a", "x<y", content_type="text/plain")
        ),
    )
    page, declared, undeclared, paper, moved = (result.raw_content for result in found.results)
    assert page.startswith("Tea is made by pouring **hot** water")
    assert "Sign in" not in page
    assert "track()" not in page
    assert CHINESE in declared
    assert CHINESE in undeclared
    assert paper == "## Page 1\n\nFirst\n\n## Page 2\n\nSecond"
    assert moved == "x<y"


async def test_pages_are_read_side_by_side(engines, read):
    everyone = threading.Barrier(5, timeout=30)

    def meet(request):
        everyone.wait()
        return 200, {"Content-Type": "text/plain"}, "Met."

    found = await read(*(engines.add(f"/{number}", meet) for number in range(5)))
    assert [result.raw_content for result in found.results] == ["Met."] * 5


async def test_a_page_that_cannot_be_read_says_why(engines, read):
    found = await read(
        f"{engines.url}/gone",
        engines.add("/big", "x" * 50_001),
        engines.add("/packed", gzip.compress(b"x" * 5_000_000), content_encoding="gzip"),
        engines.add("/film", b"\0\1", content_type="video/mp4"),
        engines.add("/loop", "", 302, location="/loop"),
        engines.add("/app", "<html><body><script>render()</script></body></html>"),
        engines.add("/fine", article("All is well.")),
        max_page_bytes=50_000,
    )
    assert re.findall("Page not read: (.*)", found.output) == [
        "HTTP 404",
        "larger than the limit of 50000 bytes",
        "larger than the limit of 50000 bytes",
        "it is video/mp4, not text",
        "more than 10 redirects",
        "it has no text until its scripts run; the browser can read it",
    ]
    assert "All is well." in found.results[-1].raw_content


async def test_a_page_that_hangs_is_given_up(engines, read, hang):
    found = await read(engines.add("/slow", hang), fetch_timeout=0.3)
    assert "Page not read: no answer in 0.3 s" in found.output


async def test_a_long_page_shows_its_relevant_passages_and_is_saved(engines, read, workspace):
    lines = [f"Line {number} is about the weather of the day." for number in range(5000)]
    lines[3210] = "The oolong harvest is in April."
    url = engines.add("/long", "\n".join(lines), content_type="text/plain")

    found = await read(url, query="when is the oolong harvest")

    assert len(found.output) < 11_000
    assert lines[3210] in found.output
    saved = (workspace / re.search(r"is in (\S+)\)", found.output)[1]).read_text()
    assert saved.startswith(OPENING)
    assert "\n".join(lines) in saved


def test_passages_are_found_in_chinese_too():
    text = "今天天气很好，我们去公园散步。" * 500 + CHINESE + "明天可能下雨。" * 500
    assert "六千三百公里" in best_passages(text, "长江全长多少公里", 900)


async def test_a_forbidden_host_is_refused_after_a_redirect(engines, read, monkeypatch):
    monkeypatch.setattr(addresses, "is_forbidden", lambda host: host == "localhost")
    found = await read(engines.add("/hop", "", 302, location=f"{engines.other_site}/secret"))
    assert "Page not read: Refused" in found.output
    assert not any(request.path == "/secret" for request in engines.requests)


async def test_a_name_is_refused_by_what_it_resolves_to(engines, start, monkeypatch):
    monkeypatch.setattr(addresses, "is_forbidden", lambda host: host == "127.0.0.1")
    with pytest.raises(ToolError, match="Refused"):
        await addresses.check_url(engines.other_site)

    async def resolved_harmlessly(url):
        pass

    monkeypatch.setattr(fetch, "check_url", resolved_harmlessly)
    with pytest.raises(ToolError, match="Refused"):
        await fetch.fetch_page(engines.other_site, (await start()).runtime)
    assert not engines.requests

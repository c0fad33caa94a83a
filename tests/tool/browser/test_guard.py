"""The rule for addresses is swapped for one that forbids this test's own second site."""

import pytest

from app.exceptions import ToolError
from app.tool.browser.guard import allowed_url
from app.tool.browser.visit import page_html
from app.tool.web import addresses
from app.workspace import Workspace


@pytest.fixture
def forbidden(site, monkeypatch):
    monkeypatch.setattr(addresses, "is_forbidden", lambda host: host == "localhost")
    site.add("/secret", "<p>credentials")
    yield f"{site.other_site}/secret"
    assert "/secret" not in [request.path for request in site.requests]


@pytest.fixture
def outside(tmp_path):
    path = tmp_path / "private.txt"
    path.write_text("private words")
    return path


async def test_a_forbidden_address_is_refused_after_a_redirect_too(browser, site, forbidden):
    hop = site.add("/hop", "", status=302, location=forbidden)
    for url in (forbidden, hop):
        with pytest.raises(ToolError, match="link-local"):
            await browser("go_to_url", url=url)
        with pytest.raises(ToolError, match="link-local"):
            await page_html(browser.runtime, url)


async def test_a_page_cannot_reach_a_forbidden_address(show, browser, site, forbidden):
    site.add("/worker.js", f"fetch('{forbidden}')", content_type="text/javascript")
    await show(f"""<img src={forbidden}><iframe src={forbidden}></iframe>
        <script>fetch("{forbidden}"); new Worker("/worker.js")</script>
        <a href={forbidden} target=_blank>Tab</a><a href={forbidden}>Link</a>""")
    assert "link-local" in await browser.click('"Link"')
    await browser("go_back")
    assert "credentials" not in await browser.click('"Tab"')


async def test_files_outside_the_workspace_are_refused(show, browser, outside):
    link = browser.runtime.workspace.path / "link.txt"
    link.symlink_to(outside)
    for url in (outside.as_uri(), str(outside), link.as_uri(), "link.txt", "../x.html"):
        with pytest.raises(ToolError, match="outside the workspace"):
            await browser("go_to_url", url=url)
    await show("<input type=file>")
    for path in (str(outside), "link.txt"):
        with pytest.raises(ToolError, match="outside the workspace"):
            await browser("upload", index=browser.index("file"), path=path)


async def test_a_workspace_page_loads_its_own_files_and_no_others(browser, outside):
    folder = browser.runtime.workspace.path
    (folder / "own.js").write_text("document.title = 'own script'")
    (folder / "my page.html").write_text(f"""<script src=own.js></script>
        <iframe src={outside.as_uri()}></iframe><a href={outside.as_uri()}>Out</a>""")
    seen = await browser("go_to_url", url="my page.html")
    assert "Title: own script" in seen
    seen += await browser.click("Out") + await browser("extract_content")
    assert "outside the workspace" in seen
    assert "private words" not in seen


async def test_web_security_is_on(show, site):
    site.add("/data", "other site's data")
    state = await show(f"""<body><script>fetch("{site.other_site}/data").then((r) => r.text())
        .catch(() => "blocked").then((text) => document.body.append(text))</script>""")
    assert "\nblocked" in state


@pytest.mark.parametrize(
    "url", ["view-source:file:///x", "chrome://version", "javascript:alert(1)", "about:version"]
)
async def test_other_schemes_are_refused(workspace, url):
    with pytest.raises(ToolError, match="Refused"):
        await allowed_url(url, Workspace(workspace))


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (" example.com/a?b ", "https://example.com/a?b"),
        ("localhost:3000/app", "http://localhost:3000/app"),
        ("127.0.0.1", "http://127.0.0.1"),
        ("1password.com", "https://1password.com"),
        ("file://a.html#top", "{workspace}/a.html#top"),
        ("./a b.html", "{workspace}/a%20b.html"),
    ],
)
async def test_an_address_is_completed_as_in_an_address_bar(workspace, monkeypatch, typed, url):
    async def no_look_up(url):
        pass

    monkeypatch.setattr(addresses, "check_url", no_look_up)
    assert await allowed_url(typed, Workspace(workspace)) == url.format(
        workspace=workspace.as_uri()
    )

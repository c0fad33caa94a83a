import asyncio
import re
import threading

import pytest

from app.exceptions import ToolError
from app.tool.browser.session import session_of
from tests.rigs.browser import Driver
from tests.rigs.pdf import pdf_of


@pytest.fixture
def never(site):
    """The URL of a page that does not answer."""
    release = threading.Event()
    yield site.add("/never", lambda _: release.wait() and (200, {}, ""))
    release.set()


@pytest.mark.parametrize(("button", "answer"), [("OK", "true"), ("Cancel", "false")])
async def test_a_confirm_waits_for_the_models_answer(show, browser, button, answer):
    await show("""<button onclick="document.title = confirm('Erase all?')">Erase</button>""")
    assert "Erase all?" in await browser.click("Erase")
    with pytest.raises(ToolError, match="answer the dialog first"):
        await browser("scroll_down")
    assert f"Title: {answer}" in await browser.click(button)


async def test_alerts_are_reported_and_a_prompt_takes_text(show, browser):
    state = await show("<script>alert('Welcome'); document.write('Hi ' + prompt('Name?'))</script>")
    assert "alert: Welcome" in state
    await browser("input_text", index=browser.index("textbox"), text="Ada")
    assert "Hi Ada" in await browser.click("OK")


async def test_leaving_unsaved_work_is_asked(show, browser, site):
    await show("<button onclick='onbeforeunload = () => true'>Edit</button>")
    await browser.click("Edit")
    assert "Leave this page?" in await browser("go_to_url", url=site.page("<p>Elsewhere"))
    assert "Elsewhere" in await browser.click("OK")


async def test_a_tab_with_a_dialog_can_be_closed(show, browser):
    await show("<script>confirm('Stay?')</script>")
    assert await browser("close_tab") == "Closed tab 0."
    assert "Free" in await show("<p>Free")


@pytest.mark.parametrize(
    "opener", ["<a href=/pop target=_blank>", "<a onclick=\"window.open('/pop')\">"]
)
async def test_a_pop_up_becomes_the_current_tab_and_may_close_itself(show, browser, site, opener):
    site.add("/pop", "<button onclick=window.close()>Done</button>")
    await show(f"{opener}Open</a>")
    assert "opened tab 1" in await browser.click("Open")
    state = await browser.click("Done")
    assert "Tab 1 has closed" in state
    assert '"Open"' in state


@pytest.mark.parametrize("step", [{"action": "send_keys", "keys": "pin"}, {"action": "close_tab"}])
async def test_nothing_is_done_to_a_tab_that_came_up_unseen(show, browser, site, step):
    """The advert opens while the model is thinking."""
    site.add("/ad", "<input autofocus>")
    site.add("/now", lambda _: (200 if browser.state else 404, {}, ""))
    await show("""<input autofocus><script>setInterval(async () => {
        if ((await fetch("/now")).ok && !self.ad) self.ad = open("/ad") }, 300)</script>""")
    async with asyncio.timeout(60):
        while len(session_of(browser.runtime)._tabs.by_id) < 2:
            await asyncio.sleep(0.02)
    with pytest.raises(ToolError, match=r"(?s)Nothing was done.*1 \(current\)") as error:
        await browser(**step)
    assert "pin" not in error.value.message
    await browser(**step)


@pytest.mark.parametrize("way", ["link", "new tab", "url", "frame"])
async def test_a_pdf_is_saved_and_readable(show, browser, site, way):
    content = pdf_of("First sheet", "Total is 512")
    url = site.add("/paper", content, content_type="application/pdf")
    if way == "url":
        state = await browser("go_to_url", url=url)
    elif way == "frame":
        state = await show(f"<p>Paper<iframe src={url}></iframe>") + await browser(
            "wait", seconds=1
        )
    else:
        await show(f"<a href={url} {'target=_blank' * (way == 'new tab')}>Paper</a>")
        state = await browser.click("Paper")
    name = re.search(r"Downloaded (downloads/paper\S*\.pdf)", state)[1]
    assert "## Page 2\n\nTotal is 512" in await browser("extract_content")
    assert "Total is 512" in await browser("find", text="total")
    assert (browser.runtime.workspace.path / name).read_bytes() == content


async def test_a_pdf_in_the_workspace_is_read_and_a_broken_one_says_so(browser):
    (browser.runtime.workspace.path / "own.pdf").write_bytes(pdf_of("Local words"))
    (browser.runtime.workspace.path / "broken.pdf").write_bytes(b"%PDF-1.4 cut")
    assert "Local words" in await browser("go_to_url", url="own.pdf")
    with pytest.raises(ToolError, match="cannot be read"):
        await browser("go_to_url", url="broken.pdf")


async def test_downloads_stay_in_their_folder_and_replace_nothing(show, browser, site):
    site.add("/get", "a,b", content_disposition='attachment; filename="../../list.csv"')
    await show("""<a href=/get>Get</a><button onclick="Object.assign(document.createElement('a'),
        {download: 'made.txt', href: self.URL.createObjectURL(new Blob(['x']))}).click()"
        >Make</button>""")
    assert "list.csv (3 bytes)" in await browser.click("Get")
    assert "list-2.csv (3 bytes)" in await browser.click("Get")
    assert "Downloaded downloads/made.txt" in await browser.click("Make")
    saved = browser.runtime.workspace.path.glob("downloads/*list*.csv")
    assert [path.read_text() for path in saved] == ["a,b", "a,b"]


async def test_a_download_that_breaks_off_is_reported(browser, site):
    url = site.add("/cut.zip", "abc", content_type="application/zip", content_length=9999)
    assert "cut.zip failed" in await browser("go_to_url", url=url)
    assert not list(browser.runtime.workspace.path.glob("downloads/cut*"))


async def test_http_and_network_errors_are_reported(show, browser, site):
    assert "HTTP status 404" in await browser("go_to_url", url=f"{site.url}/missing")
    with pytest.raises(ToolError, match="ERR_TOO_MANY_REDIRECTS"):
        await browser("go_to_url", url=site.add("/loop", "", status=302, location="/loop"))
    assert "Fine" in await show("<p>Fine")


async def test_a_server_that_never_answers_is_given_up(browser, never):
    browser.runtime.settings.browser_config.timeout = 1
    with pytest.raises(ToolError, match="no answer within 1 s"):
        await browser("go_to_url", url=never)
    assert "Tabs: 0 (current)" in await browser("wait", seconds=0)


async def test_a_frozen_page_is_closed_and_the_next_one_works(show, browser):
    await show("<button onclick='while (true);'>Freeze</button>")
    browser.runtime.settings.browser_config.timeout = 0.5
    assert "stopped responding" in await browser.click("Freeze")
    browser.runtime.settings.browser_config.timeout = 30
    assert "Alive" in await show("<p>Alive")


async def test_sub_agents_have_their_own_tabs(show, browser, site, shared_run):
    await show("<p>Mine")
    async with shared_run.child("other") as runtime:
        other = Driver(runtime)
        with pytest.raises(ToolError, match="No page is open"):
            await other("refresh")
        assert "Tabs: 0 (current)\n" in await other("go_to_url", url=site.page("<p>Theirs"))
    assert "Mine" in await browser("refresh")

import json
import re
import subprocess
import sys

from app.agent import BrowserAgent
from app.config import LLMSettings
from app.llm import LLM
from app.tool.browser.visit import page_html
from app.tool.browser_use_tool import BrowserUseTool
from tests.rigs.model_server import ModelServer, call
from tests.rigs.search_engines import Engines


async def test_many_looks_at_a_huge_page_fit_a_small_window(browser, site):
    words = "and some words that fill the line " * 4
    rows = "".join(f"<tr><td>{number} {words * (number < 50)}" for number in range(20_000))
    url = site.page(f"""<button onclick="this.after(location.search)">More</button>
        <table style="table-layout:fixed;width:100%">{rows}<tr><td>The code is XK-42</table>""")

    def steps():
        for visit in range(5):
            yield call("browser_use", action="go_to_url", url=f"{url}?{visit}")
            request = yield call("browser_use", action="wait", seconds=0)
            index = re.findall(r'\[(\d+)\] button "More"', request.messages[-1]["content"])[0]
            yield call("browser_use", action="click_element", index=int(index))
        request = yield call("browser_use", action="find", text="the code")
        yield re.findall(r"The code is ([\w-]+)", request.messages[-1]["content"])[0]

    script = steps()
    turns = iter([next(script)])

    def model(request):
        return (next(turns, None) or script.send(request)) if request.tools else "A summary."

    with ModelServer(model, window=16_000) as server:
        llm = LLM(llm_config=LLMSettings(**server.settings("chat", context_window=16_000)))
        agent = BrowserAgent(llm=llm, runtime=browser.runtime)
        assert await agent.run("What is the code?") == "XK-42"
    assert not server.refused
    assert not any(message.is_error for message in agent.messages)
    assert server.requests[-1].text.count("Scroll:") < 10  # of 16: the old ones have collapsed


async def test_the_helper_gives_the_state_of_the_agents_tab(show, browser, site):
    helper = BrowserAgent(llm=object(), runtime=browser.runtime).browser_context_helper
    assert await helper.get_browser_state() is None
    await show("<title>Shop</title><button>Buy</button>")
    assert await helper.get_browser_state() == {
        "url": f"{site.url}/page0",
        "title": "Shop",
        "tabs": [{"page_id": 0, "url": f"{site.url}/page0"}],
        "interactive_elements": '[1] button "Buy"',
        "scroll_info": {"pixels_above": 0, "pixels_below": 0, "total_height": 900},
        "viewport_height": 900,
    }
    assert "Buy" in await helper.format_next_step_prompt()
    await helper.cleanup_browser()
    assert await helper.get_browser_state() is None


async def test_web_search_lists_results_and_opens_the_first(browser):
    with Engines() as engines:
        engines.add("/about", "<button>On the page</button>")
        browser.runtime.settings.search_config = engines.settings(engine="searxng").search_config
        state = await browser("web_search", query="otters")
    assert "About otters" in state
    assert 'button "On the page"' in state


async def test_a_pages_html_is_read_without_touching_the_agents_tabs(show, browser, site):
    await show("<p>Mine")
    url = site.page("<body><script>confirm('?'); document.body.append(6 * 7)</script>")
    assert "</script>42" in await page_html(browser.runtime, url)
    assert "Tabs: 0 (current)\n" in await browser("wait", seconds=0)


def test_offering_the_tool_costs_little():
    assert len(json.dumps(BrowserUseTool().to_param(), separators=(",", ":"))) < 1650
    program = "import sys, app.agent.browser; sys.exit('playwright' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)

import json
import re

import pytest
from markdown_it import MarkdownIt

from app.agent.research import ResearchAgent
from app.exceptions import ContentRefused, LimitReached, ModelError, ToolError
from app.llm.reply import Reply
from app.llm.scripted import ScriptedLLM, call
from app.schema import Message, Usage
from app.tool import DeepResearch
from app.tool.research.evidence import ResearchInsight, find_quote
from app.tool.research.report import write_report
from app.tool.web.untrusted import OPENING

FACTS = {
    "height": "The Orla lighthouse is 41 metres tall.",
    "age": "The Orla lighthouse was first lit in 1867.",
    "keeper": "Its last keeper left the island in 1983.",
}


@pytest.fixture(autouse=True)
def library(engines):
    """A search for a topic finds that topic's page."""
    for topic, fact in FACTS.items():
        engines.add(f"/{topic}", f"Welcome. {fact} Come again.", content_type="text/plain")
    engines.find = lambda query: [(f"{engines.url}/{t}", t.title(), "") for t in query.split()]


def model(messages):
    """Quotes each page truly, and makes up a second finding."""
    request = messages[-1].content
    if request.startswith("Plan the web searches"):
        return 'Sure!\n```json\n{"queries": ["height", "age gone height"]}\n```'
    if "numbered evidence" in request:
        return "It is tall [1]. It is old [2]. It is haunted [9]. See [this](http://made.test/up)."
    fact = next(fact for fact in FACTS.values() if fact in request)
    findings = [
        {"quote": fact.upper(), "claim": "So it says.", "relevance": 0.9},
        {"quote": "The Orla lighthouse is made of gold.", "claim": "Golden."},
    ]
    return json.dumps({"findings": findings, "follow_up": ["keeper", "Height"]})


@pytest.fixture
async def research(start):
    use = await start(engine="searxng")

    async def research(script=model, **arguments):
        use.runtime.llm = research.llm = ScriptedLLM(script)
        return await use(DeepResearch(), query="Orla lighthouse?", **arguments)

    research.runtime = use.runtime
    return research


def links_and_html(markdown):
    html = MarkdownIt().render(markdown)
    return re.findall(r'(?:href|src)="([^"]*)"', html), set(re.findall(r"<(\w+)", html))


async def test_every_citation_is_a_fetched_page_with_its_own_words(engines, research, workspace):
    result = await research()

    pages = {f"{engines.url}/{topic}": fact.rstrip(".") for topic, fact in FACTS.items()}
    assert {insight.source_url: insight.quote for insight in result.insights} == pages
    assert (sorted(result.visited_urls), result.depth_reached) == (sorted(pages), 2)
    report = (workspace / "research-orla-lighthouse.md").read_text()
    assert sorted(links_and_html(report)[0]) == sorted(pages)
    assert "It is tall [1]. It is old [2]." in report
    assert not re.search("gold|haunted|made.test", report, re.IGNORECASE)
    assert "/gone was left out: HTTP 404" in report
    assert sum(request.path == "/height" for request in engines.requests) == 1
    assert len(engines.asked("searxng")) == 3
    assert all(request[0].content.startswith(OPENING) for request in research.llm.requests[1:])


async def test_depth_and_number_of_insights_are_limited(research):
    result = await research(max_depth=1, max_insights=1)
    assert (result.depth_reached, len(result.visited_urls), len(result.insights)) == (1, 2, 1)
    assert "It is old" not in result.output


async def test_the_time_limit_keeps_what_was_found(engines, research, hang):
    engines.add("/keeper", hang)
    result = await research(time_limit_seconds=6)
    assert len(result.insights) == 2
    assert "time limit was reached" in result.output


async def test_the_token_limit_holds(research):
    def costly(messages):
        return Reply(Message.assistant_message(model(messages)), Usage(input_tokens=750))

    result = await research(costly, max_tokens=3200)
    assert research.runtime.usage.input_tokens == 3000
    assert "token limit was reached" in result.output
    assert "It is tall [1]" in result.output


async def test_a_page_that_moderation_refuses_is_left_out_with_a_note(research):
    refused = ContentRefused("Moderation refused it.")
    result = await research(lambda m: refused if "1867" in m[-1].content else model(m))
    assert "/age was left out: Moderation refused it." in result.output
    assert sum("1867" in request[-1].content for request in research.llm.requests) == 1


async def test_findings_are_saved_when_the_model_fails_for_good(research, workspace):
    with pytest.raises(ModelError):
        await research(lambda m: ModelError("No quota.") if "1983" in m[-1].content else model(m))
    assert "41 metres" in (workspace / "research-orla-lighthouse.md").read_text()


async def test_the_runs_budget_covers_research(research):
    research.runtime.settings.limits.max_tokens = 10
    with pytest.raises(LimitReached):
        await research()
    assert len(research.llm.requests) == 1


async def test_no_evidence_is_an_error_with_the_reason(engines, research, workspace):
    engines.answer("searxng", "", 429)
    with pytest.raises(ToolError, match="searxng: HTTP 429"):
        await research(lambda messages: "I know no JSON.")
    assert "q=Orla+lighthouse" in engines.requests[0].path
    assert not list(workspace.glob("*.md"))


async def test_the_research_agent_delivers_the_report(start):
    def script(messages):
        if messages[0].role != "system":
            return model(messages)
        return "41 metres." if messages[-1].role == "tool" else call("deep_research", query="Orla")

    agent = ResearchAgent(llm=ScriptedLLM(script), runtime=(await start(engine="searxng")).runtime)
    assert await agent.run("How tall is the Orla lighthouse?") == "41 metres."
    assert [path.rpartition("/")[2] for path in agent.result.files] == ["research-orla.md"]


@pytest.mark.parametrize(
    ("quote", "page", "found"),
    [
        (
            '"it\'s a TALL white tower."',
            "Yes, it’s a **tall**\nwhite tower.",
            "it’s a tall white tower",
        ),
        ("全长约六千三百公里", "长江全长约六千三百公里。", "全长约六千三百公里"),
        ("5 million people live here", "15 million people live here", None),
        ("5 million people live here", "1.5 million people live here", None),
        ("5 degrees in the winter", "It is -5 degrees in the winter", None),
        ("the tower's height is 41", "the tower's height is 41.5 m", None),
        ("legal to climb the tower", "illegal to climb the tower", None),
        ("the tower is ... open on Sunday", "the tower is not open on Sunday", None),
        ("the", "the tower", None),
    ],
)
def test_a_quotation_must_be_on_the_page(quote, page, found):
    assert find_quote(quote, page) == found


def test_text_from_pages_and_the_model_stays_text_in_the_report():
    hostile = "![x](//leak.test/a b) [y](<//leak.test>) <img src=//leak.test> \\<b> [1]"
    insight = ResearchInsight(
        content=hostile, quote=hostile, source_url="http://site.test/a_(b)", source_title=hostile
    )
    summary = f"{hostile}\n\n[1]: //leak.test\n\n![z][1]"
    links, tags = links_and_html(write_report(hostile, summary, [insight], [hostile]))
    assert links == ["http://site.test/a_%28b%29"]
    assert not {"img", "b"} & tags

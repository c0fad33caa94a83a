"""Replays, and through them the rendering that they share with the page."""

import asyncio
import base64
import io
import json
import random
import re
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from app.llm.scripted import call
from app.runs.catalog import journal_of
from app.runs.replaying import replay
from app.tool import PlanningTool, ToolResult, tool
from tests.rigs.command import ROOT, openmanus
from tests.rigs.runs import agent_with, cut_after, run_steps

MARKUP = "</script><!--<script>window.ran=1</script><img src=x onerror='window.ran=1'>"
KEY = "sk-configured-after-the-run-1234"


def finish(work):
    """Playwright has this thread's event loop."""
    with ThreadPoolExecutor() as threads:
        return threads.submit(asyncio.run, work).result()


def record(script, *tools, task="Work", **fields):
    agent = agent_with(script, *tools, **fields)
    finish(agent.run(task))
    return agent.runtime.run_id


def show(page, run_id):
    path = Path("replay.html").absolute()
    path.write_text(replay(run_id), encoding="utf-8")
    page.goto(path.as_uri())


def contents(text):
    return json.loads(re.search('id="run">(.*?)</script>', text)[1])


def test_one_file_shows_the_whole_run_and_loads_nothing(page, workspace):
    Image.new("RGB", (30, 20)).save(picture := io.BytesIO(), "png")

    @tool
    async def python_execute(code: str) -> ToolResult:
        (workspace / "chart.png").write_bytes(picture.getvalue())
        (workspace / "site.html").write_text(MARKUP)
        return ToolResult(output=MARKUP, base64_image=base64.b64encode(picture.getvalue()).decode())

    script = [
        call("planning", command="create", title="The plan", steps=[MARKUP]),
        call("python_execute", code="draw(1)"),
        f"{MARKUP}\n\n![chart]({workspace.as_uri()}/chart.png)",
    ]
    record(script, python_execute, PlanningTool(), task=MARKUP, workspace=workspace)
    written = Path(openmanus("replay", "last").stdout.strip())
    assert stat.S_IMODE(written.stat().st_mode) == 0o600
    loaded, complaints = [], []
    page.on("request", lambda request: loaded.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(written.as_uri())

    expect(page.locator(".user, .plan li, .said p:first-child")).to_have_text([MARKUP] * 3)
    expect(page.locator(".facts")).to_have_text(re.compile(r"3 steps · [\d,]+ tokens · \$0.00"))
    page.locator(".call").get_by_text("Python").click()
    expect(page.locator(".call .terminal")).to_have_text(MARKUP)
    expect(page.locator(".call .code")).to_have_text("draw(1)")
    for image in (".call img", ".said img"):
        expect(page.locator(image)).to_have_js_property("naturalWidth", 30)
    page.get_by_role("button", name="site.html", exact=True).click()
    expect(page.locator(".preview")).to_have_text(MARKUP)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.path().read_text() == MARKUP
    assert (page.evaluate("window.ran"), complaints, loaded) == (None, [], [written.as_uri()])


def test_it_holds_no_secret_no_private_path_and_only_the_files_that_the_run_wrote(
    workspace, monkeypatch
):
    (workspace / "diary.txt").write_text("Mine")
    files = {
        "notes.txt": f"key {KEY}".encode(),
        "wide.txt": KEY.encode("utf-16"),
        "data.bin": b"\xff" + KEY.encode(),
        ".env": b"PASSWORD=unknown",
        "big.bin": bytes(5_000_001),
    }

    @tool
    async def write() -> str:
        for name, content in files.items():
            (workspace / name).write_bytes(content)
        (workspace / "link").symlink_to("diary.txt")
        return f"{KEY} is in {workspace}/notes.txt"

    run_id = record([call("write"), "Done."], write, task=f"Use {KEY}", workspace=workspace)
    (workspace / "notes.txt").write_text("Changed later")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert openmanus("replay", run_id, "-o", "out.html").returncode == 0

    text = Path("out.html").read_text()
    assert "[secret] is in /workspace/notes.txt" in text
    assert not [each for each in (KEY, str(workspace.parent), "diary") if each in text]
    held = {file["path"]: file.get("content") for file in contents(text)["files"]}
    assert held == dict.fromkeys(files) | {"notes.txt": base64.b64encode(b"key [secret]").decode()}


def test_the_command_overwrites_nothing_and_needs_no_web_extra():
    run_id = record(["Done."])
    Path("mine.html").write_text("Mine")
    refused = openmanus("replay", run_id, "-o", "mine.html")
    assert (refused.returncode, Path("mine.html").read_text()) == (2, "Mine")
    assert "--force" in refused.stderr
    assert "Cannot write" in openmanus("replay", run_id, "-o", "no/folder.html").stderr
    assert openmanus("replay", "no-such-run").returncode == 2

    program = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); sys.modules['fastapi'] = None;"
        "from app.cli import main; main()"
    )
    arguments = ["replay", run_id, "-o", "mine.html", "--force"]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True)
    assert contents(Path("mine.html").read_text())["status"] == "success"


def test_a_call_that_was_killed_is_shown_as_unknown(page, workspace):
    run_id = finish(run_steps(workspace, lambda: None))
    cut_after(journal_of(run_id), "tool_started")
    show(page, run_id)
    expect(page.locator(".call .outcome")).to_have_text("outcome unknown")
    expect(page.get_by_role("status")).to_have_text("Stopped")


def test_a_thousand_steps_build_only_what_is_open(page):
    @tool
    async def count(number: int) -> str:
        return f"line {number}\n" * 50

    script = [*(call("count", number=number) for number in range(1000)), "Done."]
    show(page, record(script, count, max_steps=1001))
    expect(page.locator(".call")).to_have_count(1000)
    assert page.locator(".terminal").count() == 1
    page.get_by_label("Call to show").fill("499")
    expect(page.locator(".panel .terminal")).to_contain_text("line 499")


LINK = '<a href="{0}" target="_blank" rel="noopener noreferrer" title="{0}">{1}</a>'.format
MARKDOWN = {
    "# A *b*\nc\nd": "<h1>A <em>b</em></h1><p>c<br>d</p>",
    "**a *b* c** `*d*`": "<p><strong>a <em>b</em> c</strong> <code>*d*</code></p>",
    r"my_file_name, 2*3*4, a * b * c, \*d\*": "<p>my_file_name, 2*3*4, a * b * c, *d*</p>",
    "**注意：**这是*重点*": "<p><strong>注意：</strong>这是<em>重点</em></p>",
    "3. a\n   - b\n\n4. c": '<ol start="3"><li><p>a</p><ul><li><p>b</p></li></ul></li>'
    "<li><p>c</p></li></ol>",
    "> a\n> b\n\n---": "<blockquote><p>a<br>b</p></blockquote><hr>",
    "a | b\n-|-:\n1 \\| 2 | 3": '<div class="grid"><table><thead><tr><th>a</th>'
    '<th class="right">b</th></tr></thead><tbody><tr><td>1 | 2</td><td class="right">3</td></tr>'
    "</tbody></table></div>",
    "(http://a.test/b_(c)).": f"<p>({LINK('http://a.test/b_(c)', 'http://a.test/b_(c)')}).</p>",
    '[[1]](https://a.test "t")': f"<p>{LINK('https://a.test', '[1]')}</p>",
    "[a](JavaScript:b()) <b>&amp;": "<p>a &lt;b&gt;&amp;</p>",
}


def answers(page, texts):
    agent = agent_with(list(texts))
    for _ in texts:
        finish(agent.run("Say"))
    show(page, agent.runtime.run_id)
    expect(page.locator(".ending")).to_have_count(len(texts))
    return page.locator(".said > .markdown")


def test_markdown_as_models_write_it(page):
    shown = answers(page, MARKDOWN).evaluate_all("all => all.map(each => each.innerHTML)")
    assert dict(zip(MARKDOWN, shown, strict=True)) == MARKDOWN


def test_no_markdown_breaks_the_page_or_makes_a_link_that_is_not_to_the_web(page):
    marks = ["*", "**", "_", "`", "```", "[", "]", "](", "![", "(", ")", "|", "-", "> ", "- "]
    pieces = [*marks, "\n", "\n", " ", "a", "1. ", "#", "<", "\\", "javascript:", "http://a.test"]
    pick = random.Random(1).choices
    texts = ["".join(pick(pieces, k=20_000)), *(f"{each * 20_000}a" for each in pieces)]
    links = answers(page, texts).locator("a")
    assert set(
        links.evaluate_all("all => all.map(each => each.getAttribute('href').slice(0, 7))")
    ) == {"http://"}

import io
import json
import re
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.rigs.browser import OFFLINE_FLAGS, Site
from tests.rigs.command import configure, openmanus
from tests.rigs.model_server import Cut, ModelServer, call
from tests.rigs.web_server import WebServer

WAIT = "until [ -e go ]; do sleep 0.05; done"
SETTINGS = f"""
[server]
max_upload_mb = 1
[approvals]
python_execute = "ask"
[browser]
headless = true
extra_chromium_args = {json.dumps(OFFLINE_FLAGS)}
"""


@pytest.fixture
def model():
    with ModelServer() as server:
        configure(server, SETTINGS)
        yield server
    assert not server.refused


@pytest.fixture
def web(model):
    with WebServer() as server:
        yield server


@pytest.fixture
def begin(page, model, web):
    """Types a task into the page, for a model that gives these replies."""

    def begin(*replies, files=None, agent="manus", script=None):
        model.script = script or iter(replies)
        page.goto(web.link)
        page.get_by_label("Agent").select_option(agent)
        attach(page, files or {})
        say(page, "The task")
        page.wait_for_url("**/#run=*")
        return page.url.partition("#run=")[2]

    return begin


def attach(page, files):
    given = [{"name": name, "mimeType": "", "buffer": content} for name, content in files.items()]
    page.locator("input[type=file]").set_input_files(given)


def say(page, text):
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def wait_until(page, status):
    expect(page.get_by_role("status")).to_have_text(status)


def open_file(page, name):
    page.get_by_role("button", name="Files", exact=False).and_(page.locator(".tab")).click()
    page.locator(".listing").get_by_title(name, exact=True).click()
    return page.locator(".preview")


def release(web, run_id):
    Path(web.http.get(f"/tasks/{run_id}").json()["workspace"], "go").touch()


def png():
    Image.new("RGB", (30, 20), "teal").save(file := io.BytesIO(), "png")
    return file.getvalue()


def test_a_run_with_its_steps_files_follow_up_fork_and_delete(page, begin, model):
    edit = {"path": "notes.md", "old_str": "# Old", "new_str": "# New"}
    files = {
        "notes.md": b"# Old\n\n![chart](<my chart.png>)",
        "my chart.png": png(),
        "销售 #1.csv": '\ufeffSales\r\n\r\n地区;Sum\r\n"a;""b""";1,5\r\nc;2\r\n'.encode(),
    }
    first = begin(
        call("bash", command="echo $((6 * 7))"),
        call("str_replace_editor", command="str_replace", **edit),
        "See ![it](my%20chart.png) and [the notes](./notes.md).",
        "A second answer.",
        "The fork's answer.",
        files=files,
    )
    conversation, panel = page.get_by_label("Conversation"), page.locator(".panel")
    expect(panel.get_by_role("heading", name="New")).to_be_visible()  # opened by itself
    for part in (conversation, panel):
        expect(part.locator("img")).to_have_js_property("naturalWidth", 30)
    expect(conversation.locator(".attached .chip")).to_have_text(list(files))

    conversation.get_by_text("Edit", exact=True).click()
    expect(conversation.locator(".removed, .added")).to_have_text(["- # Old", "+ # New"])
    press(page, "Activity")
    press(page, "Previous call")
    expect(panel.locator(".terminal")).to_contain_text("42")

    preview = open_file(page, "销售 #1.csv")
    expect(preview.locator("th, td")).to_have_text(["地区", "Sum", 'a;"b"', "1,5", "c", "2"])
    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.path().read_bytes() == files["销售 #1.csv"]

    say(page, "More")
    expect(conversation.locator(".said").last).to_have_text("A second answer.")
    page.reload()
    expect(conversation.locator(".user")).to_have_text(["The task", "More"])
    expect(conversation.locator(".said")).to_have_count(2)

    conversation.get_by_text("Shell").click()
    press(page, "Fork after this step")
    say(page, "Differently")
    expect(conversation.locator(".said")).to_have_text(["The fork's answer."])
    expect(conversation).to_contain_text(f"Forked from {first} after step 1")
    expect(open_file(page, "notes.md").get_by_role("heading")).to_have_text("Old")
    expect(page.locator(".runs a")).to_have_count(2)

    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Delete")
    expect(page.locator(".runs a")).to_have_count(1)


def test_streamed_text_stop_resume_and_steering(page, begin, web, model):
    words = "One two three four five six seven eight nine ten. " * 4
    run_id = begin(Cut(words, stall=100), call("bash", command=WAIT), "Heard.")
    expect(page.locator(".draft")).to_contain_text("One two")
    press(page, "Stop")
    wait_until(page, "Stopped")

    press(page, "Resume")
    expect(page.locator(".panel .terminal")).to_contain_text(WAIT)
    say(page, "Use metres")
    expect(page.locator(".user").last).to_have_text("Use metres")
    release(web, run_id)
    wait_until(page, "Done")
    assert model.requests[-1].last == "Use metres"


def test_a_question_and_approvals(page, begin, model):
    begin(
        call("ask_human", inquire="Which city?"),
        call("python_execute", code="print('first')  # \u202e"),
        call("python_execute", code="print(6 * 7)"),
        "Finished.",
    )
    expect(page.locator(".said")).to_have_text(["Which city?"])
    wait_until(page, "Waiting for you")
    say(page, "Oslo")

    card = page.get_by_label("Approval")
    expect(card).to_contain_text(r"print('first')  # \u202e")
    page.get_by_label("Message").fill("Not that one")
    press(page, "Refuse")
    expect(card).to_contain_text("print(6 * 7)")
    assert "Not that one" in model.requests[-1].text
    press(page, "Allow")
    wait_until(page, "Done")
    assert model.requests[-1].last.strip() == "42"
    expect(page.locator(".call .outcome").first).to_have_text("refused")
    expect(page.locator(".user")).to_have_text(["The task", "Oslo", "Not that one"])


def test_a_flow_shows_its_live_plan_and_the_browser_that_the_model_did_not_see(
    page, begin, web, model
):
    def step(request):
        if request.tools == ["planning"]:
            return call("planning", command="create", title="Trip", steps=["Look", "Wait"])
        is_fresh = "bash" in request.tools and request.messages[-1]["role"] != "tool"
        if is_fresh and "Looked" not in request.text:
            return call("browser_use", action="go_to_url", url="page.html")
        if is_fresh:
            return call("bash", command=WAIT)
        return call("terminate", status="success", answer="Looked.")

    run_id = begin(files={"page.html": b"<h1>Hello</h1>"}, agent="flow", script=step)
    expect(page.locator(".dock .plan summary")).to_have_text("Wait1/2")
    expect(page.locator(".transcript .plan .completed")).to_have_text(["Look"])
    expect(page.locator(".panel .terminal")).to_contain_text(WAIT)
    press(page, "Previous call")
    expect(page.locator(".panel .screen img")).to_have_js_property("naturalWidth", 1280)
    release(web, run_id)
    wait_until(page, "Done")
    assert not any(each.get("images") for request in model.requests for each in request.messages)


def test_text_from_the_model_tools_and_files_stays_text(page, begin):
    with Site() as site:
        markup = f'<img src="{site.url}/tag" onerror="window.ran=1"><script>window.ran=1</script>'
        text = (
            f"{markup} ![remote]({site.url}/image) ![other](//127.0.0.1/x.png)"
            " [a](javascript:window.ran=1) [b](data:text/html,x) ![c](../../../info)"
        )
        drawing = f'<svg xmlns="http://www.w3.org/2000/svg"><image href="{site.url}/svg"/></svg>'
        files = {"a.md": text, "a.csv": f"h,i\n1,{markup}", "a.svg": drawing}
        begin(
            call("bash", command=f"echo '{markup}' | tee '<b>.txt'"),
            text,
            files={name: content.encode() for name, content in files.items()},
        )
        wait_until(page, "Done")
        expect(page.locator(".said")).to_contain_text(markup)
        expect(page.locator(".panel .terminal")).to_contain_text(markup)
        for name in ("a.md", "a.csv", "<b>.txt"):
            expect(open_file(page, name)).to_contain_text(markup)
        expect(open_file(page, "a.svg").locator("img")).to_have_attribute(
            "src", re.compile("^data:")
        )
        links = page.locator(".said a").evaluate_all("all => all.map(each => each.href)")
        assert links == [f"{site.url}/tag", f"{site.url}/image"]
        assert not page.locator(".said img, .said button").count()
        assert page.evaluate("window.ran") is None
        assert not site.requests


def test_a_previewed_site_runs_and_reaches_neither_the_api_nor_the_token(page, begin, web):
    files = {
        "index.html": b"<button id=score>0</button><script src=game.js></script>",
        "game.js": b"score.onclick = () => ++score.textContent",
    }
    begin("Built.", files=files)
    wait_until(page, "Done")
    score = open_file(page, "index.html").frame_locator("iframe").locator("#score")
    expect(score).to_be_visible()
    page.frames[1].wait_for_load_state()
    score.click()
    expect(score).to_have_text("1")

    site, api = page.frames[1], web.link.partition("/#")[0]
    attempt = "async work => { try { return String(await eval(work)) } catch { return 'refused' } }"
    with_token = json.dumps({"headers": {"Authorization": f"Bearer {web.token}"}})
    for work in (
        "parent.sessionStorage.token",
        "parent.location.href",
        f"top.location = '{api}/docs'",
        f"fetch('{api}/tasks', {with_token})",
        f"fetch('{api}/tasks', {{method: 'POST', mode: 'no-cors', body: '{{}}'}})",
    ):
        assert site.evaluate(attempt, work) == "refused", work
    assert site.evaluate(f"fetch('/tasks', {with_token}).then(answer => answer.status)") == 404
    for known in ("location", "document.referrer", "document.cookie", "sessionStorage"):
        assert web.token not in site.evaluate(attempt, f"JSON.stringify({known})")
    assert web.token not in page.url
    assert page.evaluate("sessionStorage.token") == web.token
    expect(score).to_have_text("1")


def test_keyboard_input_method_upload_limit_theme_and_phone_width(page, web, model):
    model.script = iter([call("bash", command="echo " + "wide" * 200), "| a |\n|---|\n| b |"])
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(web.link)
    message = page.get_by_label("Message")
    expect(message).to_be_focused()
    attach(page, {"big.bin": bytes(1_500_000)})
    expect(page.get_by_role("alert")).to_contain_text("can carry 1 MB")

    input_method = page.context.new_cdp_session(page)
    input_method.send(
        "Input.imeSetComposition", {"text": "ni", "selectionStart": 2, "selectionEnd": 2}
    )
    input_method.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter"})
    input_method.send("Input.insertText", {"text": "你好"})
    message.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})  # as Safari sends it
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("there")
    page.keyboard.press("Enter")
    wait_until(page, "Done")
    assert [task["prompt"].split() for task in web.http.get("/tasks").json()] == [["你好", "there"]]

    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".call .terminal")).to_be_visible()
    widths = "[document.documentElement, ...document.querySelectorAll('.scroller')]"
    assert page.evaluate(f"{widths}.map(each => each.scrollWidth)") == [360, 360]
    page.get_by_role("button", name="Activity and files").press("Enter")
    expect(page.locator(".panel .terminal")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    expect(message).to_be_focused()

    press(page, "Runs")
    expect(page.locator("body")).to_have_css("background-color", "rgb(252, 252, 250)")
    press(page, "Light or dark")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(25, 27, 28)")


def test_it_says_how_to_get_in_and_how_to_set_a_model(page):
    with WebServer() as web:
        page.goto(web.link.partition("#")[0])
        page.get_by_label("Link or token").fill(web.link)
        page.keyboard.press("Enter")
        expect(page.locator(".problem")).to_contain_text("--model local")

        page.goto(f"{web.url}/docs")
        expect(page.get_by_role("heading", name="POST/tasks/{task_id}/fork")).to_be_visible()


def test_it_shows_a_run_from_the_terminal_and_carries_on_after_a_restart(page, model):
    model.script = iter(["From the terminal.", "After the restart."])
    assert openmanus("-p", "Typed there").returncode == 0
    with WebServer() as web:
        page.goto(web.link)
        page.get_by_role("link", name="Typed there").click()
        expect(page.locator(".said")).to_have_text(["From the terminal."])
    say(page, "Kept")
    expect(page.locator(".dock")).to_contain_text("The server cannot be reached. Trying again")
    expect(page.get_by_label("Message")).to_have_value("Kept")
    with web:
        expect(page.locator(".dock")).not_to_contain_text("Trying again")
        page.keyboard.press("Enter")
        expect(page.locator(".said")).to_have_text(["From the terminal.", "After the restart."])


def test_a_programs_line_shows_what_it_does_and_not_what_it_loads(page, begin):
    opening = "import json\ndata = json.load(open('a.json'))\n"
    programs = [f"{opening}n = len(data)\nprint(n)", f"{opening}# Sum them\nprint(sum(data))"]
    begin(*(call("python_execute", code=code) for code in programs), "3", files={"a.json": b"[3]"})
    press(page, "Allow")
    expect(page.locator(".call .gist")).to_have_text(["n = len(data); print(n)", "Sum them"])

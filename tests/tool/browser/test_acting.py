import pytest

from app.exceptions import ToolError
from app.tool.browser.controls import key_presses

SAY = "document.title = this.textContent"


async def test_an_index_stays_with_its_node_when_others_appear(show, browser):
    await show(f"""<input oninput="row.prepend(extra.content.cloneNode(true))"><div id=row>
        <button onclick="{SAY}">Submit</button></div>
        <template id=extra><button onclick="{SAY}">Delete</button></template>""")
    submit = browser.index("Submit")
    assert "Delete" in await browser("input_text", index=browser.index("textbox"), text="a")
    assert "Title: Submit" in await browser("click_element", index=submit)


@pytest.mark.parametrize(
    "change",
    ["b.textContent = 'Delete'", "b.replaceWith(b.cloneNode(true))", "location.reload()"],
    ids=["reused", "replaced", "reloaded"],
)
async def test_a_stale_index_is_an_error_and_clicks_nothing(show, browser, change):
    await show(f"""<input oninput="{change}"><button id=b onclick="{SAY}">Submit</button>""")
    submit = browser.index("Submit")
    await browser("input_text", index=browser.index("textbox"), text="a")
    with pytest.raises(ToolError, match="stale") as error:
        await browser("click_element", index=submit)
    assert "] button" in error.value.message
    assert "Title:" not in error.value.message


@pytest.mark.parametrize(
    ("row", "old", "new"),
    [
        ("<table><tr><td>1<td id=who>{}<td>{}</table>", "Ada", "Bob"),
        ("<ul><li><b id=who>{}</b>{}</ul>", "#101", "#102"),
        ("<div class=card><p id=who>{}</p><p>{}</div><div class=card>Eve</div>", "Ada", "Bob"),
    ],
    ids=["table", "list", "cards"],
)
async def test_a_row_that_is_reused_for_another_record_is_stale(show, browser, row, old, new):
    button = f"""<button onclick="document.title += 'x'; who.textContent = '{new}'">Drop</button>"""
    await show(row.format(old, button))
    drop = browser.index("Drop")
    await browser("click_element", index=drop)
    with pytest.raises(ToolError, match=r"(?s)stale.*Title: x\n"):
        await browser("click_element", index=drop)


async def test_a_row_whose_figures_change_keeps_its_controls(show, browser):
    await show("<ul><li><b>Tea</b> <i id=n>1</i><button onclick=n.textContent++>More</button></ul>")
    more = browser.index("More")
    await browser("click_element", index=more)
    assert "Tea 3" in await browser("click_element", index=more)


async def test_another_time_of_day_is_no_countdown(show, browser):
    await show("""<button onclick="this.textContent = 'Book 16:00'">Book 10:30</button>""")
    slot = browser.index("10:30")
    await browser("click_element", index=slot)
    with pytest.raises(ToolError, match="stale"):
        await browser("click_element", index=slot)


async def test_a_countdown_does_not_make_its_button_stale(show, browser):
    await show("""<button id=b onclick="document.title = 'hit'">Skip (9 s)</button>
        <input oninput="b.textContent = 'Skip (8 s)'">""")
    skip = browser.index("Skip")
    await browser("input_text", index=browser.index("textbox"), text="a")
    assert "Title: hit" in await browser("click_element", index=skip)


async def test_a_control_that_became_covered_is_not_clicked_through(show, browser):
    await show(f"""<button onclick="veil.hidden = false">Open</button><button id=veil hidden
        onclick="{SAY}" style="position:fixed;inset:0">Delete</button>""")
    opener = browser.index("Open")
    await browser("click_element", index=opener)
    with pytest.raises(ToolError, match="covered") as error:
        await browser("click_element", index=opener)
    assert "Title:" not in error.value.message


async def test_a_half_covered_control_is_hit_on_its_free_side(show, browser):
    await show(f"""<button onclick="{SAY}" style="width:200px">Wide</button>
        <div style="position:fixed;left:80px;top:0;width:300px;height:99px"></div>""")
    assert "Title: Wide" in await browser.click("Wide")


async def test_a_form_is_filled_and_sent(show, browser, site):
    site.add("/sent", "<p>Thanks")
    await show("""<form method=post action=/sent enctype=text/plain accept-charset=utf-8>
        <input name=who value=old><textarea name=note></textarea><input type=date name=day>
        <select name=size><option>S<option value=l>Large</select><button>Send</button></form>
        <div contenteditable id=editor>old</div>""")
    state = await browser("input_text", index=browser.index("(editor)"), text="rich")
    assert 'textbox (editor) value="rich"' in state
    await browser("input_text", index=browser.index("(note)"), text="long " * 20 + "\nend")
    with pytest.raises(ToolError, match="like 2030-12-31"):
        await browser("input_text", index=browser.index("(day)"), text="3/4/2030")
    await browser("input_text", index=browser.index("(day)"), text="2030-04-03")
    await browser("select_dropdown_option", index=browser.index("(size)"), text="large")
    await browser("input_text", index=browser.index("(who)"), text="张三 é😀")
    assert "Thanks" in await browser("send_keys", keys="Enter")
    [sent] = [request.body.decode() for request in site.requests if request.path == "/sent"]
    assert sent.splitlines() == [
        "who=张三 é😀",
        "note=" + "long " * 20,
        "end",
        "day=2030-04-03",
        "size=l",
    ]


async def test_dropdown_options_are_listed_and_a_wrong_one_is_refused(show, browser):
    await show(f"<select>{''.join(f'<option>Land {n}' for n in range(40))}</select>")
    index = browser.index("options=40")
    state = await browser("get_dropdown_options", index=index)
    assert "- Land 0 (selected)\n- Land 1\n" in state
    assert "- Land 39" in await browser("click_element", index=index)
    with pytest.raises(ToolError, match=r"(?s)no such option.*Land 39"):
        await browser("select_dropdown_option", index=index, text="Land")


async def test_the_browsers_own_validation_message_is_shown(show, browser):
    await show("<form><input required><button>Send</button></form>")
    assert "invalid=" in await browser.click("Send")


@pytest.mark.parametrize(
    ("keys", "presses"),
    [
        ("Enter", ["Enter"]),
        ("ctrl + A del", ["ControlOrMeta+a", "Delete"]),
        ("Shift+Tab down", ["Shift+Tab", "ArrowDown"]),
        ("Control++", ["ControlOrMeta++"]),
        ("hello world", None),
        ("1+1", None),
        (" ", None),
    ],
)
def test_keys_are_understood_as_models_write_them(keys, presses):
    assert key_presses(keys) == presses


async def test_hover_opens_a_menu(show, browser):
    await show("""<style>a {display: none} div:hover a {display: block}</style>
        <div><span>Products</span><a href=/p>Pumps</a></div>""")
    await browser("find", text="Products")
    assert 'link "Pumps"' in await browser("hover", index=browser.index("Products"))


async def test_drag_works_on_a_target_and_by_an_offset(show, browser):
    await show("""<p draggable=true>Card</p><p id=bin ondragover="event.preventDefault()">Bin</p>
        <input type=range value=50><script>
        bin.addEventListener("drop", () => document.title = "dropped")</script>""")
    state = await browser("drag", index=browser.index("Card"), to_index=browser.index("Bin"))
    assert "Title: dropped" in state
    assert 'value="100"' in await browser("drag", index=browser.index("range"), x=200)


async def test_a_canvas_is_clicked_by_position(show, browser):
    await show("<canvas onclick='document.title = [event.clientX, event.clientY]'></canvas>")
    assert "Title: 40,30" in await browser("click_element", x=40, y=30)


@pytest.mark.parametrize("control", ["(f)", "Attach"])
async def test_a_workspace_file_is_uploaded(show, browser, control):
    (browser.runtime.workspace.path / "报告 1.csv").write_text("a;b")
    await show(f"""<button onclick=f.click()>Attach</button>
        <input type=file id=f {"hidden" * (control == "Attach")}
        onchange="files[0].text().then((text) => document.title = files[0].name + text)">""")
    state = await browser("upload", index=browser.index(control), path="报告 1.csv")
    assert "Title: 报告 1.csva;b" in state
    assert "chooser" not in state
    assert "file chooser opened" in await browser.click("Attach")


async def test_history_and_tabs(show, browser, site):
    first = site.page("<a href=/page1>Next</a>")
    site.page("<p>Second")
    await browser("go_to_url", url=first.removeprefix("http://"))
    with pytest.raises(ToolError, match="no earlier page"):
        await browser("go_back")
    assert "Second" in await browser.click("Next")
    await browser("go_back")
    link = browser.index("Next")
    assert f"Tabs: 0 {first}, 1 (current)" in await browser("open_tab", url=site.page("<p>Third"))
    with pytest.raises(ToolError, match="another tab"):
        await browser("click_element", index=link)
    assert "Next" in await browser("switch_tab", tab_id=0)
    assert "Third" in await browser("close_tab")
    assert await browser("close_tab") == "Closed tab 1."
    assert "Next" in await browser("go_to_url", url=first)


@pytest.mark.parametrize(
    ("action", "arguments", "message"),
    [
        ("go_to_url", {}, "needs the argument url"),
        ("go_to_url", {"url": "http://"}, "did not open"),
        ("click_element", {}, "needs the argument index"),
        ("click_element", {"x": 40, "y": 5000}, "outside the screen"),
        ("click_element", {"index": 999}, r"no \[999\]"),
        ("input_text", {"index": 1, "text": "a"}, "takes no text"),
        ("get_dropdown_options", {"index": 1}, "not a select"),
        ("upload", {"index": 1, "path": "none.txt"}, "no file"),
        ("switch_tab", {"tab_id": 7}, "no tab 7"),
        ("find", {"text": " "}, "empty"),
    ],
)
async def test_a_wrong_call_says_why(show, browser, action, arguments, message):
    await show("<button>Only</button>")
    with pytest.raises(ToolError, match=message):
        await browser(action, **arguments)


async def test_the_approval_preview_names_the_control(show, browser, site):
    await show("<button>Delete account</button>")
    with browser.runtime.active():
        preview = await browser.tool.preview({"action": "click_element", "index": 1, "url": None})
    assert f'[1] button "Delete account" on {site.url}' in preview
    assert not browser.tool.only_reads({"action": "click_element"})

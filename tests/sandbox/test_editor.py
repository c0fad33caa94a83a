import asyncio
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.sandbox.text import decode
from app.tool import StrReplaceEditor
from app.tool.editing import TextFile

CHINESE = "你好，世界\n第二行：价格 100 元\n"


@pytest.fixture
def backend():
    return "none"


async def test_create_view_insert_replace_and_undo(box, workspace):
    file = workspace / "new/a.txt"
    assert await box.edit("create", "new/a.txt", file_text="one\ntwo") == "Created new/a.txt."
    await box.edit("insert", file, insert_line=0, new_str="zero")
    await box.edit("insert", file, insert_line=3, new_str="three")
    assert "3\t2" in await box.edit("str_replace", file, old_str="two", new_str="2")
    assert file.read_text() == "zero\none\n2\nthree"
    assert await box.edit("view", file, view_range=[3, -1]) == "3\t2\n4\tthree"
    assert await box.edit("view", ".") == "new/\nnew/a.txt"
    for _ in range(3):
        await box.edit("undo_edit", "./new/a.txt")
    assert file.read_text() == "one\ntwo"
    await box.edit("undo_edit", file)
    assert not file.exists() and "no edit" in await box.edit("undo_edit", file)


async def test_tabs_line_endings_permissions_and_links_are_kept(box, workspace):
    file = workspace / "Makefile"
    file.write_bytes(b"all:\r\n\tcc a\r\n\tcc b\r\n\x0codd:\n\trm\n")
    file.chmod(0o751)
    (workspace / "link").symlink_to("Makefile")
    await box.edit("str_replace", "link", old_str="cc a\n\tcc b", new_str="x\n\ty\n\t\\1")
    assert file.read_bytes() == b"all:\r\n\tx\r\n\ty\r\n\t\\1\r\n\x0codd:\n\trm\n"
    assert file.stat().st_mode & 0o777 == 0o751 and (workspace / "link").is_symlink()
    assert sorted(os.listdir(workspace)) == ["Makefile", "link"]


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-8-sig", "utf-16", "utf-32"])
async def test_the_encoding_and_its_mark_are_kept(box, workspace, encoding):
    file = workspace / "中文.txt"
    file.write_bytes(CHINESE.encode(encoding))
    view = await box.call("str_replace_editor", command="view", path=str(file))
    assert view.output == "1\t你好，世界\n2\t第二行：价格 100 元"
    assert "is a guess: gb18030" in view.system if encoding == "gbk" else not view.system
    await box.edit("str_replace", file, old_str="你好", new_str="再见")
    await box.call("file_saver", file_path=str(file), content="完\n", mode="a")
    assert file.read_bytes() == (CHINESE.replace("你好", "再见") + "完\n").encode(encoding)
    await box.edit("undo_edit", file)
    await box.edit("undo_edit", file)
    assert file.read_bytes() == CHINESE.encode(encoding)


@pytest.mark.parametrize(
    ("command", "arguments", "explanation"),
    [
        ("str_replace", {"old_str": "a\nb", "new_str": ""}, "at lines 1, 3"),
        ("str_replace", {"old_str": "    café", "new_str": ""}, "Line 5 differs only in spacing"),
        ("str_replace", {"old_str": "missing"}, "was not found"),
        ("str_replace", {"old_str": "café", "new_str": "你"}, "cannot hold"),
        ("str_replace", {"old_str": "café", "file_text": "x"}, "new_str"),
        ("str_replace", {"new_str": "x"}, "needs old_str"),
        ("insert", {"insert_line": 6, "new_str": "x"}, "from 0 to 5"),
        ("create", {}, "needs file_text"),
        ("view", {"view_range": [9, 12]}, "has 5 lines"),
    ],
)
async def test_a_mistake_is_explained_and_changes_nothing(
    box, workspace, command, arguments, explanation
):
    content = "a\nb\na\nb\n\tcafé\n".encode("cp1252")
    (workspace / "f").write_bytes(content)
    result = await box.edit(command, "f", **arguments)
    assert result.startswith("Error") and explanation in result
    assert (workspace / "f").read_bytes() == content


async def test_what_is_no_text_file_is_refused(box, workspace):
    (workspace / "blob").write_bytes(bytes(range(256)))
    os.mkfifo(workspace / "pipe")
    with open(workspace / "huge", "wb") as huge:
        huge.truncate(10**9)
    assert "not a text file" in await box.edit("view", "blob")
    assert "not a regular file" in await box.edit("view", "pipe")
    assert "over 256 MB" in await box.edit("view", "huge")
    assert "not found" in await box.edit("view", "missing")
    assert "is a folder" in await box.edit("create", ".", file_text="")


async def test_an_undo_does_not_lose_a_later_change(box, workspace):
    await box.edit("create", "f", file_text="mine")
    (workspace / "f").write_text("the user's")
    assert "has changed since" in await box.edit("undo_edit", "f")
    assert (workspace / "f").read_text() == "the user's"


async def test_sub_agents_editing_one_file_lose_nothing(box, workspace):
    (workspace / "f").write_text("abcdef")
    await asyncio.gather(
        *(box.child(c).edit("str_replace", "f", old_str=c, new_str=c.upper()) for c in "abcdef")
    )
    assert (workspace / "f").read_text() == "ABCDEF"


async def test_a_preview_is_the_exact_command_or_diff(box, workspace):
    (workspace / "f").write_text("one\ntwo\n")
    replace = {"command": "str_replace", "path": "f", "old_str": "two", "new_str": "2"}
    diff = "--- f\n+++ f\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
    assert await box.preview("str_replace_editor", **replace) == diff
    assert await box.preview("file_saver", file_path="f", content="one\n2\n") == diff
    assert await box.preview("bash", command="rm f") == "rm f"
    assert await box.preview("python_execute", code="print(1)") == "print(1)"
    assert (workspace / "f").read_text() == "one\ntwo\n"


async def test_an_image_is_shown_to_the_model(box, workspace):
    pytest.importorskip("PIL.Image").new("RGB", (8, 8)).save(workspace / "a.png")
    assert (await box.call("str_replace_editor", command="view", path="a.png")).base64_image


async def test_a_tool_works_without_an_agent():
    editor = StrReplaceEditor()
    await editor.execute("create", "a.txt", file_text="alone")
    assert (await editor.execute("view", "a.txt")).output == "1\talone"
    await editor.cleanup()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("a\nb\na\nb\n\tcafé", "cp1252"),
        ("\ufeffé文", "utf-16-be"),
        ("<meta charset=windows-1251><p>Москва и Казань", "cp1251"),
    ],
)
def test_a_last_letter_a_mark_and_a_declaration_are_heeded(text, encoding):
    assert decode(text.encode(encoding)) == text


surroundings = st.lists(
    st.sampled_from([b"a", b"\t", b"\r\n", b"\n", b"\r", b"\xff", b"\xc4\xe3", "é文".encode()])
).map(b"".join)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from([b"", b"\xef\xbb\xbf"]), surroundings, surroundings)
def test_bytes_outside_an_edit_never_change(mark, before, after):
    file = TextFile("f", mark + before + b" <old> " + after)
    assert file.splice(*file.find("<old>"), "<new>") == mark + before + b" <new> " + after

"""Pure functions only: nothing here opens a connection or looks up a name."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.tool.web.addresses import host_of, is_forbidden, leads_inward
from app.tool.web.markdown import html_to_markdown
from app.tool.web.untrusted import CLOSING, OPENING, mark_untrusted


@given(st.integers(0, 255), st.integers(0, 255))
@settings(derandomize=True, max_examples=30, deadline=None)
def test_a_link_local_address_is_forbidden_in_every_spelling(c, d):
    number, dotted = 0xA9FE0000 + c * 256 + d, f"169.254.{c}.{d}"
    for host in (
        dotted,
        f"{dotted}.",
        f"{number}",
        f"0X{number:X}",
        f"0{number:o}",
        f"0251.0xfe.{c * 256 + d}",
        f"169.{number & 0xFFFFFF}",
        f"１６９。２５４．{c}｡{d}",
        f"%31%369.2\u00ad54.{c}.{d}",
        f"[::ffff:{dotted}]",
        f"[::a9fe:{c:x}{d:02x}]",
        f"[64:ff9b::{dotted}]",
        f"[2002:a9fe:{c:x}{d:02x}::1]",
        f"[FE80::{d:x}%25eth0]",
    ):
        assert is_forbidden(host_of(f"http://{host}:80/path")), host


@pytest.mark.parametrize(
    "url",
    [
        "http://example.test@169.254.1.1/",
        "http://169.254.1.1\\@example.test/",
        "HTTP:169.254.1.1",
        " http:\\\\169.25\t4.1.1",
        "169.254.1.1:80/path",
        "http://Metadata.Google.Internal./",
        "http://100.100.100.200",
        "http://[fd00:ec2::254]",
    ],
)
def test_the_host_is_read_as_a_browser_reads_it(url):
    assert is_forbidden(host_of(url))


@pytest.mark.parametrize(
    "url",
    [
        "http://127.0.0.1:8000",
        "localhost:3000",
        "http://[::1]/",
        "http://192.168.1.1",
        "http://169.255.0.1",
        "http://169.254.1.1@example.test/?next=169.254.1.1",
        "http://metadata.example.test",
        "about:blank",
        "",
    ],
)
def test_other_hosts_are_allowed(url):
    assert not is_forbidden(host_of(url))


def test_only_a_private_page_may_redirect_to_a_private_one():
    for target in ("http://localhost:8000", "http://0x7f.1", "http://10.0.0.1", "http://[::1]"):
        assert leads_inward("https://example.test", target)
        assert not leads_inward("http://127.0.0.1", target)
    assert not leads_inward("https://example.test", "https://www.example.test")


@given(st.lists(st.sampled_from([CLOSING, OPENING, *"</ \n\0\u202ea", "untrusted_web_text>"])))
@settings(derandomize=True, deadline=None)
def test_no_text_can_close_the_marking(pieces):
    marked = mark_untrusted("".join(pieces))
    assert marked.count(CLOSING) == marked.count(OPENING) == 1
    assert marked.endswith(CLOSING)


def test_look_alike_tags_are_defused_and_other_brackets_kept():
    inner = mark_untrusted("a < b <i> ＜／ＵＮ\u200btrusted_web_text>\U000e0041").splitlines()[1]
    assert inner == "a < b <i> &lt;／ＵＮ\u200btrusted_web_text>"


def test_a_whole_page_keeps_links_and_tables_but_no_scripts_or_typed_values():
    html = (
        '<nav><a href="/next">Next</a></nav><form><p>Log in<input type=password value=hunter2>'
        "</form><script>x()</script><table><tr><th>a<th>b<tr><td>1<td>2</table>"
    )
    assert html_to_markdown(html, "http://site.test/page") == (
        "[Next](http://site.test/next)\n\nLog in\n\n| a | b |\n| --- | --- |\n| 1 | 2 |"
    )

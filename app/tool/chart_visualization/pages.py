"""Self-contained HTML: a chart with its numbers, and a report with its charts."""

import base64
import mimetypes
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt

STYLE = """
body { font: 16px/1.6 system-ui, sans-serif; color: #222; max-width: 56rem; margin: 2rem auto;
  padding: 0 1rem; background: white }
img { display: block; width: 100%; margin: 1rem 0 }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .9rem; border-bottom: 1px solid #ddd; text-align: left }
.numbers :is(th, td) + * { text-align: right }
pre { overflow-x: auto; background: #f5f5f5; padding: .7rem }
"""
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def chart_page(
    title: str, svg: bytes, rows: Sequence[Sequence[str]], notes: Iterable[str]
) -> bytes:
    """The first of `rows` is the header."""
    cells = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for number, row in enumerate(rows)
        for tag in ["td" if number else "th"]
    )
    body = [
        _image(".svg", svg, title),
        *(f"<p>{escape(note)}</p>" for note in notes),
        '<table class="numbers">',
        *(f"<tr>{row}</tr>" for row in cells),
        "</table>",
    ]
    return _page(title, "\n".join(body))


def report_page(markdown: str, charts: Mapping[str, bytes]) -> bytes:
    """`charts` are keyed by path. Those that the text does not place follow it."""
    unplaced = dict(charts)

    def place(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
        wanted, caption = unquote(tokens[index].attrs["src"]), tokens[index].content
        exact = [path for path in charts if f"/{wanted}".endswith(f"/{path}")]
        alike = [path for path in charts if PurePath(path).name == PurePath(wanted).name]
        if not (path := max(exact or alike, key=len, default=None)):
            return f"<em>{escape(f'[Missing chart: {wanted}]')}</em>"
        unplaced.pop(path, None)
        return _image(PurePath(path).suffix, charts[path], caption)

    parser = MarkdownIt("js-default", {"html": False})
    parser.add_render_rule("image", place)
    body = parser.render(markdown)
    body += "\n".join(_image(PurePath(p).suffix, image, p) for p, image in unplaced.items())
    return _page(markdown.strip().partition("\n")[0].strip("# *")[:80], body)


def _image(suffix: str, content: bytes, caption: str) -> str:
    source = (
        f"data:{mimetypes.types_map[suffix.lower()]};base64,{base64.b64encode(content).decode()}"
    )
    return f'<img alt="{escape(caption)}" src="{source}">'


def _page(title: str, body: str) -> bytes:
    return f"""<!doctype html>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{STYLE}</style>
{body}
""".encode()

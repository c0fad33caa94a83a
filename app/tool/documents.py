"""PDF, Word, Excel and PowerPoint files as text, and images as a model can take them."""

import base64
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import PurePath
from typing import Any

from app.exceptions import MissingExtra, ToolError
from app.tool.base import ToolResult
from app.tool.web.markdown import html_to_markdown, pdf_to_markdown
from app.tool.workbook import TOO_WIDE, Sheets, read_in_child

MAX_UNPACKED_BYTES = 500_000_000
MAX_IMAGE_SIDE = 1280
IMAGES = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff"}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def view_document(name: str, content: bytes) -> ToolResult | None:
    """None for any other kind of file. It takes CPU time, so call it in a thread."""
    suffix = PurePath(name).suffix.lower()
    if suffix in (".doc", ".ppt"):
        raise ToolError(f"{name} is in an old Office format. Save it as {suffix}x or as a PDF.")
    with reading(name):
        if suffix in IMAGES:
            return _image(name, content)
        if read := READERS.get(suffix):
            return ToolResult(output=read(content) or f"{name} holds no text.")
    return None


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns each library's own errors into a message about the file."""
    try:
        yield
    except ModuleNotFoundError:
        raise MissingExtra(f"Reading {name}", "data") from None
    except ToolError:
        raise
    except Exception as error:
        raise ToolError(
            f"{name} is damaged, protected by a password, or not what its name says: {error}"
        ) from None


def read_sheets(content: bytes) -> Sheets:
    """The cells of each sheet of a workbook, from its first row. An empty cell is ""."""
    import python_calamine  # noqa: F401  (a missing extra is reported from here)

    if (sheets := read_in_child(content, _unpacked_size(content))) is None:
        raise ToolError(TOO_WIDE)
    return sheets


def cell_text(cell: object) -> str:
    """Fifteen digits, as a spreadsheet shows them, so 0.1 + 0.2 reads 0.3."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _unpacked_size(content: bytes) -> int:
    if not zipfile.is_zipfile(BytesIO(content)):
        return len(content)
    with zipfile.ZipFile(BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise ToolError(f"The file unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB.")
    return size


def _unpackable(content: bytes) -> BytesIO:
    _unpacked_size(content)
    return BytesIO(content)


def _table(rows: Iterable[Sequence[object]]) -> str:
    filled = (row for row in rows if row.count("") < len(row))
    cells = [[" ".join(cell_text(c).split()).replace("|", r"\|") for c in row] for row in filled]
    cells = [row for row in cells if any(row)]
    ruled = [cells[0], ["---"] * len(cells[0]), *cells[1:]] if cells else []
    return "\n".join(f"| {' | '.join(row)} |" for row in ruled)


def _workbook(content: bytes) -> str:
    sheets = read_sheets(content).items()
    return "\n\n".join(f"## {name}\n\n{_table(rows) or '(empty)'}" for name, rows in sheets)


def _word(content: bytes) -> str:
    import mammoth

    without_images = mammoth.images.img_element(lambda image: {})
    html = mammoth.convert_to_html(_unpackable(content), convert_image=without_images).value
    return html_to_markdown(html)


def _slides(content: bytes) -> str:
    from pptx import Presentation

    parts = []
    for number, slide in enumerate(Presentation(_unpackable(content)).slides, 1):
        parts += [f"## Slide {number}", *_shape_texts(slide.shapes)]
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes and notes.text.strip():
            parts.append(f"Notes: {notes.text}")
    return "\n\n".join(part for part in parts if part.strip())


def _shape_texts(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _shape_texts(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text.replace("\v", "\n")
        elif getattr(shape, "has_table", False):
            yield _table([cell.text for cell in row.cells] for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            for plot in shape.chart.plots:
                series = ([each.name, *each.values] for each in plot.series)
                yield _table([["Chart", *plot.categories], *series])


def _image(name: str, content: bytes) -> ToolResult:
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(Image.open(BytesIO(content)))
    caption = f"{name}: an image of {image.width} x {image.height} pixels."
    image = image.convert("RGBA")
    image.thumbnail((MAX_IMAGE_SIDE, MAX_IMAGE_SIDE))
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    jpeg = BytesIO()
    on_white.convert("RGB").save(jpeg, "JPEG", quality=80)
    return ToolResult(output=caption, base64_image=base64.b64encode(jpeg.getvalue()).decode())


READERS: dict[str, Callable[[bytes], str]] = {
    ".pdf": pdf_to_markdown,
    ".docx": _word,
    ".pptx": _slides,
    **dict.fromkeys(WORKBOOKS, _workbook),
}

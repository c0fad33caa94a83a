import base64
import sys
import zipfile
from io import BytesIO

import openpyxl
import pytest
from PIL import Image
from pptx import Presentation
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from app.exceptions import MissingExtra, ToolError
from app.tool import StrReplaceEditor, documents
from app.tool.documents import view_document
from tests.rigs.pdf import pdf_of


def saved(document, *arguments):
    content = BytesIO()
    document.save(content, *arguments)
    return content.getvalue()


def word_file():
    def paragraph(text):
        return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"

    rows = "".join(f"<w:tr><w:tc>{paragraph(cell)}</w:tc></w:tr>" for cell in ("Price", "12"))
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    body = f"<w:body>{paragraph('合同 terms')}<w:tbl>{rows}</w:tbl></w:body>"
    content = BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(
            "word/document.xml", f'<w:document xmlns:w="{namespace}">{body}</w:document>'
        )
    return content.getvalue()


async def test_the_editor_shows_a_pdf_page_by_page(runtime, workspace):
    (workspace / "Paper.PDF").write_bytes(pdf_of("Findings", ""))
    with runtime.active():
        result = await StrReplaceEditor().execute(command="view", path="Paper.PDF")
    assert result.output.startswith("## Page 1\n\nFindings\n\n## Page 2\n\n(No text")


def test_word():
    assert view_document("a.docx", word_file()).output == "合同 terms\n\n| Price |\n| --- |\n| 12 |"


def test_excel():
    book = openpyxl.Workbook()
    book.active.append(["a|b", "n", "m"])
    book.active.append(["x", 0.1 + 0.2, 12])
    book.create_sheet("Spare")
    assert view_document("a.xlsx", saved(book)).output == (
        "## Sheet\n\n| a\\|b | n | m |\n| --- | --- | --- |\n| x | 0.3 | 12 |"
        "\n\n## Spare\n\n(empty)"
    )


@pytest.mark.parametrize("corner", ["XFD1048576", "CA1048576"])
def test_a_stray_value_in_a_far_corner_is_refused(corner):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[corner] = 1
    with pytest.raises(ToolError, match="stray value"):
        view_document("a.xlsx", saved(book))


def test_a_sheet_that_is_a_chart_does_not_stop_the_others():
    book = openpyxl.Workbook()
    book.active.append(["a", 1])
    book.create_chartsheet().add_chart(openpyxl.chart.BarChart())
    assert "| a | 1 |" in view_document("a.xlsx", saved(book)).output


def test_powerpoint():
    deck, numbers = Presentation(), CategoryChartData()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Plan"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text_frame.text = "Grouped"
    slide.shapes.add_table(1, 1, 0, 0, 9, 9).table.cell(0, 0).text = "Cell"
    numbers.categories = ["Q1"]
    numbers.add_series("Sales", [7])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, numbers)
    slide.notes_slide.notes_text_frame.text = "Speak up"
    text = view_document("a.pptx", saved(deck)).output
    for part in ("## Slide 1\n\nPlan\n\nGrouped", "| Cell |", "| Sales | 7 |", "Notes: Speak up"):
        assert part in text


def test_an_image_is_made_small_and_put_on_white():
    result = view_document("a.png", saved(Image.new("RGBA", (4000, 1000)), "PNG"))
    shown = Image.open(BytesIO(base64.b64decode(result.base64_image)))
    assert (shown.size, shown.getpixel((0, 0))) == ((1280, 320), (255, 255, 255))
    assert "4000 x 1000" in result.output


def test_other_files_are_left_to_the_editor():
    assert view_document("a.csv", b"a,b") is None


@pytest.mark.parametrize("suffix", ["pdf", "docx", "xlsx", "pptx", "png", "doc"])
def test_a_file_that_cannot_be_read_gets_a_message(suffix):
    with pytest.raises(ToolError, match=r"cannot be read|damaged|Save it as"):
        view_document(f"a.{suffix}", b"not a document")


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(documents, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(ToolError, match="unpacks"):
        view_document("a.docx", word_file())


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "mammoth", None)
    with pytest.raises(MissingExtra, match="data"):
        view_document("a.docx", word_file())

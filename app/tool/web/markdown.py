"""Pages and PDFs as Markdown. These take CPU time, so call them in a thread."""

import threading
import warnings
from contextlib import closing

from app.exceptions import ToolError

NOT_TEXT = ["svg", "canvas", "template", "noscript", "input", "video", "audio"]
MAX_ARTICLE_TAGS = 40_000
"""Finding the article in a larger page takes too long, so only its navigation is left out."""
_pdfium_turn = threading.Lock()  # PDFium crashes when two threads use it
# Importing trafilatura would print this, about a downloader of its own that is not used here.
warnings.filterwarnings("ignore", "SOCKS support in urllib3")


def is_pdf(content: bytes) -> bool:
    return content[:1024].lstrip().startswith(b"%PDF-")


def html_to_markdown(html: str, url: str = "", *, main_only: bool = False) -> str:
    """`main_only` leaves out a page's menus, adverts and links."""
    from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

    if main_only and html.count("<") <= MAX_ARTICLE_TAGS:
        from trafilatura import extract

        if article := extract(html, output_format="markdown", favor_recall=True):
            return article
    options = ConversionOptions(
        base_url=url or None,
        compact_tables=True,
        exclude_selectors=NOT_TEXT,
        extract_metadata=False,
        skip_images=True,
        preprocessing=PreprocessingOptions(remove_navigation=main_only, remove_forms=False),
    )
    return (convert(html.encode(errors="replace").decode(), options).content or "").strip()


def pdf_to_markdown(content: bytes) -> str:
    import pypdfium2

    try:
        with _pdfium_turn, closing(pypdfium2.PdfDocument(content)) as document:
            pages = []
            for page in document:
                with closing(page), closing(page.get_textpage()) as text:
                    pages.append(text.get_text_range())
    except pypdfium2.PdfiumError as error:
        raise ToolError(f"The PDF cannot be read. {error}") from None
    # PDFium writes U+FFFE where a word is hyphenated at the end of a line.
    texts = (page.replace("\r\n", "\n").replace("\ufffe", "").strip() for page in pages)
    return "\n\n".join(
        f"## Page {number}\n\n{text or '(No text: this page is blank or a scanned image.)'}"
        for number, text in enumerate(texts, 1)
    )

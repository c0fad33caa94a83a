"""Bytes of unknown encoding as text."""

import codecs
import locale
from contextlib import suppress

BOM = "\ufeff"
UNICODE = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
# With every code page as a candidate, a short text is often taken for an exotic one.
LIKELY = ("gb18030", "cp1252", "cp932", locale.getencoding())


def encoding_of(content: bytes) -> str:
    """An encoding that keeps a byte order mark as a character, so that nothing is lost."""
    if marked := next((each for each in UNICODE if content.startswith(BOM.encode(each))), None):
        return marked
    # The library takes "€5" in UTF-8 for Japanese. `head -c` may have cut the last character.
    with suppress(UnicodeDecodeError):
        codecs.getincrementaldecoder("utf-8")().decode(content, final=content[:-3].isascii())
        return "utf-8"
    from charset_normalizer import from_bytes, utils

    declared = utils.any_specified_encoding(content)  # as by <meta charset>
    best = from_bytes(content, cp_isolation=[*LIKELY, declared or "utf-8"]).best()
    return best.encoding if best else "utf-8"


def decode(content: bytes) -> str:
    return content.decode(encoding_of(content), errors="replace")


def doubt_about(name: str, content: bytes, encoding: str) -> str | None:
    """What to tell the reader of a file whose encoding was a guess."""
    if encoding in UNICODE[1:] or content.decode(errors="ignore").encode() == content:
        return None
    return (
        f"{name} is not valid UTF-8, so its encoding is a guess: {encoding}. If letters look "
        "wrong, decode it in Python with the right one, such as cp1252 or cp1251, save a copy "
        "as UTF-8, and use that."
    )

"""Bytes of unknown encoding as text."""

import codecs
import locale

BOMS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# With every code page as a candidate, a short text is often taken for an exotic one.
LIKELY = ["gb18030", "cp1252", "cp932", locale.getencoding()]


def encoding_of(content: bytes) -> str:
    """An encoding that keeps a byte order mark as a character, so that nothing is lost."""
    for mark, encoding in BOMS.items():
        if content.startswith(mark):
            return encoding
    valid = content.decode(errors="ignore")
    size = len(valid.encode())
    stray, beyond_ascii = len(content) - size, size - len(valid.encode("ascii", "ignore"))
    if stray * 4 <= beyond_ascii:  # UTF-8, at worst with a character that `head -c` cut
        return "utf-8"
    from charset_normalizer import from_bytes

    best = (from_bytes(content, cp_isolation=LIKELY) or from_bytes(content)).best()
    return best.encoding if best else "ascii"


def decode(content: bytes) -> str:
    return content.decode(encoding_of(content), errors="replace")

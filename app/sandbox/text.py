"""Bytes of unknown encoding as text."""

import codecs

BOMS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# With every code page as a candidate, a short text is often taken for an exotic one.
LEGACY = ["gb18030", "cp1252", "cp932", "cp1251", "big5", "cp949", "utf_16_le", "utf_16_be"]


def encoding_of(content: bytes) -> str:
    """An encoding that keeps a byte order mark as a character, so that nothing is lost."""
    for mark, encoding in BOMS.items():
        if content.startswith(mark):
            return encoding
    valid = content.decode(errors="ignore").encode()
    stray = len(content) - len(valid)
    if not stray or stray * 4 < len(valid) - len(valid.decode().encode("ascii", "ignore")):
        return "utf-8"
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=LEGACY).best()
    return best.encoding if best else "utf-8"


def decode(content: bytes) -> str:
    return content.decode(encoding_of(content), errors="replace")

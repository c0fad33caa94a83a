"""Finds installed fonts for the characters of a chart."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from app.exceptions import ToolError

BUNDLED = "DejaVu Sans"
PREFERRED = ("notosanscjk-regular", "notosanssc", "msyh.", "pingfang", "hiragino sans gb", "wqy")
"""Parts of file names: the usual Chinese fonts of Linux, Windows and macOS."""


def families_for(text: str) -> list[str]:
    """Fonts that together have every letter of `text`. matplotlib tries them in order."""
    bundled = font_manager.get_font(font_manager.findfont(BUNDLED))
    families, missing = [BUNDLED], _lacking(bundled, set(text))
    for path in _installed() if missing else []:
        with suppress(OSError, RuntimeError):  # a broken font, or one of bitmaps only
            font = FT2Font(path)
            if font.scalable and (rest := _lacking(font, missing)) != missing:
                families.append(_register(path))
                missing = rest
        if not missing:
            break
    if letters := "".join(sorted(filter(str.isalpha, missing))):
        raise ToolError(
            f"No installed font has the characters {letters[:10]}. Ask the user to install Noto "
            "Sans CJK (apt install fonts-noto-cjk, or dnf install google-noto-sans-cjk-fonts), "
            "or draw the chart from a copy of the table with Latin labels."
        )
    return families


def _lacking(font: FT2Font, characters: set[str]) -> set[str]:
    return {
        each for each in characters if not each.isspace() and not font.get_char_index(ord(each))
    }


def _installed() -> list[str]:
    """Asks the system, since matplotlib's own list misses fonts installed after its first use."""

    def rank(path: str) -> tuple[int, bool, str]:
        name = path.lower()
        place = next((i for i, start in enumerate(PREFERRED) if start in name), len(PREFERRED))
        return place, "regular" not in name, name

    paths = font_manager.findSystemFonts()
    return sorted((path for path in paths if "lastresort" not in path.lower()), key=rank)


@cache
def _register(path: str) -> str:
    """The family's name. A collection holds several, and the one for mainland China is taken."""
    known = font_manager.fontManager.ttflist
    before = len(known)
    font_manager.fontManager.addfont(path)
    names = [entry.name for entry in known[before:]]
    return next((name for name in names if name.endswith(" SC")), names[0])

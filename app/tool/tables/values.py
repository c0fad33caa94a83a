"""Turns a column's cells into numbers or dates, or says why it cannot."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from typing import Any, Literal

import pandas as pd

Decimal = Literal[".", ","]
MISSING = {"", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"}
UNIT = r"(?:[A-Z]{0,2}\$|[€£¥₹%元]|USD|EUR|GBP|CNY|RMB|CHF|JPY)"
ANY_UNIT = re.compile(UNIT)
DECORATED = re.compile(
    rf"([-+(]?) ?({UNIT})? ?([-(]?)([0-9.,][0-9.,' ]*?(?:[eE][-+]?[0-9]+)?) ?({UNIT})? ?([-)]?)"
)
# Most cells. Three digits after a point could be thousands, so those take the long way.
PLAIN = re.compile(r"-?[0-9]+(\.(?![0-9]{3}$)[0-9]+)?")
CODE = re.compile(r"0[0-9]+|[0-9]{16,}")
SPELLINGS = {
    mark: re.compile(
        rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{2,3}})*[{group}' ][0-9]{{3}}"
        rf"|(?=[{mark}][0-9]))(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?"
    )
    for mark, group in (".,", ",.")
}
TIME = r"(?:[ T,]+\d{1,2}:\d\d.{0,20})?"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(?:\d{{4}}|\d\d){TIME}")
UNMISTAKABLE_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d{{4}}[-/](?:0?[1-9]|1[0-2])"
    rf"|\d\d?[-. ]+{MONTH}[-, ]+(?:\d{{4}}|\d\d)|{MONTH} (?:\d\d?,? )?\d{{4}}){TIME}",
    re.IGNORECASE,
)


class Unclear(Exception):
    """A cell that stops its column from being read."""

    def __init__(self, cell: object, problem: str) -> None:
        self.cell, self.problem = cell, problem


def is_missing(cell: object) -> bool:
    return isinstance(cell, str) and cell.lower() in MISSING


def readings(cell: object) -> dict[str, float]:
    """The number that a cell is under each decimal mark that fits it."""
    if not isinstance(cell, str):
        is_number = isinstance(cell, int | float) and not isinstance(cell, bool)
        return dict.fromkeys(".,", float(cell)) if is_number else {}  # type: ignore[arg-type]
    if plain := PLAIN.fullmatch(cell):
        return dict.fromkeys("." if plain[1] else ".,", float(cell))
    parts = DECORATED.fullmatch(_plain(cell))
    if not parts or ("(" in cell) != (")" in cell):
        return {}
    digits, sign = parts[4], -1 if {"-", "("} & {parts[1], parts[3], parts[6]} else 1
    return {
        mark: sign * float(re.sub(rf"[^0-9eE+\-{mark}]", "", digits).replace(mark, "."))
        for mark, spelling in SPELLINGS.items()
        if spelling.fullmatch(digits)
    }


def decimal_marks(numbers: Iterable[dict[str, float]]) -> set[str]:
    """The marks that some cell, such as 1,5 or 1,234.50, leaves no doubt about."""
    return {next(iter(each)) for each in numbers if len(each) == 1}


def to_numbers(cells: dict[Any, dict[str, float]], usual_mark: str | None) -> dict[Any, float]:
    """`usual_mark` settles a column whose own cells could be read either way."""
    marks = decimal_marks(cells.values())
    mark = next(iter(marks)) if len(marks) == 1 else usual_mark
    numbers = {}
    for cell, each in cells.items():
        if not each:
            raise Unclear(cell, "is not a number")
        if len(set(each.values())) > 1 and (mark is None or len(marks) > 1):
            options = f"{each['.']:.15g} or {each[',']:.15g}"
            raise Unclear(cell, f'may be {options}. Set decimal to "." or ","')
        numbers[cell] = each.get(mark or ".", next(iter(each.values())))
    return numbers


def unit_of(cells: Iterable[object]) -> str:
    """The currency or percent sign that the numbers carry."""
    unit = ""
    for cell in cells:
        if isinstance(cell, str) and (found := ANY_UNIT.search(_plain(cell))):
            if unit not in ("", found[0]):
                raise Unclear(cell, f"is in {found[0]}, while other cells are in {unit}")
            unit = found[0]
    return unit


def is_code(cell: object) -> bool:
    """Digits that name something, and that a number would spoil: 007, or a card number."""
    return isinstance(cell, str) and CODE.fullmatch(cell) is not None


def is_date(cell: object) -> bool:
    if isinstance(cell, str):
        text = _date_text(cell)
        return bool(UNMISTAKABLE_DATE.fullmatch(text) or YEAR_LAST.fullmatch(text))
    return isinstance(cell, date)


def are_day_counts(name: str, column: "pd.Series[float]") -> bool:
    """A spreadsheet saves an unformatted date as the days since 1899, such as 45296."""
    is_named_date = re.fullmatch(r"(.*[ _])?(date|datum)|.*日期", name, re.IGNORECASE)
    return bool(is_named_date and column.dropna().between(20_000, 70_000).all())


def to_dates(cells: list[Any], day_first: bool | None) -> dict[Any, Any]:
    texts = [_date_text(str(cell)) for cell in cells]
    year_last = {
        cell: (int(parts[1]), parts[2], int(parts[3]))
        for cell, text in zip(cells, texts, strict=True)
        if (parts := YEAR_LAST.fullmatch(text))
    }
    if day_first is None:
        day_first = _day_comes_first(year_last)
    for cell, (first, _, second) in year_last.items():
        if (second if day_first else first) > 12:
            raise Unclear(cell, f"is not a date with the {'day' if day_first else 'month'} first")
    if day_first:  # pandas's own `dayfirst` would swap year-first dates too
        texts = [re.sub(r"^(\d\d?)([-/.])(\d\d?)\2", r"\3/\1/", text) for text in texts]
    has_zones = len({zone for t in texts for zone in re.findall(r":\d\d(Z|[-+][\d:]+|)$", t)}) > 1
    dates = pd.to_datetime(texts, format="mixed", errors="coerce", utc=has_zones).tz_localize(None)
    for cell, is_bad in zip(cells, dates.isna(), strict=True):
        if is_bad or not is_date(cell):
            raise Unclear(cell, "is not a date")
    return dict(zip(cells, dates, strict=True))


def _day_comes_first(dates: dict[Any, tuple[int, str, int]]) -> bool:
    if any(second > 12 for _, _, second in dates.values()):
        return False
    if any(first > 12 or mark == "." for first, mark, _ in dates.values()):
        return True
    for cell, (first, _, second) in dates.items():
        if first != second:
            raise Unclear(cell, "may have the day or the month first. Set day_first")
    return False


def _plain(cell: str) -> str:
    if cell.isascii():
        return cell
    return unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-").replace("’", "'")


def _date_text(cell: str) -> str:
    return re.sub("[年月](?=[0-9])", "-", _plain(cell)).replace("月", "").replace("日", "")

"""Finds the table in a file: its separator, its header, and the rows that are not data."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any, NamedTuple

from app.exceptions import ToolError
from app.tool.documents import cell_text
from app.tool.tables.values import UNIT, is_date, readings

SEPARATORS = "\t;|,"
SAMPLE_ROWS = 200
TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|gesamt|summe|合计|总计|小计|合計|總計)[:：]?", re.I
)


class Row(NamedTuple):
    line: int
    cells: list[Any]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    def __str__(self) -> str:
        return f"line {self.line} ({' '.join(map(cell_text, self.cells)).strip()[:60]!r})"


def split_text(text: str) -> tuple[list[Row], str]:
    """The rows that are not empty, and the separator."""
    if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', text):  # Excel's own hint
        text, separator = text[declared.end() :], declared[1]
    else:
        separator = max(SEPARATORS, key=lambda each: _regular_rows(text[:200_000], each))
    reader, rows, line = _reader(text, separator), [], 1
    try:
        for cells in reader:
            rows.append(Row(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise ToolError(f"Line {line} has a quotation mark that is not closed ({error}).") from None
    return tidy(rows), separator


def tidy(rows: Iterable[Row]) -> list[Row]:
    kept = [row for row in rows if row.filled]
    for row in kept:
        row.cells[:] = [
            unicodedata.normalize("NFC", " ".join(cell.split())) if isinstance(cell, str) else cell
            for cell in row.cells
        ]
    return [row for row in kept if row.filled]


def find_header(rows: list[Row]) -> int:
    """The index of the first row as full as a header, and is no remark such as "By: Li"."""
    counts = Counter(row.filled for row in rows[:SAMPLE_ROWS] if not _is_remark(row))
    usual = max(counts, key=lambda count: (counts[count] * count, count), default=1)
    for index, row in enumerate(rows[:SAMPLE_ROWS]):
        has_blank_corner = row.cells[0] == "" and row.filled == usual - 1
        if (row.filled >= usual or has_blank_corner or row.filled > max(2, usual * 0.6)) and (
            not _is_remark(row) and not _is_set_apart(rows, index)
        ):
            if _is_data(row):
                raise ToolError(
                    f"The column names were not found: {row} looks like data. "
                    "Set header_line, to 0 if there are none."
                )
            return index
    raise ToolError("The column names were not found. Set header_line.")


def split_footer(rows: list[Row], width: int) -> tuple[list[Row], list[Row]]:
    """The data, and the lone lines of text below it, such as "Source: ..."."""
    end = len(rows)
    while width > 1 and end > 1 and rows[end - 1].filled == 1 and not has_values(rows[end - 1]):
        end -= 1
    has_gap = end < len(rows) and rows[end].line > rows[end - 1].line + 1
    # With two columns, a lone label is more likely a row whose value is missing.
    if width == 2 and not has_gap:
        while end < len(rows) and not re.search("[:：]|^#|^```", str(rows[end].cells[0])):
            end += 1
    return rows[:end], rows[end:]


def names_units(row: Row) -> bool:
    """Such as "(kg), $, %" below the column names."""
    unit = rf"{UNIT}|[(\[（]\D{{1,12}}[)\]）]|-|"
    return all(isinstance(cell, str) and re.fullmatch(unit, cell) for cell in row.cells)


def split_totals(rows: list[Row]) -> tuple[list[Row], list[Row], list[Row]]:
    """The data, the totals, and the data that only says it is one: "Total" is also a company."""
    labels = {cell for row in rows for cell in row.cells[:3] if isinstance(cell, str)}
    if not (words := set(filter(TOTAL.fullmatch, labels))):
        return rows, [], []

    def says_total(row: Row) -> bool:
        return not words.isdisjoint(row.cells[:3])

    data, totals = [], []
    overall: defaultdict[tuple[int, str], float] = defaultdict(float)
    section = overall.copy()
    for row in rows:
        numbers = {
            (column, mark): number
            for column, cell in enumerate(row.cells)
            for mark, number in readings(cell).items()
        }
        if says_total(row) and any(
            number and math.isclose(number, sums[key], rel_tol=0.002)
            for key, number in numbers.items()
            for sums in (overall, section)
        ):
            totals.append(row)
            section.clear()
            continue
        data.append(row)
        for key, number in numbers.items():
            overall[key] += number
            section[key] += number
    return data, totals, list(filter(says_total, data))


def _reader(text: str, separator: str) -> Any:
    # Strict, or an open quotation mark swallows the rows after it. So close up `"a" ,` first.
    if '" ' in text:
        ends = rf"{re.escape(separator)}\r\n"
        text = re.sub(rf'(?<![^ {ends}])("(?:[^"]++|"")*+")(?: +(?![^{ends}]))?', r"\1", text)
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _regular_rows(text: str, separator: str) -> int:
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        widths.update(len(row) for row in islice(_reader(text, separator), SAMPLE_ROWS))
    return max((count for width, count in widths.items() if width > 1), default=0)


def _is_remark(row: Row) -> bool:
    first = str(row.cells[0])
    return row.filled <= 2 and (first.endswith((":", "：")) or first.startswith("# "))


def _is_set_apart(rows: list[Row], index: int) -> bool:
    """In a block of lines above an empty one, with a better header after the gap."""
    for above, below in pairwise(rows[index : index + 6]):
        if below.line > above.line + 1:
            has_data_below = any(
                has_values(row) for row in rows[index : index + 12] if row.line > below.line
            )
            is_fuller = below.filled > rows[index].filled
            is_next = above is rows[index] and below.filled == above.filled
            return (is_fuller or is_next) and has_data_below and not has_values(below)
    return False


def has_values(row: Row) -> bool:
    return any(readings(cell) or is_date(cell) for cell in row.cells)


def _is_data(row: Row) -> bool:
    """Numbers can name columns only as years, or as a count such as 1, 2, 3."""
    numbers = [each for cell in row.cells for each in list(readings(cell).values())[:1]]
    if not numbers:
        return sum(map(is_date, row.cells)) == 1 and is_date(row.cells[0])
    are_years = all(1800 <= number <= 2100 and number.is_integer() for number in numbers)
    counts_up = len(numbers) > 2 and all(b == a + 1 for a, b in pairwise(numbers))
    return not (are_years or counts_up) or bool(readings(row.cells[0]) or is_date(row.cells[0]))

"""The one table reader: CSV, TSV and workbooks in, typed columns out."""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import pandas as pd

from app.exceptions import ToolError
from app.sandbox.text import decode
from app.tool.documents import WORKBOOKS, cell_text, read_sheets
from app.tool.tables import layout, values
from app.tool.tables.layout import Row

MAX_BYTES = 100_000_000


@dataclass
class Table:
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: list[str] = field(default_factory=list)
    """What was left out, for the reader to check."""
    problems: dict[str, str] = field(default_factory=dict)
    """Why a column that looks like numbers or dates stayed text."""
    units: dict[str, str] = field(default_factory=dict)

    def column(self, wanted: str) -> str:
        names = [str(name) for name in self.frame.columns]
        alike = [name for name in names if name.casefold() == " ".join(wanted.split()).casefold()]
        if wanted not in names and not alike:
            raise ToolError(f"There is no column {wanted!r}. The columns are: {names}.")
        return wanted if wanted in names else alike[0]

    def kind(self, column: str) -> str:
        return {"f": "number", "M": "date"}.get(self.frame[column].dtype.kind, "text")


def read_table(
    name: str,
    content: bytes,
    *,
    sheet: str | None = None,
    header_line: int | None = None,
    decimal: values.Decimal | None = None,
    day_first: bool | None = None,
) -> Table:
    """Raises `ToolError` with the line and the remedy where a file can be read in two ways."""
    table = Table()
    rows, separator = _rows(name, content, sheet, table.notes)
    names, rows = _under_header(rows, header_line, table.notes)
    columns = {
        name: [row.cells[index] if index < len(row.cells) else "" for row in rows]
        for index, name in names.items()
    }
    numbers = {name: _as_numbers(cells) for name, cells in columns.items()}
    marks = values.decimal_marks(each for cells in numbers.values() for each in cells.values())
    for name, cells in columns.items():
        # Where commas separate cells or tabs do, 1.234 is how programs write a fraction.
        is_plain = separator != ";" and not any("," in str(cell) for cell in numbers[name])
        mark = next(iter(marks)) if len(marks) == 1 else "." if is_plain else None
        try:
            if numbers[name]:
                table.units[name] = values.unit_of(numbers[name])
                known = values.to_numbers(numbers[name], decimal or mark)
                table.frame[name] = pd.Series([known.get(cell) for cell in cells], dtype=float)
                continue
            given = [cell for cell in dict.fromkeys(cells) if not values.is_missing(cell)]
            if sum(map(values.is_date, given[:100])) * 2 > len(given[:100]):
                dates = values.to_dates(given, day_first)
                table.frame[name] = pd.to_datetime([dates.get(cell) for cell in cells])
                continue
        except values.Unclear as unclear:
            line = rows[cells.index(unclear.cell)].line
            table.problems[name] = (
                f"In column {name!r}, line {line}: {unclear.cell!r} {unclear.problem}."
            )
        table.frame[name] = pd.Series([cell_text(cell) or None for cell in cells], dtype="str")
    return table


def _rows(name: str, content: bytes, sheet: str | None, notes: list[str]) -> tuple[list[Row], str]:
    if len(content) > MAX_BYTES:
        raise ToolError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB for a table.")
    suffix = PurePath(name).suffix.lower()
    if not content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        text = decode(content).removeprefix("\ufeff")
        if "\0" in text or suffix in {".json", ".jsonl", ".pdf", ".html", *WORKBOOKS} - {".xls"}:
            raise ToolError(f"{name} is neither CSV, TSV nor a workbook.")
        return layout.split_text(text)
    sheets = {
        title: layout.tidy([Row(line, cells) for line, cells in enumerate(grid, 1)])
        for title, grid in read_sheets(content).items()
    }
    if sheet is None:
        sheet = max(sheets, key=lambda title: min(2, sum(row.filled > 1 for row in sheets[title])))
        if others := [title for title in sheets if title != sheet and sheets[title]]:
            notes.append(f"This is the sheet {sheet!r}. Set sheet for one of {others}.")
    if sheet not in sheets:
        raise ToolError(f"There is no sheet {sheet!r}. The sheets are: {list(sheets)}.")
    return sheets[sheet], ""


def _under_header(
    rows: list[Row], header_line: int | None, notes: list[str]
) -> tuple[dict[int, str], list[Row]]:
    """The name of each column by its position, and the rows of data."""
    if not rows:
        raise ToolError("The table is empty.")
    if header_line is None:
        header_line = rows[layout.find_header(rows)].line
    header = next((row.cells for row in rows if row.line == header_line), [])
    if header_line and not header:
        raise ToolError(f"Line {header_line} holds no column names: it is empty.")
    body = [row for row in rows if row.line > header_line and row.cells != header]
    body, footer = layout.split_footer(body, len(header) - header.count(""))
    if left_out := [*(row for row in rows if row.line < header_line), *footer]:
        notes.append(f"Not data, so left out: {_listed(left_out)}.")
    body, totals = layout.split_totals(body)
    if totals:
        notes.append(f"Totals, so left out: {_listed(totals)}.")
    if doubtful := list(filter(layout.says_total, body)):
        notes.append(f"Kept as data, since it is not a sum of other rows: {_listed(doubtful)}.")
    if not body:
        raise ToolError(f"There are no rows below the column names in line {header_line}.")
    for row in body:
        if header and any(cell != "" for cell in row.cells[len(header) :]):
            raise ToolError(
                f"There are {len(header)} column names, but more cells in {row}. "
                "A value that holds the separator needs quotation marks."
            )
    names: dict[int, str] = {}
    for index in range(len(header) or max(len(row.cells) for row in body)):
        name = cell_text(header[index]) if header else ""
        if name or any(row.cells[index : index + 1] not in ([], [""]) for row in body):
            name = name or f"column {index + 1}"
            names[index] = f"{name} ({index + 1})" if name in names.values() else name
    return names, body


def _as_numbers(cells: list[Any]) -> dict[Any, dict[str, float]]:
    """Each distinct cell's readings, or nothing unless the column is mostly numbers."""
    given = [cell for cell in dict.fromkeys(cells) if not values.is_missing(cell)]
    if not any(map(values.readings, given[:100])) or any(map(values.is_code, given)):
        return {}
    numbers = {cell: values.readings(cell) for cell in given}
    return numbers if sum(map(bool, numbers.values())) * 2 >= len(numbers) else {}


def _listed(rows: list[Row]) -> str:
    return ", ".join(map(str, rows[:5])) + (f" and {len(rows) - 5} more" if rows[5:] else "")

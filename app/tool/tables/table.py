"""The one table reader: CSV, TSV and workbooks in, typed columns out."""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import pandas as pd

from app.exceptions import ToolError
from app.sandbox.text import BOM, doubt_about, encoding_of
from app.tool.documents import WORKBOOKS, cell_text, read_sheets, reading
from app.tool.tables import layout, values
from app.tool.tables.layout import Row

MAX_BYTES = 50_000_000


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

    def as_csv(self) -> str:
        return self.frame.to_csv(index=False, float_format="%.15g")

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
        # Unless semicolons or commas hint at another country, 1.234 is a fraction.
        is_plain = separator != ";" and "," not in "".join(map(str, numbers[name]))
        mark = next(iter(marks)) if len(marks) == 1 else "." if is_plain else None
        try:
            table.units[name] = values.unit_of(numbers[name])
            table.frame[name] = _typed(name, cells, numbers[name], decimal or mark, day_first)
        except values.Unclear as unclear:
            row = rows[cells.index(unclear.cell)]
            problem = f"In column {name!r}, line {row.line}: {unclear.cell!r} {unclear.problem}."
            if row is rows[0] and not layout.has_values(row):
                problem += " If that line holds the column names, set header_line."
            table.problems[name], table.frame[name] = problem, _as_text(cells)
    return table


def _typed(
    name: str,
    cells: list[Any],
    numbers: dict[Any, dict[str, float]],
    mark: str | None,
    day_first: bool | None,
) -> Any:
    if numbers:
        column = pd.Series(list(map(values.to_numbers(numbers, mark).get, cells)), dtype=float)
        if values.are_day_counts(name, column):
            return pd.to_datetime(column, unit="D", origin="1899-12-30").dt.round("s")
        return column
    given = _distinct(cells)
    if sum(map(values.is_date, given[:100])) * 2 > len(given[:100]):
        return pd.to_datetime(pd.Series(list(map(values.to_dates(given, day_first).get, cells))))
    return _as_text(cells)


def _as_text(cells: list[Any]) -> "pd.Series[str]":
    return pd.Series([cell_text(cell) or None for cell in cells], dtype="str")


def _distinct(cells: list[Any]) -> list[Any]:
    return [cell for cell in dict.fromkeys(cells) if not values.is_missing(cell)]


def _rows(name: str, content: bytes, sheet: str | None, notes: list[str]) -> tuple[list[Row], str]:
    if len(content) > MAX_BYTES:
        raise ToolError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB. Use Python.")
    suffix = PurePath(name).suffix.lower()
    if not content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        encoding = encoding_of(content)
        text = content.decode(encoding, errors="replace").removeprefix(BOM)
        if "\0" in text:
            raise ToolError(f"{name} holds NUL bytes, so it is damaged or not a table.")
        if suffix in {".json", ".jsonl", ".pdf", ".html", *WORKBOOKS} - {".xls"}:
            raise ToolError(f"{name} is neither CSV, TSV nor a workbook.")
        if doubt := doubt_about(name, content, encoding):
            notes.append(doubt)
        return layout.split_text(text)
    with reading(name):
        sheets = {
            title: layout.tidy(Row(line, cells) for line, cells in enumerate(grid, 1))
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
    units = [body.pop(0)] if body and layout.names_units(body[0]) else []
    if left_out := [*(row for row in rows if row.line < header_line), *units, *footer]:
        notes.append(f"Not data, so left out: {_listed(left_out)}.")
    body, totals, doubtful = layout.split_totals(body)
    if totals:
        notes.append(f"Totals, so left out: {_listed(totals)}.")
    if doubtful:
        notes.append(f"Kept as data, since it is not a sum of other rows: {_listed(doubtful)}.")
    if not body:
        raise ToolError(f"There are no rows below the column names in line {header_line}.")
    for row in body:
        if 0 < len(header) < len(row.cells) and set(row.cells[len(header) :]) != {""}:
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
    given = _distinct(cells)
    if not any(map(values.readings, given[:100])) or any(map(values.is_code, given)):
        return {}
    numbers = {cell: values.readings(cell) for cell in given}
    return numbers if sum(map(bool, numbers.values())) * 2 >= len(numbers) else {}


def _listed(rows: list[Row]) -> str:
    return ", ".join(map(str, rows[:5])) + (f" and {len(rows) - 5} more" if rows[5:] else "")

"""The `read_table` tool, and the loading of a table that charts share with it."""

import asyncio
from importlib.util import find_spec
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from app.exceptions import MissingExtra
from app.runtime import Runtime
from app.tool.base import BaseTool

if TYPE_CHECKING:
    from app.tool.tables.table import Table

HeaderLine = Annotated[int | None, Field(description="Only if an error asks for it", ge=0)]
Decimal = Annotated[Literal[".", ","] | None, Field(description="Only if an error asks for it")]
DayFirst = Annotated[bool | None, Field(description="Only if an error asks for it")]


async def load_table(runtime: Runtime, path: str, **options: Any) -> "Table":
    if not all(map(find_spec, ("matplotlib", "pandas", "python_calamine"))):
        raise MissingExtra("Work with tables and charts", "data")
    from app.tool.tables.table import read_table

    content = await runtime.sandbox.read_file(path)
    return await asyncio.to_thread(read_table, path, content, **options)


class ReadTable(BaseTool):
    name: str = "read_table"
    description: str = (
        "Show a table's columns and first rows, and save a clean CSV copy for pandas. "
        "Copes with titles, totals, other separators, encodings and number formats."
    )

    async def execute(
        self,
        path: Annotated[str, Field(description="A CSV, TSV or Excel file")],
        sheet: str | None = None,
        header_line: HeaderLine = None,
        decimal: Decimal = None,
        day_first: DayFirst = None,
    ) -> str:
        table = await load_table(
            self.runtime,
            path,
            sheet=sheet,
            header_line=header_line,
            decimal=decimal,
            day_first=day_first,
        )
        clean = await asyncio.to_thread(table.as_csv)
        copy = self.runtime.workspace.save_aside(PurePath(path).stem[:40], ".csv", clean.encode())
        lines = [
            f"{len(table.frame)} rows. Columns:",
            *(_describe(table, column) for column in table.frame.columns),
            *table.notes,
            *table.problems.values(),
            f"The clean copy is {copy}, and begins:",
            *clean[:3000].splitlines()[:6],
        ]
        return "\n".join(lines)


def _describe(table: "Table", column: str) -> str:
    cells, kind = table.frame[column], table.kind(column)
    facts = [kind, table.units.get(column)]
    if kind == "number":
        facts.append(f"{cells.min():.15g} to {cells.max():.15g}")
    elif kind == "date":
        facts.append(f"{cells.min().date()} to {cells.max().date()}")
    else:
        facts.append(f"{cells.nunique()} distinct")
    if missing := cells.isna().sum():
        facts.append(f"{missing} empty")
    return f"- {column}: {', '.join(filter(None, facts))}"

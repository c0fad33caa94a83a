"""The `data_visualization` tool."""

import asyncio
import math
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError
from pydantic.json_schema import SkipJsonSchema

from app.exceptions import ToolError
from app.sandbox.text import BOM, decode
from app.schema import Data
from app.text import slug
from app.tool.base import BaseTool, ToolResult
from app.tool.chart_visualization.request import Aggregate, ChartRequest, ChartType, Period
from app.tool.read_table import DayFirst, Decimal, HeaderLine, load_table

if TYPE_CHECKING:
    from app.tool.tables.table import Table

ROWS_FOR_MODEL, ROWS_ON_PAGE = 30, 1000


class ListedChart(Data):
    path: str = Field(alias="csvFilePath")
    title: str | None = Field(default=None, alias="chartTitle")


class DataVisualization(BaseTool):
    name: str = "data_visualization"
    description: str = (
        "Draw a chart of a table, as a PNG and an HTML file. Returns the plotted numbers."
    )

    async def execute(
        self,
        path: Annotated[str | None, Field(description="A CSV, TSV or Excel file")] = None,
        chart_type: ChartType | None = None,
        x: Annotated[str | None, Field(description="Column of categories or dates")] = None,
        y: Annotated[list[str] | str | None, Field(description="Columns of numbers")] = None,
        group: Annotated[str | None, Field(description="One series per value of it")] = None,
        aggregate: Annotated[Aggregate | None, Field(description="Of rows with one x")] = None,
        period: Annotated[Period | None, Field(description="Rounds the dates of x")] = None,
        top: Annotated[int | None, Field(description="Only the largest, sorted", gt=0)] = None,
        title: str | None = None,
        sheet: str | None = None,
        header_line: HeaderLine = None,
        decimal: Decimal = None,
        day_first: DayFirst = None,
        json_path: Annotated[str | None, Field(description="A prepared list of charts")] = None,
        # OpenManus's. Both files are always written, in the language of the table.
        output_type: SkipJsonSchema[Literal["html", "png"]] = "html",
        tool_type: SkipJsonSchema[Literal["visualization"]] = "visualization",
        language: SkipJsonSchema[Literal["en", "zh"]] = "en",
    ) -> ToolResult:
        if not (path or json_path):
            raise ToolError("Give the path of a table.")
        charts = [(path, title)] if path else await self._listed(str(json_path))
        columns = [y] if isinstance(y, str) else y or []
        reports: list[str] = []
        for source, heading in charts:
            request = ChartRequest(chart_type, x, columns, group, aggregate, period, top, heading)
            try:
                table = await load_table(
                    self.runtime,
                    source,
                    sheet=sheet,
                    header_line=header_line,
                    decimal=decimal,
                    day_first=day_first,
                )
                reports.append(await asyncio.to_thread(self._draw, table, request))
            except ToolError as error:
                raise ToolError("\n\n".join([*reports, f"{source}: {error.message}"])) from None
        return ToolResult(output="\n\n".join(reports))

    async def _listed(self, json_path: str) -> list[tuple[str, str | None]]:
        text = decode(await self.runtime.sandbox.read_file(json_path)).removeprefix(BOM)
        try:
            charts = TypeAdapter(list[ListedChart]).validate_json(text)
        except ValidationError:
            shape = '[{"csvFilePath": ..., "chartTitle": ...}]'
            raise ToolError(f"{json_path} is not JSON of the form {shape}.") from None
        return [(chart.path, chart.title) for chart in charts]

    def _draw(self, table: "Table", request: ChartRequest) -> str:
        from app.tool.chart_visualization.chart import build_chart, labels
        from app.tool.chart_visualization.drawing import draw
        from app.tool.chart_visualization.pages import chart_page

        chart = build_chart(table, request)
        png, svg = draw(chart)
        figures = chart.figures()
        shown = figures.head(ROWS_ON_PAGE)
        rows = [[str(shown.index.name or ""), *shown.columns]]
        for label, values in zip(labels(figures.index), shown.to_numpy(), strict=False):
            rows.append([label, *("" if math.isnan(v) else f"{v:.12g}" for v in values)])

        def notes(limit: int) -> list[str]:
            cut = f"Listed here: the first {limit} of {len(figures)} rows."
            return chart.notes + [cut] * (len(figures) > limit)

        workspace = self.runtime.workspace
        image = workspace.save(f"charts/{slug(chart.title, 50) or 'chart'}.png", png)
        html = chart_page(chart.title, svg, rows, notes(ROWS_ON_PAGE))
        page = workspace.save(f"charts/{image.stem}.html", html)
        saved = f"Saved a {chart.kind} chart as charts/{image.name} and charts/{page.name}"
        listing = (" | ".join(row) for row in rows[: ROWS_FOR_MODEL + 1])
        return "\n".join([saved, *notes(ROWS_FOR_MODEL), *listing])

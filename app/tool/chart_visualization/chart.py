"""From a table and a request to the exact numbers that get drawn."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from unicodedata import normalize

import pandas as pd

from app.exceptions import ToolError
from app.tool.chart_visualization.request import ChartRequest, ChartType
from app.tool.documents import cell_text
from app.tool.tables.table import Table

MAX_SERIES = 20
MAX_CATEGORIES = {"bar": 100, "stacked_bar": 100, "pie": 20}
OF_SINGLE_ROWS = ("scatter", "histogram", "box")
PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}


@dataclass
class Chart:
    kind: ChartType
    title: str
    x_label: str
    y_label: str
    data: pd.DataFrame
    """One column for each series. The index holds the x values."""
    notes: list[str]

    def figures(self) -> pd.DataFrame:
        """The numbers to print with the chart."""
        return self.data.describe() if self.kind in OF_SINGLE_ROWS else self.data


def build_chart(table: Table, request: ChartRequest) -> Chart:
    request = _completed(table, request)
    kind, x, y, group = request.chart_type or "bar", request.x, request.y, request.group
    frame, notes = table.frame.copy(), list(table.notes)
    for column in filter(None, (x, group)):
        if table.kind(column) == "text":
            frame[column] = frame[column].fillna("(empty)")
            notes += _look_alikes(frame[column].unique())
        elif lacking := frame[column].isna().sum():
            notes.append(f"Rows left out for an empty {column}: {lacking}.")
            frame = frame.dropna(subset=column)
    notes += [f"Empty cells in {c}, left out: {n}." for c in y if (n := frame[c].isna().sum())]
    y_label = ", ".join(_with_unit(table, column) for column in y)
    x_label = _with_unit(table, x or "")

    if kind in OF_SINGLE_ROWS:
        data = _single_rows(frame, x, y, group)
        if kind == "histogram":
            x_label, y_label = y_label, "count"
        elif kind == "box":
            x_label = group or ""
    else:
        assert x
        if request.period:
            frame[x] = frame[x].dt.to_period(PERIODS[request.period]).dt.start_time
            x_label += f" ({request.period})"
        keys = [x, group] if group else [x]
        if not y:
            frame[y_label := "count of rows"] = 1.0
        elif request.aggregate or frame.duplicated(keys).any():
            y_label += f" ({request.aggregate or 'sum'})"
            notes.append(f"Each value is the {request.aggregate or 'sum'} of its rows.")
        data = _aggregated(frame, keys, y or [y_label], request)
        if request.period == "quarter" and kind in MAX_CATEGORIES and data.index.dtype.kind == "M":
            data = data.rename(index=lambda start: f"{start.year} Q{start.quarter}")
    data.columns = pd.Index(labels(data.columns))
    _check_drawable(kind, data)
    title = request.title or _title(", ".join(y) or y_label, x or group)
    return Chart(kind, title, x_label, y_label, data, notes)


def labels(values: "pd.Index[str]") -> list[str]:
    if isinstance(values, pd.DatetimeIndex):
        if (values != values.normalize()).any():
            return list(values.astype(str))
        are_months = (values.day == 1).all()
        form = "%Y-%m-%d" if not are_months else "%Y" if (values.month == 1).all() else "%Y-%m"
        return list(values.strftime(form))
    return list(map(cell_text, values))


def _completed(table: Table, request: ChartRequest) -> ChartRequest:
    """With the table's own column names, and nothing left open."""
    x, group = (name and table.column(name) for name in (request.x, request.group))
    y, kind = list(dict.fromkeys(map(table.column, request.y))), request.chart_type
    others = [column for column in table.frame.columns if column not in (x, group, *y)]
    if kind == "histogram" and x and not y:
        y, x = [str(x)], None
    elif kind in ("histogram", "box"):
        x, group = None, group or (x if x not in y else None)
    elif not x:
        fitting = [c for c in others if kind != "scatter" or table.kind(c) != "text"]
        if not fitting:
            raise ToolError("This chart needs a column for x, besides y.")
        x = min(fitting, key=lambda column: kind != "scatter" and _is_a_measure(table, column))
    if request.aggregate == "count" and kind not in OF_SINGLE_ROWS:
        y = [column for column in y if table.kind(column) == "number" and column != x]
    elif not y:
        y = [c for c in others if c != x and (table.kind(c) == "number" or c in table.problems)]
        y = y[:1] if group or kind in ("pie", "scatter", "histogram") else y
        if not y:
            raise ToolError("There is no column of numbers for y. To count rows, set aggregate.")
    is_bar = kind in ("bar", "stacked_bar", "pie") and not request.period
    for column in y if is_bar else [*y, x or ""]:
        if column in table.problems:
            raise ToolError(table.problems[column])
    for column in y:
        if table.kind(column) != "number":
            raise ToolError(f"The column {column!r} holds {table.kind(column)}, not numbers.")
    if group and (len(y) > 1 or group == x):
        raise ToolError("With group, give one y, and another column as x.")
    is_over_time = bool(x and table.kind(x) == "date")
    if request.period and not is_over_time:
        raise ToolError("period needs a column of dates as x.")
    kind = kind or ("line" if is_over_time else "bar")
    return replace(request, chart_type=kind, x=x, y=y, group=group)


def _is_a_measure(table: Table, column: str) -> bool:
    """Numbers that are not years."""
    return table.kind(column) == "number" and not table.frame[column].isin(range(1800, 2101)).all()


def _single_rows(
    frame: pd.DataFrame, x: str | None, y: list[str], group: str | None
) -> pd.DataFrame:
    if group:
        _check_series(frame[group].nunique())
    data = frame.pivot(columns=group, values=y[0]) if group else frame[y]
    return data.set_axis(pd.Index(frame[x])) if x else data


def _aggregated(
    frame: pd.DataFrame, keys: list[str], y: list[str], request: ChartRequest
) -> pd.DataFrame:
    groups = frame.groupby(keys, sort=False)[y]
    how = (request.y and request.aggregate) or "sum"
    # An empty cell is a gap in the chart, never a zero.
    data = groups.sum(min_count=1) if how == "sum" else groups.agg(how)
    if request.group:
        _check_series(frame[request.group].nunique())
        data = data[y[0]].unstack().reindex(pd.Index(frame[keys[0]].unique(), name=keys[0]))
    if not request.top:
        return data.sort_index() if data.index.dtype.kind in "fM" else data
    largest = data.loc[data.sum(axis=1).nlargest(request.top).index]
    if request.chart_type == "pie" and len(data) > request.top:  # or the shares would be wrong
        rest = data.drop(largest.index).sum().to_frame("(others)").T
        return pd.concat([largest.set_axis(labels(largest.index)), rest])
    return largest


def _check_series(count: int) -> None:
    if count > MAX_SERIES:
        raise ToolError(f"That is {count} series, and a chart shows at most {MAX_SERIES}.")


def _check_drawable(kind: str, data: pd.DataFrame) -> None:
    _check_series(len(data.columns))
    if data.isna().all(axis=None):
        raise ToolError("There are no values to draw.")
    if len(data) > MAX_CATEGORIES.get(kind, len(data)):
        raise ToolError(
            f"x has {len(data)} values, and a {kind} chart shows at most {MAX_CATEGORIES[kind]}. "
            "Set top or period, or draw a line."
        )
    if kind == "pie" and (len(data.columns) > 1 or data.min().min() < 0 or not data.sum().sum()):
        raise ToolError("A pie shows one series with no negative values and a sum above zero.")


def _look_alikes(names: Iterable[str]) -> list[str]:
    """North and north may be one thing, but only the reader can tell."""
    first: dict[str, str] = {}
    return [
        f"{twin!r} and {name!r} are counted apart."
        for name in names
        if (twin := first.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)) != name
    ][:5]


def _title(what: str, by: str | None) -> str:
    if not by:
        return what
    return f"{what}（按{by}）" if "\u4e00" <= by[0] <= "\u9fff" else f"{what} by {by}"


def _with_unit(table: Table, column: str) -> str:
    unit = table.units.get(column, "")
    return column if unit in column else f"{column} ({unit})"

from dataclasses import dataclass, field
from typing import Literal

ChartType = Literal["bar", "stacked_bar", "line", "area", "pie", "scatter", "histogram", "box"]
Aggregate = Literal["sum", "mean", "median", "min", "max", "count"]
Period = Literal["day", "week", "month", "quarter", "year"]


@dataclass(frozen=True)
class ChartRequest:
    """What is left out is chosen from the table."""

    chart_type: ChartType | None = None
    x: str | None = None
    y: list[str] = field(default_factory=list)
    group: str | None = None
    aggregate: Aggregate | None = None
    period: Period | None = None
    top: int | None = None
    title: str | None = None

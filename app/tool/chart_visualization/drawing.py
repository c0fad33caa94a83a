"""Draws a chart with matplotlib, as PNG and SVG."""

import textwrap
import threading
import warnings
from io import BytesIO
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, MaxNLocator

from app.tool.chart_visualization.chart import Chart, labels
from app.tool.chart_visualization.fonts import families_for

PAIRS = mpl.colormaps["tab20"].colors  # type: ignore[attr-defined]
COLOURS = [*PAIRS[::2], *PAIRS[1::2]]
STYLE: Any = {
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.formatter.useoffset": False,
    "date.converter": "concise",
    "grid.color": "#e5e5e5",
    "legend.frameon": False,
    "svg.fonttype": "path",  # letters as outlines, so the HTML needs no font
    "text.parse_math": False,  # "$5 to $10" is not a formula
    "text.usetex": False,
}
MANY_POINTS = 5000
"""More than these go into the SVG as a bitmap."""
_turn = threading.Lock()  # matplotlib's style is global
# An emoji that no font has is drawn as a box. Missing letters are an error before it comes to that.
warnings.filterwarnings("ignore", "Glyph .* missing from font")


def draw(chart: Chart) -> tuple[bytes, bytes]:
    words = [chart.title, chart.x_label, chart.y_label, *chart.data.columns]
    words += [value for value in chart.data.index if isinstance(value, str)]
    with _turn, mpl.rc_context(STYLE | {"font.family": families_for("".join(words))}):
        figure = Figure(figsize=(9, 5), layout="constrained")
        axes = figure.add_subplot(xlabel=_wrapped(chart.x_label), ylabel=_wrapped(chart.y_label))
        axes.set_title(_wrapped(chart.title, 70), fontsize=14, pad=12)
        axes.grid(axis="y")
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.12g}"))
        series = PAINTERS[chart.kind](axes, chart)
        if len(series) > 1:
            names = [_wrapped(name, 24) for name in chart.data.columns]
            figure.legend(series, names, loc="outside right center")
        png, svg = BytesIO(), BytesIO()
        figure.savefig(png, format="png", dpi=140)
        figure.savefig(svg, format="svg", dpi=140, metadata={"Date": None})
    return png.getvalue(), svg.getvalue()


def _wrapped(text: str, width: int = 50) -> str:
    """Chinese characters are twice as wide."""
    is_wide = any(character >= "\u2e80" for character in text)
    return textwrap.fill(text, width // 2 if is_wide else width, max_lines=2, placeholder="…")


def _number(value: float) -> str:
    if abs(value) < 1:
        return f"{value:.3g}"
    return f"{value:,.2f}".removesuffix(".00")


def _bars(axes: Axes, chart: Chart) -> list[Any]:
    data, is_stacked = chart.data, chart.kind == "stacked_bar"
    names, places = [_wrapped(name, 40) for name in labels(data.index)], np.arange(len(data))
    abreast = 1 if is_stacked else len(data.columns)
    sideways = len(names) * (max(len(name.encode()) for name in names) + 2) > 100
    width, above, below = 0.8 / abreast, np.zeros(len(data)), np.zeros(len(data))
    series = []
    for number, (_, column) in enumerate(data.items()):
        heights = column.fillna(0).to_numpy()
        base = np.where(heights < 0, below, above)
        shift = 0 if is_stacked else (number - (abreast - 1) / 2) * width
        bars = (axes.barh if sideways else axes.bar)(places + shift, heights, width, base)
        if is_stacked:
            above, below = above + heights.clip(min=0), below + heights.clip(max=0)
        elif data.size <= (40 if sideways else 14):
            texts = ["" if np.isnan(value) else _number(value) for value in column]
            axes.bar_label(bars, texts, padding=3, fontsize=9)
        series.append(bars)
    if sideways:
        axes.get_figure(root=True).set_figheight(  # type: ignore[union-attr]
            min(30, max(4, 1.5 + len(data) * max(0.3, 0.16 * abreast)))
        )
        axes.xaxis.set_major_formatter(axes.yaxis.get_major_formatter())
        axes.set(xlabel=axes.get_ylabel(), ylabel=axes.get_xlabel(), ylim=(len(data) - 0.4, -0.6))
        axes.set_xmargin(0.15)
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="x")
        axes.yaxis.grid(False)
    (axes.yaxis if sideways else axes.xaxis).set_ticks(places, names)
    return series


def _x_values(axes: Axes, chart: Chart) -> Any:
    """Where each row goes along the axis. Text is spaced evenly."""
    index = chart.data.index
    if index.dtype.kind == "f" and (index.to_numpy() % 1 == 0).all():
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))  # there is no year 2020.5
    if index.dtype.kind == "M" and len(index) <= 12:
        gaps = np.diff(np.unique(index))
        if len(gaps) and gaps.min() * 2 > gaps.max():
            axes.xaxis.set_ticks(index, labels(index), rotation=30 if len(index) > 7 else 0)
    if index.dtype.kind in "fM":
        return index
    places, names = index.factorize()
    step = len(names) // 25 + 1
    shown = [_wrapped(name, 24) for name in names[::step]]
    slant: Any = {"rotation": 40, "ha": "right"} if len("".join(shown).encode()) > 60 else {}
    axes.xaxis.set_ticks(range(0, len(names), step), shown, **slant)
    return places


def _lines(axes: Axes, chart: Chart) -> list[Any]:
    x, rows = _x_values(axes, chart), len(chart.data)
    style: Any = {"marker": "o" if rows <= 40 else "", "rasterized": rows > MANY_POINTS}
    # Joined across gaps: groups that were measured on different days would have no line at all.
    return [
        axes.plot(x[column.notna().to_numpy()], column.dropna(), markersize=4, **style)[0]
        for _, column in chart.data.items()
    ]


def _areas(axes: Axes, chart: Chart) -> list[Any]:
    heights, is_dense = chart.data.fillna(0).to_numpy().T, len(chart.data) > MANY_POINTS
    return axes.stackplot(_x_values(axes, chart), heights, alpha=0.85, rasterized=is_dense)


def _points(axes: Axes, chart: Chart) -> list[Any]:
    x, is_dense = _x_values(axes, chart), len(chart.data) > MANY_POINTS
    return [
        axes.scatter(x, column, 4 if is_dense else 28, alpha=0.7, lw=0, rasterized=is_dense)
        for _, column in chart.data.items()
    ]


def _pie(axes: Axes, chart: Chart) -> list[Any]:
    values = chart.data.iloc[:, 0].fillna(0).to_numpy()
    wedges = axes.pie(values, startangle=90, counterclock=False, wedgeprops={"edgecolor": "w"})[0]
    shares = zip(labels(chart.data.index), values / values.sum(), strict=True)
    names = [f"{_wrapped(name, 30)}  {share:.1%}" for name, share in shares]
    axes.legend(wedges, names, loc="center left", bbox_to_anchor=(1, 0.5))
    axes.set(xlabel=axes.get_ylabel(), ylabel="")
    return []


def _histogram(axes: Axes, chart: Chart) -> list[Any]:
    samples = [column.dropna() for _, column in chart.data.items()]
    pooled = np.concatenate(samples)
    edges: Any = np.histogram_bin_edges(pooled, min(60, int(2 * len(pooled) ** (1 / 3)) + 1))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    alpha = 0.55 if len(samples) > 1 else 1
    return [axes.hist(each, edges, alpha=alpha, edgecolor="white")[2] for each in samples]


def _boxes(axes: Axes, chart: Chart) -> list[Any]:
    names = [_wrapped(name, 100 // len(chart.data.columns)) for name in chart.data.columns]
    axes.boxplot([column.dropna() for _, column in chart.data.items()], tick_labels=names)
    return []


PAINTERS = {
    "bar": _bars,
    "stacked_bar": _bars,
    "line": _lines,
    "area": _areas,
    "pie": _pie,
    "scatter": _points,
    "histogram": _histogram,
    "box": _boxes,
}

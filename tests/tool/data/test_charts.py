import base64
import json
import re
import runpy
import sys
from io import BytesIO
from pathlib import Path
from typing import get_args

import lxml.html
import pytest
from PIL import Image

from app.agent import DataAnalysis, base
from app.exceptions import MissingExtra, ToolError
from app.llm.scripted import ScriptedLLM, call
from app.tool import DataVisualization, read_table
from app.tool.chart_visualization import VisualizationPrepare, fonts
from app.tool.chart_visualization.request import ChartType

SALES = """day,region,units,revenue
2024-01-05,North,1,100.5
2024-01-19,South,2,40
2024-02-02,North,3,200
2024-04-23,East,4,
2024-04-24,South,5,20
"""
needs_chinese_font = pytest.mark.skipif(
    not any(part in path.lower() for path in fonts._installed() for part in fonts.PREFERRED),
    reason="No Chinese font is installed.",
)


@pytest.fixture
def chart(runtime, workspace):
    async def chart(table=SALES, **arguments):
        (workspace / "t.csv").write_bytes(table.encode() if isinstance(table, str) else table)
        tool = DataVisualization()
        with runtime.active():
            text = (await tool.execute(**tool.check({"path": "t.csv", **arguments}))).output
        chart.png, chart.html = (
            (workspace / path).read_bytes() for path in re.findall(r"charts/\S+", text)
        )
        return text

    return chart


def numbers(text):
    return [line for line in text.splitlines() if " | " in line][1:]


@pytest.mark.parametrize("kind", get_args(ChartType))
async def test_each_type_is_drawn_in_both_files(chart, kind):
    await chart(chart_type=kind, x="units" if kind == "scatter" else "region", y="revenue")
    picture = Image.open(BytesIO(chart.png)).convert("RGB")
    painted = [count for count, (r, g, b) in picture.getcolors(10**6) if abs(r - b) > 60]
    assert sum(painted) > 100
    (source,) = lxml.html.fromstring(chart.html).xpath("//@src | //@href")
    assert b"<svg" in base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"x": "Region", "y": "revenue"}, ["North | 300.5", "South | 60", "East | "]),
        ({"x": "region", "y": ["units"], "aggregate": "mean", "top": 1}, ["East | 4"]),
        ({"x": "region", "aggregate": "count"}, ["North | 2", "South | 2", "East | 1"]),
        ({"y": "units", "period": "quarter", "chart_type": "bar"}, ["2024 Q1 | 6", "2024 Q2 | 9"]),
        ({"y": "units", "period": "year", "group": "region"}, ["2024 | 4 | 7 | 4"]),
        (
            {"x": "region", "y": "units", "top": 1, "chart_type": "pie"},
            ["South | 7", "(others) | 8"],
        ),
    ],
)
async def test_the_plotted_numbers(chart, arguments, expected):
    assert numbers(await chart(**arguments)) == expected


async def test_x_is_found_whatever_the_order_of_the_columns(chart):
    assert numbers(await chart("sales,year,note\n5,2024,good\n")) == ["2024 | 5"]


@needs_chinese_font
async def test_a_messy_table_gives_the_very_same_picture_and_chinese_is_not_boxes(chart):
    await chart("地区,销售额\n华北,1200.5\n华东,980\n")
    clean = chart.png
    text = await chart(
        "销售报表\r\n\r\n地区;销售额\r\n华北;1.200,5\r\n;\r\n华东;980\r\n".encode("gbk")
    )
    assert chart.png == clean
    assert "left out: line 1" in text
    assert "-2.png" in text  # the first chart was not overwritten

    svg = base64.b64decode(re.search(rb"base64,([^\"]*)", chart.html)[1])
    assert b"LastResort" not in svg
    assert len(set(re.findall(rb'id="(?!DejaVu)[\w-]+-[0-9a-f]{3,}"', svg))) >= 8


async def test_without_a_font_the_message_says_what_to_install(chart, monkeypatch, workspace):
    monkeypatch.setattr(fonts, "_installed", list)
    with pytest.raises(ToolError, match="fonts-noto-cjk"):
        await chart("地区,n\n华北,1\n")
    assert not (workspace / "charts").exists()


async def test_labels_stay_text(chart):
    label = r"<script>$\broken{$</script>"
    text = await chart(f"name,n\n{label},1\n", title=f"../../{label}")
    page = lxml.html.fromstring(chart.html)
    assert (page.xpath("//script"), page.xpath("//td/text()")) == ([], [label, "1"])
    assert "charts/script-broken-script.png" in text


@pytest.mark.parametrize(
    ("table", "arguments", "cause"),
    [
        (SALES, {"y": "profit"}, "The columns are"),
        (SALES, {"y": "region"}, "holds text"),
        (SALES, {"x": "region", "period": "month"}, "column of dates"),
        ("a;b\nx;1.234\n", {}, "line 2: '1.234' may be"),
        ("a,b\n01/02/2024,1\n", {}, "Set day_first"),
        ("a,b\nx,-1\ny,2\n", {"chart_type": "pie"}, "negative"),
        ("a,b\n" + "".join(f"x{n},1\n" for n in range(101)), {}, "Set top"),
    ],
    ids=lambda value: str(value)[:15],
)
async def test_a_chart_that_would_mislead_is_refused(chart, table, arguments, cause):
    with pytest.raises(ToolError, match=cause):
        await chart(table, **arguments)


async def test_a_missing_extra_names_the_install_command(chart, monkeypatch):
    monkeypatch.setattr(read_table, "find_spec", lambda name: None)
    with pytest.raises(MissingExtra, match="data"):
        await chart()


async def test_the_openmanus_way_with_a_prepared_list(runtime, workspace):
    listed = json.dumps([{"csvFilePath": "t.csv", "chartTitle": "Sales"}])
    code = f"open('t.csv', 'w').write({SALES!r}); open('l.json', 'w').write({listed!r})"
    with runtime.active():
        await VisualizationPrepare().execute(code=code, code_type="visualization")
        result = await DataVisualization().execute(json_path="l.json", output_type="png")
    assert "a line chart as charts/sales.png" in result.output


async def test_the_report_holds_the_agents_own_charts(runtime, workspace):
    (workspace / "t.csv").write_text("Title\n" + SALES.replace(",", ";").replace(".", ","))

    def script(messages):
        results = [message.content for message in messages if message.role == "tool"]
        if not results:
            Image.new("RGB", (9, 9)).save(workspace / "another agent's.png")
            return call("read_table", path="t.csv")
        if len(results) == 1:
            copy = re.search(r"clean copy is (\S+),", results[0])[1]
            code = (
                f"import csv; sum(float(r['revenue'] or 0) for r in csv.DictReader(open({copy!r})))"
            )
            return [
                call("python_execute", code=code),
                call("data_visualization", path="t.csv", y="units", title="Unplaced"),
                call("data_visualization", path="t.csv", y="revenue", title="Placed"),
            ]
        return (
            f"# Sales\n\nRevenue was {results[1]}.\n\n![Revenue](charts/placed.png)\n\n"
            "<script>x()</script> ![far](http://127.0.0.1:1/far)"
        )

    agent = DataAnalysis(llm=ScriptedLLM(script), runtime=runtime)
    assert (await agent.run("Analyse t.csv")).endswith("Report: report.html")

    page = lxml.html.parse(workspace / "report.html")
    assert [base64.b64decode(source.partition(",")[2]) for source in page.xpath("//@src")] == [
        (workspace / f"charts/{name}.png").read_bytes() for name in ("placed", "unplaced")
    ]
    assert "Revenue was 360.5." in page.xpath("//p/text()")
    assert not page.xpath("//script")
    assert str(workspace / "report.html") in agent.result.files


async def test_a_figure_from_python_goes_into_the_report(runtime, workspace):
    draw = call("python_execute", code="import matplotlib.pyplot as plt; plt.plot([1, 2])")
    await DataAnalysis(llm=ScriptedLLM([draw, "It rises."]), runtime=runtime).run("Plot it")
    assert (workspace / "report.html").read_text().count("data:image/png") == 1


@pytest.mark.parametrize("turn", ["Hello.", call("terminate", status="failure", answer="No data.")])
async def test_no_analysis_means_no_report(runtime, turn):
    agent = DataAnalysis(llm=ScriptedLLM([turn]), runtime=runtime)
    await agent.run("Hello")
    assert agent.result.files == []


def test_the_example(monkeypatch, capsys):
    chart = call("data_visualization", path="sales.csv", group="Region")
    llm = ScriptedLLM([chart, "# North grows"])
    monkeypatch.setattr(base, "LLM", lambda *settings: llm)
    monkeypatch.setattr(sys, "argv", ["data_analysis.py"])

    runpy.run_path(Path(__file__).parents[3] / "examples/data_analysis.py", run_name="__main__")

    assert numbers(llm.requests[1][-1].content)[-1] == "2026-03 | 1790 | 905.5"
    report = Path(capsys.readouterr().out.splitlines()[-1]).read_text()
    assert "<h1>North grows</h1>" in report
    assert "data:image/png" in report

import csv
import io
from datetime import date

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.exceptions import ToolError
from app.tool.tables import table as reader
from app.tool.tables import values
from app.tool.tables.table import read_table

CLEAN = "date,region,revenue\n2024-01-05,华北,1200.5\n2024-01-19,华东,-310.25\n2024-02-02,华南,45\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = {
    "date": [pd.Timestamp(day) for day in ("2024-01-05", "2024-01-19", "2024-02-02")],
    "region": ["华北", "华东", "华南"],
    "revenue": [1200.5, -310.25, 45],
}


def read(content, **options):
    return read_table("t.csv", content.encode() if isinstance(content, str) else content, **options)


def column(*cells, separator=";", **options):
    lines = (f'row {number}{separator}"{cell}"' for number, cell in enumerate(cells))
    table = read("\n".join([f"name{separator}value", *lines]), **options)
    return table.problems.get("value") or list(table.frame["value"])


SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "GBK": CLEAN.encode("gbk"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "CR": CLEAN.replace("\n", "\r"),
    "separator hint": "\ufeffsep=;\r\n" + SEMICOLONS,
    "title": "Sales, 2024\n" + CLEAN,
    "padded title": "Sales;;\nExported:;2024-03-01;\n;;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "spaces": CLEAN.replace(",", " , ").replace("华北", '"华北"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "units row": CLEAN.replace("revenue\n", "revenue\n,,(EUR)\n"),
    "total and source": CLEAN + "合计,,935.25\nSource: the till\n",
    "repeated header": CLEAN.replace("2024-02", "date,region,revenue\n2024-02"),
    "accounting": CLEAN.replace("1200.5", '"$1,200.50"').replace("-310.25", "($310.25)"),
    "all at once": ("销售报表\n\n" + SEMICOLONS.replace("1200", "1.200")).encode("gbk"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_people_save_it_reads_like_a_clean_one(form):
    table = read(SAVED_AS[form])
    assert (table.frame.to_dict("list"), table.problems) == (EXPECTED, {})


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("地区,销售额\n华北,1\n华东,2\n", "gbk"),
        ("城市,人口\n北京,21\n上海,24\n", "gbk"),
        ("name,n\n张三,1\n李四,2\n", "gbk"),
        ("月份,收入\n一月,1\n二月,2\n", "gbk"),
        ("Stadt,Größe\nMünchen,1\nKöln,2\n", "cp1252"),
        ("city,n\nZürich,1\nSão Paulo,2\n", "cp1252"),
    ],
)
def test_even_a_tiny_table_in_a_legacy_encoding_keeps_its_labels(text, encoding):
    assert read(text.encode(encoding)).frame.equals(read(text).frame)


def test_an_encoding_that_was_guessed_is_named_with_the_remedy():
    (note,) = read("town;sum\nKöln;1".encode("cp1252")).notes
    assert "is a guess: gb18030" in note and "save a copy as UTF-8" in note
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert not read("town;sum\nKöln;1".encode(encoding)).notes


@given(st.from_regex(values.PLAIN, fullmatch=True))
@settings(derandomize=True, max_examples=60, deadline=None)
def test_a_plain_number_reads_as_it_does_with_a_unit(number):
    assert values.readings(number) == values.readings(f"{number} %")


def test_a_workbook_with_a_cover_sheet_and_a_table_that_starts_further_in():
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Cover"])
    sheet = book.create_sheet("Sales")
    for row in (
        ["Sales in 2024"],
        [],
        [None, "date", "region", "revenue"],
        [None, date(2024, 1, 5), "华北", 1200.5],
        [None, "2024-01-19", "华东", "-310,25"],
        [None, date(2024, 2, 2), "华南", 45],
    ):
        sheet.append(row)
    book.save(content)
    table = read_table("t.xlsx", content.getvalue())
    assert table.frame.to_dict("list") == EXPECTED
    assert "This is the sheet 'Sales'" in table.notes[0]
    with pytest.raises(ToolError, match="The sheets are"):
        read_table("t.xlsx", content.getvalue(), sheet="Costs")
    with pytest.raises(ToolError, match="damaged"):
        read_table("t.xlsx", content.getvalue()[:500])


def test_a_merged_label_belongs_to_each_of_its_rows_and_a_merged_number_counts_once():
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in (["region", "shop", "rent"], ["North", "a", 5], [None, "b"], ["South", "c", 7]):
        book.active.append(row)
    for cells in ("A2:A3", "C2:C3", "H8:H9"):
        book.active.merge_cells(cells)
    book.save(content)
    frame = read_table("t.xlsx", content.getvalue()).frame
    assert (list(frame["region"]), frame["rent"].sum()) == (["North", "North", "South"], 12)


def test_numbers_follow_the_evidence_in_the_column():
    assert column("1.234", "5,5") == [1234, 5.5]
    assert column("1,234", "5.5") == [1234, 5.5]
    assert column("1 234,5 €", "−2", "3-") == [1234.5, -2, -3]
    assert column("0,125", "1,500") == [0.125, 1.5]
    assert column("12,34,567", "1e3", "１２") == [1234567, 1000, 12]
    assert column("1.234", "2.500", separator=",") == [1.234, 2.5]
    assert column("007", "12") == ["007", "12"]


def test_a_number_that_is_unclear_is_named_with_its_line_and_remedy():
    assert column("7", "1.234") == (
        "In column 'value', line 3: '1.234' may be 1.234 or 1234. Set decimal to \".\" or \",\"."
    )
    assert "may be 1234 or 1.234" in column("1,234", separator=",")
    assert column("7", "1.234", decimal=",") == [7, 1234]
    assert "line 3: 'about 5' is not a number" in column("4", "about 5", "6")
    assert "is in €, while other cells are in $" in column("$4", "€5")


def test_dates_are_read_only_where_day_and_month_are_clear():
    march = [pd.Timestamp("2024-03-01"), pd.Timestamp("2024-03-20")]
    assert column("01/03/2024", "20/03/2024") == column("3/1/24", "3/20/24") == march
    assert column("2024年3月1日", "20 Mar 2024") == column("2024-03-01", "20.03.2024") == march
    assert "Set day_first" in column("01/03/2024", "02/03/2024")
    assert column("01/03/2024", day_first=True) == march[:1]
    assert "line 3" in column("03/20/2024", "20/03/2024")
    assert "'2024-02-30' is not a date" in column("2024-02-01", "2024-02-30")
    assert list(read("date,n\n45352,1\n45371,2").frame["date"]) == march


def test_rows_that_only_look_like_totals_or_footers_are_kept():
    table = read("company,revenue\nShell,300\nTotal,200\nBP,210\nEni,\n")
    assert list(table.frame["company"]) == ["Shell", "Total", "BP", "Eni"]
    assert "Kept as data" in table.notes[0]


def test_headers_may_be_years_blank_or_repeated():
    assert list(read(",2023,2024\nNorth,1,2\nSouth,3,4").frame) == ["column 1", "2023", "2024"]
    assert list(read("a,a\n1,2").frame) == ["a", "a (2)"]
    assert len(read("North,120\nSouth,80", header_line=0).frame) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no rows below"),
        ("North,120\nSouth,80\n", "line 1 .* looks like data"),
        ("a,b\nx,1\ny,1,5\nz,2\n", "more cells in line 3"),
        ('a,b\nx,1\n"y,2\nz,3\n', "Line 3 has a quotation mark"),
    ],
)
def test_a_broken_table_is_refused_with_the_cause(content, cause):
    with pytest.raises(ToolError, match=cause):
        read(content)


def test_a_table_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(reader, "MAX_BYTES", 10)
    with pytest.raises(ToolError, match="over the limit"):
        read(CLEAN)


@given(
    st.lists(st.tuples(st.text('xy ,;"|茶'), st.integers(-(10**9), 10**9)), min_size=1, max_size=6),
    st.sampled_from([",.", ";,", "\t.", "\t,", ",,"]),
)
@settings(derandomize=True, max_examples=80, deadline=None)
def test_what_a_csv_writer_saves_is_read_back(rows, marks):
    rows = [(" ".join(f"x{label}x".split()), cents / 100) for label, cents in rows]
    text = io.StringIO()
    typed = [(label, f"{value:.2f}".replace(".", marks[1])) for label, value in rows]
    csv.writer(text, delimiter=marks[0]).writerows([("label", "value"), *typed])
    assert list(read(text.getvalue()).frame.itertuples(index=False, name=None)) == rows


@given(st.text('ab1.,;"\n -/:%(', max_size=40))
@settings(derandomize=True, max_examples=150, deadline=None)
def test_any_text_gives_a_table_or_a_message(text):
    try:
        assert len(read(text).frame) <= text.count("\n")
    except ToolError as error:
        assert error.message

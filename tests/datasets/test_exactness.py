"""Values that other tools bend come through every route unchanged, in every table format."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from catalog_core import CatalogError

FORMATS = ["csv", "parquet", "json", "jsonl", "excel"]
VALUES = {
    "zip": ["02134", "10001", None],
    "digits": ["123", "456", "789"],
    "country": ["NA", "DE", "null"],
    "only_na": ["NA", "NA", "NA"],
    "gaps": [1, None, 3],
    "big": [2**53 + 1, None, 2**53 + 4],
    "day": [date(2024, 1, 31), None, date(1999, 12, 1)],
    "moment": [datetime(2024, 1, 31, 10, 30), datetime(2024, 2, 1), None],
    "flag": [True, None, False],
    "whole": [1.0, 2.0, None],
    "formula": ["=1+1", "+49 30", "@x"],
}
STEPS = """
import pathlib
import polars as pl
import pyarrow as pa

def by_pandas(frame):
    return frame

def by_polars(frame: pl.DataFrame):
    return frame

def by_arrow(table: pa.Table):
    return table
"""


def assert_holds(catalog, name, expected=VALUES):
    """By `repr`, since 1 == 1.0 == True."""
    assert repr(catalog.load(name, as_="arrow").to_pydict()) == repr(expected), name


@pytest.mark.parametrize("format", FORMATS)
def test_values_come_through_load_and_save(project, format):
    project.declare(f"first: {{type: {format}}}\nsecond: {{type: {format}}}")
    catalog = project.open()
    catalog.save("first", pa.table(VALUES))
    assert_holds(catalog, "first")
    for kind in ("pandas", "polars", "arrow"):
        catalog.save("second", catalog.load("first", as_=kind))
        assert_holds(catalog, "second")
    catalog.scan(force=True)
    assert_holds(project.open(), "second")


@pytest.mark.parametrize("format", FORMATS)
def test_values_come_through_python_and_sql_steps(project, format):
    project.write("steps.py", STEPS)
    project.declare(f"""
        source: {{type: {format}}}
        a: {{type: {format}, python: "steps:by_pandas", inputs: [source]}}
        b: {{type: {format}, sql: select * from a}}
        c: {{type: {format}, python: "steps:by_polars", inputs: [b]}}
        d: {{type: {format}, python: "steps:by_arrow", inputs: [c]}}
        total: {{type: {format}, sql: select sum(big) as total from d}}
        again: {{type: {format}, python: "steps:by_pandas", inputs: [total]}}
    """)
    catalog = project.open()
    catalog.save("source", pa.table(VALUES))
    assert not catalog.build().failed
    for name in "abcd":
        assert_holds(catalog, name)
    assert_holds(catalog, "again", {"total": [2**54 + 5]})


def test_a_typed_file_keeps_its_values_in_every_format(project):
    project.write("in.csv", "zip,country,n,day\n02134,NA,9007199254740993,2024-01-31\n10001,DE,,\n")
    copies = "".join(f"as_{each}: {{type: {each}, sql: from source}}\n" for each in FORMATS)
    project.declare(f"source: {{type: csv, filepath: in.csv}}\n{copies}")
    catalog = project.open()
    assert not catalog.build().failed
    expected = {
        "zip": ["02134", "10001"],
        "country": ["NA", "DE"],
        "n": [2**53 + 1, None],
        "day": [date(2024, 1, 31), None],
    }
    for each in FORMATS:
        assert_holds(catalog, f"as_{each}", expected)


@pytest.mark.parametrize("format", FORMATS)
def test_decimals_stay_exact(project, format):
    project.declare(f"prices: {{type: {format}}}")
    catalog, prices = project.open(), {"price": [Decimal("0.10"), None, Decimal("12345.67")], "n": [1, 2, 3]}
    catalog.save("prices", pa.table(prices))
    catalog.save("prices", catalog.load("prices"))
    assert_holds(catalog, "prices", prices)


@pytest.mark.parametrize("format", FORMATS)
def test_a_table_with_no_rows_keeps_its_columns(project, format):
    project.declare(f"none: {{type: {format}}}")
    catalog = project.open()
    catalog.save("none", pa.table({"zip": ["02134"], "n": [1]}).slice(0, 0))
    assert catalog.query("select zip || 'x' as zip, n + 1 as n from none", as_="arrow").to_pydict() == {
        "zip": [],
        "n": [],
    }
    assert list(catalog.load("none").columns) == ["zip", "n"]


@pytest.mark.parametrize("format", FORMATS)
def test_decimals_widen_across_partitions(project, format):
    project.write("m.py", "def f(d): return d.assign(x=[each.normalize() for each in d.x])")
    project.declare(f"""
        s: {{type: csv, filepath: 'in/{{k}}.csv', columns: {{x: decimal}}}}
        built: {{type: {format}, filepath: 'built/{{k}}', python: 'm:f', inputs: s}}
        saved: {{type: {format}, filepath: 'saved/{{k}}'}}
    """)
    catalog, values = project.open(), []
    for key, text in zip("abcd", ["1.5", "123.456", "98765432109876543210.1", "0.000000001"], strict=True):
        values.append(Decimal(text))
        project.write(f"in/{key}.csv", f"x\n{text}\n")
        assert not catalog.build().failed
        catalog.save("saved", [{"x": values[-1]}], key=key)
        for name in ("built", "saved"):
            assert catalog.query(f"select x from {name} order by k").x.tolist() == values


@pytest.mark.parametrize("format", FORMATS)
def test_unsigned_integers_are_kept_or_refused(project, format):
    project.declare(f"d: {{type: {format}, sql: 'select $n::ubigint as n', params: {{n: '{2**63 - 1}'}}}}")
    assert not project.open().build().failed
    report = project.open(params={"n": str(2**64 - 1)}).build()
    if format == "parquet":
        assert project.open(params={"n": str(2**64 - 1)}).load("d").n.tolist() == [2**64 - 1]
        project.open().save("d", [{"n": 2**63}, {"n": None}])
        assert_holds(project.open(), "d", {"n": [2**63, None]})
    else:
        assert [(each.rule, each.column) for each in report.findings] == [("unwritable-value", "n")]
        assert_holds(project.open(), "d", {"n": [2**63 - 1]})


@pytest.mark.parametrize("format", ["parquet", "memory"])
@pytest.mark.parametrize("rows", [1, 100_001])
@pytest.mark.parametrize("term", ["to_months(12)", "[{'a': map {1: to_months(-1)}}]"])
def test_months_never_become_thirty_days(project, format, rows, term):
    project.declare(f"""
        s: {{type: parquet}}
        terms: {{type: {format}, sql: "select {term} as term from s"}}
        out: {{type: parquet, sql: "select count(term) from terms"}}
    """)
    catalog = project.open()
    catalog.save("s", {"n": range(rows)})
    assert ("unwritable-value", "term") in [(each.rule, each.column) for each in catalog.build().findings]
    for fetch in (catalog.query, lambda sql: list(catalog.select(sql).rows())):
        with pytest.raises(CatalogError, match="months"):
            fetch(f"select {term} as term")


def test_an_interval_without_months_is_a_duration(project):
    project.declare(
        "d: {type: parquet, sql: 'select unnest([to_days(400) + to_microseconds(1), null]) as x'}"
    )
    project.run("build")
    assert_holds(project.open(), "d", {"x": [timedelta(400, 0, 1), None]})

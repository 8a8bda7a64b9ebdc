"""What every format of tables must do, built in or plugged in; and the formats of objects."""

import datetime as dt
import re
import subprocess
import sys
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from internals import format_names, get_format
from projects import REPOSITORY

from catalog_core import CatalogError

TABLE = pa.table(
    {
        "n": [1, None, 2**53 + 1, None],
        "zip": ["02134", "NA", " 12 ", None],
        "digits": ["1", "2", "3", None],
        "iso": ["2024-01-31", "2024-02-01", None, None],
        " odd, name ": ['=1+1, "quoted"', "Zoë\nand; more", "<r>x</r>", None],
        "price": [0.1 + 0.2, 2.0, 1e-300, None],
        "whole": [1.0, 2.0, 3.0, None],
        "exact": pa.array([Decimal("0.10"), Decimal("-1234567890123456.78"), 5, None], pa.decimal128(18, 2)),
        "paid": [True, None, False, None],
        "day": [dt.date(2024, 2, 29), dt.date(1815, 12, 10), dt.date.max, None],
        "at": [
            dt.datetime(2024, 1, 31),
            dt.datetime(2024, 1, 31, 8, 30, 1, 123456),
            dt.datetime(2024, 1, 31, 23, 59, 59),
            None,
        ],
        "zoned": pa.array([0, 1, 10**18, None], pa.timestamp("ns", "Europe/Berlin")),
        "clock": [dt.time(8, 30), dt.time(0, 0), dt.time(1, 2, 3, 4), None],
        "nothing": pa.nulls(4, pa.int64()),
    }
)
TABLE_FORMATS = [name for name in format_names() if get_format(name).holds_tables]


@pytest.mark.parametrize("rows", [4, 1, 0])
@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_a_table_comes_back_the_same(project, format, rows):
    project.declare(f"d: {{type: {format}}}")
    catalog, table = project.open(), TABLE.slice(0, rows)
    catalog.save("d", table)
    (file,) = (project.root / "data").iterdir()
    content, index = file.read_bytes(), project.read("conf/index.json")
    assert catalog.load("d", as_="arrow").equals(table)
    assert catalog.scan(force=True).findings == []
    assert project.read("conf/index.json") == index
    assert [each["nulls"] for each in project.index()["d"]["columns"]] == [
        each.null_count for each in table.columns
    ]
    catalog.save("d", table)
    assert file.read_bytes() == content


def test_the_plug_in_of_the_manual_passes_that_test(tmp_path):
    manual = (REPOSITORY / "docs/guides/format-plugin.md").read_text(encoding="utf-8")
    for name, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", manual, re.DOTALL):
        (tmp_path / name).write_text(content, encoding="utf-8")
    site = tmp_path / "site"
    install = [
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        site,
        tmp_path,
    ]
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    test = [
        "pytest",
        __file__,
        "-k",
        "comes_back_the_same and feather",
        "-p",
        "no:cacheprovider",
        "-o",
        f"pythonpath=tests {site}",
    ]
    done = subprocess.run(
        [sys.executable, "-m", *test, f"--basetemp={tmp_path / 'inner'}"], capture_output=True, text=True
    )
    assert "3 passed" in done.stdout, done.stdout


@pytest.mark.parametrize(
    ("entry", "content"),
    [
        ("filepath: d.csv", b'a,b\n1.5,"x,y"\n2.0,""\n,\xc3\xa9\n'),
        ("filepath: d.tsv", b'a\tb\n1.5\tx,y\n2.0\t""\n\t\xc3\xa9\n'),
        (
            "filepath: d.csv, load_args: {sep: ;, decimal: ',', encoding: cp1252}",
            b'a;b\n1,5;x,y\n2,0;""\n;\xe9\n',
        ),
        ("filepath: d.csv, save_args: {header: false}", b'1.5,"x,y"\n2.0,""\n,\xc3\xa9\n'),
        ("filepath: d.csv.gz", None),
        ("filepath: d.csv.zip", None),
    ],
)
def test_csv_is_written_plainly_as_the_entry_says(project, entry, content):
    project.declare(f"d: {{type: csv, {entry}}}")
    table = pa.table({"a": [1.5, 2.0, None], "b": ["x,y", "", "é"]})
    project.open().save("d", table)
    assert project.open().load("d", as_="arrow").equals(table)
    assert content in (None, project.open()["d"].path.read_bytes())


@pytest.mark.parametrize("format", ["csv", "excel", "jsonl"])
def test_a_single_column_keeps_its_null_rows(project, format):
    project.declare(f"d: {{type: {format}}}")
    table = pa.table({"sep=;": [None, "a;b", "Total", None]})
    project.open().save("d", table)
    assert project.open().load("d", as_="arrow").equals(table)


def test_a_written_file_that_someone_replaces_is_read_like_any_other(project):
    project.declare("d: {type: csv, filepath: d.csv}")
    project.open().save("d", pa.table({"n": [1], "zip": ["1"]}))
    project.write("d.csv", "Title\n\nn;zip\n1,5;2\n")
    project.run("scan")
    assert project.open().load("d", as_="arrow").to_pylist() == [{"n": 1.5, "zip": 2}]


@pytest.mark.parametrize(
    ("added", "values"), [("007,1.5", ["1", "007"]), ("2,NULL", [1, 2]), ("\n2,1.5", [1, 2])]
)
def test_what_we_never_write_shows_that_a_file_was_edited(project, added, values):
    project.declare("d: {type: csv, filepath: d.csv}")
    project.open().save("d", pa.table({"n": [1], "x": [0.5]}))
    project.write("d.csv", f"{project.read('d.csv')}{added}\n")
    assert project.open().load("d", as_="arrow")["n"].to_pylist() == values


def test_in_excel_a_formula_stays_text(project):
    project.declare("d: {type: excel, filepath: d.xlsx}")
    project.open().save("d", pa.table({"=A2": ["=1+1"]}))
    cells = openpyxl.load_workbook(project.root / "d.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [("=A2", "s"), ("=1+1", "s")]


@pytest.mark.parametrize(
    ("format", "value"),
    [
        ("csv", [1]),
        ("csv", b"x"),
        ("excel", {"a": 1}),
        ("excel", "x" * 40_000),
        ("jsonl", float("inf")),
        ("json", dt.timedelta(1)),
    ],
    ids=lambda value: str(value)[:9],
)
def test_what_a_format_cannot_store_is_refused_by_name(project, format, value):
    project.declare(f"d: {{type: {format}}}")
    with pytest.raises(CatalogError, match="column 'odd'"):
        project.open().save("d", pa.table({"odd": [value]}))
    assert not list(project.root.glob("data/*"))


@pytest.mark.parametrize(
    ("format", "value"),
    [
        ("yaml", {"b": ["NO", "010"], "a": 1.5}),
        ("json", {"auc": 0.9}),
        ("pickle", {1, 2}),
        ("text", "é\r\nb"),
    ],
)
def test_an_object_comes_back_the_same(project, format, value):
    project.declare(f"d: {{type: {format}}}")
    project.open().save("d", value)
    assert project.open().load("d") == value


def test_a_file_saves_bytes_and_loads_as_a_path(project):
    project.declare("d: {type: file, filepath: d.bin}")
    project.open().save("d", b"\0\1")
    assert project.open().load("d").read_bytes() == b"\0\1"


def test_a_python_tag_in_yaml_data_is_not_run(project):
    project.declare("d: {type: yaml, filepath: d.yml}")
    project.write("d.yml", "!!python/object/apply:os.mkdir [ran]")
    with pytest.raises(CatalogError, match="not valid"):
        project.open().load("d")
    assert not (project.root / "ran").exists()

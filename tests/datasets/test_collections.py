import datetime as dt

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from internals import original, patch

ORDERS = 'orders: {type: csv, filepath: "orders/{month}.csv"}'


@pytest.fixture
def files_read(monkeypatch):
    names, real = [], original("collect_stats")
    patch(monkeypatch, "collect_stats", lambda *given: names.append(given[1].name) or real(*given))
    return names


def test_types_and_notation_are_settled_over_all_partitions(project):
    project.declare(ORDERS)
    project.write("orders/01.csv", "zip;n;day;code\n60614;1.234;03/04/2024;NA\n")
    project.write("orders/02.csv", "code;day;n;zip\nZM;25/04/2024;2,5;02134\n")
    project.run("scan")
    first = project.open().load("orders", key="01", as_="arrow").to_pylist()
    assert first == [{"zip": "60614", "n": 1234.0, "day": dt.date(2024, 4, 3), "code": "NA"}]
    assert (project.index()["orders"]["rows"], project.index()["orders"]["members"]) == (2, 2)


def test_a_column_that_a_partition_lacks_is_null_there(project):
    project.declare(ORDERS)
    project.write("orders/01.csv", "a,b\n1,2\n")
    project.write("orders/02.csv", "a,b,c\n1,2,3\n")
    (warning,) = project.run("scan", "--format", "json").json["findings"]
    assert (warning["severity"], warning["column"]) == ("warning", "c")
    assert "'01'" in warning["message"]
    assert project.open().load("orders", key="01", as_="arrow")["c"].to_pylist() == [None]


def test_a_partition_may_have_options_of_its_own(project):
    project.declare("""
        orders:
          type: csv
          filepath: orders/{month}.csv
          members:
            "02": {load_args: {decimal: ",", dayfirst: true, skipfooter: 1}}
    """)
    project.write("orders/01.csv", "n;day\n1.5;12/31/2024\n")
    project.write("orders/02.csv", "n;day\n1.234;03/04/2024\n2,5;\nthe end\n")
    rows = project.open().query("select n, day from orders order by n", as_="arrow").to_pydict()
    assert rows == {"n": [1.5, 2.5, 1234], "day": [dt.date(2024, 12, 31), None, dt.date(2024, 4, 3)]}


def test_a_rescan_reads_only_the_partitions_that_changed(project, files_read):
    project.declare(ORDERS)
    for month in "123":
        project.write(f"orders/{month}.csv", "n\n1\n")
    project.run("scan")
    files_read.clear()
    project.write("orders/2.csv", "n\n1.5\n")
    project.run("scan")
    assert files_read == ["orders/2.csv"]
    (project.root / "orders/2.csv").unlink()
    assert project.run("scan", "--format", "json").json["scanned"] == ["orders"]
    assert files_read == ["orders/2.csv"]
    assert project.index()["orders"]["columns"][0]["type"] == "integer"


def test_every_broken_partition_is_named(project):
    project.declare(ORDERS)
    project.write("orders/1.csv", "a,b\n1\n")
    project.write("orders/2.csv", "a,b\n1,2\n")
    project.write("orders/3.csv", "")
    findings = project.run("scan", "--format", "json", code=1).json["findings"]
    assert [each["file"] for each in findings] == ["orders/1.csv", "orders/3.csv"]


@pytest.mark.parametrize("keys", ['["1", "3"]', "months:wanted"])
def test_declared_keys_choose_the_partitions(project, keys):
    project.declare(f'orders: {{type: csv, filepath: "orders/{{month}}.csv", keys: {keys}}}')
    project.write("months.py", "def wanted():\n    return [1, 3]\n")
    project.write("orders/1.csv", "n\n1\n")
    project.write("orders/2.csv", "n\n2\n")
    assert "has no data for '3'" in project.run("scan").err
    assert project.index()["orders"]["members"] == 1


def test_a_hive_folder_is_one_table(project):
    project.declare("sales: {type: parquet, filepath: year=1999/sales}")
    for folder, table in {
        "year=2024/zip=02134": pa.table({"n": pa.array([1, None], pa.int32())}),
        "year=2025/zip=__HIVE_DEFAULT_PARTITION__": pa.table({"n": [2**40], "extra": [[1]]}),
    }.items():
        pq.write_table(table, project.write(f"year=1999/sales/{folder}/part.parquet", b""))
    project.run("scan")
    loaded = project.open().load("sales", as_="arrow").to_pydict()
    assert loaded == {
        "n": [1, None, 2**40],
        "year": [2024, 2024, 2025],
        "zip": ["02134", "02134", None],
        "extra": [None, None, [1]],
    }
    assert {each["name"]: each["nulls"] for each in project.index()["sales"]["columns"]} == {
        name: values.count(None) for name, values in loaded.items()
    }


def test_parquet_without_statistics_has_its_nulls_counted(project):
    project.declare("d: {type: parquet, filepath: d.parquet}")
    table = pa.table({"a.b": [1, None], "a": [{"b": None}, None], "none": [None, None]})
    pq.write_table(table, project.root / "d.parquet", write_statistics=False)
    project.run("scan")
    assert [(each["type"], each["nulls"]) for each in project.index()["d"]["columns"]] == [
        ("integer", 1),
        ("struct", 1),
        ("empty", 2),
    ]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        *((f"2026-01{mark}.csv", "like a copy of") for mark in [" (1)", "(2)", " - Copy", " copy 2"]),
        ("2026-02.CSV", "rename it to end in .csv"),
        ("2026-02 (1).csv", None),
        ("export (1).csv", None),
    ],
)
def test_a_file_that_would_be_counted_twice_or_left_out_is_an_error(project, name, said):
    project.declare('sales: {type: csv, filepath: "in/{month}.csv"}')
    for file in ("2026-01.csv", "export.csv", name):
        project.write(f"in/{file}", "n\n1\n")
    done = project.run("query", "select sum(n) from sales", code=int(bool(said)))
    assert said in done.err if said else done.lines[1] == "3"

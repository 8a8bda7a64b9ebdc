import pickle
import subprocess
import sys
from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from catalog_core import CatalogError


@pytest.fixture
def catalog(project):
    project.write("data/people.csv", "zip,age,kids,born,member\n02134,31,,1993-02-01,true\n10001,40,2,,\n")
    project.write("data/orders/2026-01.csv", "code,qty\n1,5\n2,6\n")
    project.write("data/orders/2026-02.csv", "code,qty\nA,\n")
    project.declare("""
        people: {type: csv, filepath: data/people.csv}
        orders: {type: csv, filepath: "data/orders/{month}.csv"}
        settings: {type: yaml}
        metrics: {type: json}
        model: {type: pickle}
        note: {type: text}
        logo: {type: file, filepath: data/logo.png}
        adults: {type: parquet, sql: from people}
        scratch: {type: memory}
        dashboard: {type: external}
    """)
    return project.open()


def refusal(call, *arguments, **options):
    with pytest.raises(CatalogError) as caught:
        call(*arguments, **options)
    return caught.value.findings[0]


def test_pandas_gets_the_scanned_types(catalog):
    frame = catalog.load("people")
    assert list(frame.columns) == ["zip", "age", "kids", "born", "member"]
    assert [str(each) for each in frame.dtypes[1:]] == ["int64", "Int64", "date32[day][pyarrow]", "boolean"]
    assert frame.zip.tolist() == ["02134", "10001"]
    assert (frame.born[0], frame.born.dt.year[0]) == (date(1993, 2, 1), 1993)


def test_a_loaded_frame_can_be_changed(catalog):
    frame = catalog.load("people")
    frame.loc[0, ["age", "kids"]] = 7
    assert frame.kids.tolist() == [7, 2]
    assert catalog.load("people").age[0] == 31


def test_polars_and_arrow_and_a_filepath_for_a_name(catalog):
    assert catalog.load("data/people.csv", as_="polars").schema["kids"] == pl.Int64
    assert catalog.load("people", as_="arrow")["kids"].to_pylist() == [None, 2]
    assert "polars" in refusal(catalog.load, "people", as_="polar").hint


def test_the_index_keeps_digits_text(project, catalog):
    catalog.scan("people")
    project.write("data/people.csv", "zip,age,kids,born,member\n10001,40,2,,\n")
    assert catalog.load("people").zip.tolist() == ["10001"]


def test_a_collection_is_a_mapping_with_one_set_of_types(catalog):
    orders = catalog.load("orders")
    assert (list(orders), len(orders), "2026-03" in orders) == (["2026-01", "2026-02"], 2, False)
    assert (
        orders["2026-01"].code.tolist() == catalog.load("orders", key="2026-01").code.tolist() == ["1", "2"]
    )
    assert pd.concat(orders).qty.tolist() == [5, 6, pd.NA]
    assert orders.get("2026-03") is None
    assert repr(orders) == "<'orders': 2 partitions by month: '2026-01' and '2026-02'>"


def test_partitions_are_read_when_they_are_asked_for(project, catalog):
    orders = catalog.load("orders")
    (project.root / "data/orders/2026-02.csv").unlink()
    assert len(orders["2026-01"]) == 2
    with pytest.raises(CatalogError):
        orders["2026-02"]


def test_objects_load_as_themselves(project, catalog):
    project.write("data/settings.yml", "rate: 0.5")
    project.write("data/metrics.json", '{"r2": 0.9}')
    project.write("data/model.pkl", pickle.dumps({1, 2}))
    project.write("data/note.txt", "héllo")
    project.write("data/logo.png", b"\x89PNG")
    loaded = [catalog.load(name) for name in ("settings", "metrics", "model", "note", "logo")]
    assert loaded == [{"rate": 0.5}, {"r2": 0.9}, {1, 2}, "héllo", project.root / "data/logo.png"]


def test_a_broken_pickle_is_a_finding(project, catalog):
    project.write("data/model.pkl", b"nonsense")
    finding = refusal(catalog.load, "model")
    assert (finding.rule, finding.dataset) == ("unreadable-data", "model")


def test_exists(catalog):
    names = ("people", "orders", "adults", "scratch", "dashboard")
    assert [catalog.exists(name) for name in names] == [True, True, False, False, False]
    assert [catalog.exists("orders", key=key) for key in ("2026-01", "2026-03")] == [True, False]
    assert catalog.list("adults|scratch|dashboard|people", missing=True) == ["adults"]


def test_what_cannot_be_loaded_says_why(catalog, snapshot):
    asked = [
        ("adults", None),
        ("model", None),
        ("orders", "2026-1"),
        ("people", "x"),
        ("dashboard", None),
        ("peple", None),
    ]
    findings = [refusal(catalog.load, name, key=key) for name, key in asked]
    assert [f"{each.rule}: {each}" for each in findings] == snapshot


def test_nested_integers_with_gaps_stay_exact(project):
    values = {"items": [[2**53 + 1, None], None], "point": [{"x": 2**53 + 1}, {"x": None}]}
    pq.write_table(pa.table(values), project.write("data/nested.parquet", b""))
    project.declare("nested: {type: parquet}\ncopy: {type: parquet}")
    catalog = project.open()
    catalog.save("copy", catalog.load("nested"))
    assert catalog.load("copy", as_="arrow").to_pydict() == values


def test_a_parquet_folder_as_a_path_is_the_folder(project):
    for year in (2024, 2025):
        pq.write_table(pa.table({"n": [year]}), project.write(f"data/events/year={year}/part.parquet", b""))
    project.declare("events: {type: parquet, filepath: data/events}")
    assert project.open().load("events", as_="path") == Path(project.root, "data/events")
    assert project.open().query("select sum(year) as y from events").y[0] == 4049


def test_asking_about_data_imports_no_heavy_library(project, catalog):
    catalog.list()
    code = (
        "import sys, catalog_core; c = catalog_core.Catalog.open(); c.exists('orders'); c['people'].columns;"
        "print({'pandas', 'pyarrow', 'kedro', 'sqlglot'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_partition_that_changes_while_the_mapping_is_held_is_typed_anew(project):
    project.write("data/zips/a.csv", "zip\n12134\n")
    project.declare('zips: {type: csv, filepath: "data/zips/{area}.csv"}')
    zips = project.open().load("zips")
    assert zips["a"].zip.tolist() == [12134]
    project.write("data/zips/a.csv", "zip\n02134\n")
    assert zips["a"].zip.tolist() == ["02134"]


def test_a_large_table_is_read_while_pandas_is_imported(project):
    project.declare("t: {type: csv, filepath: t.csv}")
    project.write("t.csv", "n,day\n" + "2,2024-01-31\n" * 100_001)
    source = "import catalog_core; t = catalog_core.Catalog.open().load('t'); print(t.n.sum(), t.day.max())"
    done = subprocess.run([sys.executable, "-c", source], cwd=project.root, capture_output=True, text=True)
    assert done.stdout == "200002 2024-01-31\n", done.stderr

import os
import resource
import subprocess
import sys
from datetime import UTC, date, datetime, time

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from catalog_core import CatalogError


@pytest.fixture
def catalog(project):
    project.write("data/orders/2026-01.csv", "item,qty\na,5\nb,6\n")
    project.write("data/orders/2026-02.csv", "item,qty\na,7\n")
    project.declare("""
        orders: {type: csv, filepath: "data/orders/{month}.csv"}
        parts: {type: csv, filepath: "data/parts/{name}.csv"}
        out: {type: parquet}
        typed: {type: parquet, columns: {n: integer, x: float, day: date, note: text}}
        dashboard: {type: external}
    """)
    return project.open()


def saved(catalog, value, name="out"):
    catalog.save(name, value)
    return catalog.load(name, as_="arrow").to_pydict()


def test_named_levels_become_columns_and_others_go(catalog):
    frame = pd.DataFrame({"item": ["a", "b", "a"], "qty": [1, 2, 3]})
    assert saved(catalog, frame.groupby("item").sum()) == {"item": ["a", "b"], "qty": [4, 2]}
    assert saved(catalog, frame.groupby("item").qty.sum()) == {"item": ["a", "b"], "qty": [4, 2]}
    assert saved(catalog, frame[frame.qty > 1]) == {"item": ["b", "a"], "qty": [2, 3]}
    assert saved(catalog, frame.set_index("item", drop=False)) == frame.to_dict("list")
    assert saved(catalog, frame.rename_axis("row"))["row"] == [0, 1, 2]


def test_the_level_that_concat_makes_is_named_after_the_placeholder(catalog):
    whole = pd.concat(catalog.load("orders"))
    assert saved(catalog, whole) == {
        "month": ["2026-01", "2026-01", "2026-02"],
        "item": ["a", "b", "a"],
        "qty": [5, 6, 7],
    }
    assert saved(catalog, whole.groupby(level=0).qty.sum()) == {
        "month": ["2026-01", "2026-02"],
        "qty": [11, 7],
    }


def test_labels_that_are_not_text_become_text(catalog):
    frame = pd.DataFrame({"item": ["a"], "qty": [1]})
    assert list(saved(catalog, frame.groupby("item").agg(["min", "max"]))) == ["item", "qty_min", "qty_max"]
    assert list(saved(catalog, pd.DataFrame([[1, 2]]))) == ["0", "1"]


def test_periods_and_bins_are_saved_as_they_print(catalog):
    frame = pd.DataFrame(
        {"month": pd.PeriodIndex(["2026-01", None], freq="M"), "bin": pd.cut([1, 9], [0.5, 5.5])}
    )
    assert saved(catalog, frame) == {"month": ["2026-01", None], "bin": ["(0.5, 5.5]", None]}


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pa.table,
        pl.DataFrame,
        pl.LazyFrame,
        lambda columns: pa.table(columns).to_reader(),
        lambda _: [{"a": 1}, {"a": None, "b": "x"}],
    ],
)
def test_any_kind_of_table(catalog, make):
    columns = {"a": [1, None], "b": [None, "x"]}
    assert saved(catalog, make(columns)) == columns


def test_declared_types_apply_where_no_value_changes(catalog):
    frame = pd.DataFrame(
        {"n": [1.0, None], "x": [1, 2], "day": pd.to_datetime(["2024-01-31", None]), "note": float("nan")}
    )
    expected = {"n": [1, None], "x": [1.0, 2.0], "day": [date(2024, 1, 31), None], "note": [None, None]}
    assert repr(saved(catalog, frame, "typed")) == repr(expected)


@pytest.mark.parametrize(
    "change", [{"n": 1.5}, {"day": pd.Timestamp("2024-01-31 10:00")}, {"x": 2**53 + 1}, {"n": "x"}]
)
def test_a_value_that_would_change_is_refused_and_the_old_file_stays(project, catalog, change):
    good = pd.DataFrame({"n": [1], "x": [1.5], "day": [date(2024, 1, 31)], "note": ["a"]})
    before = saved(catalog, good, "typed")
    with pytest.raises(CatalogError) as caught:
        catalog.save("typed", good.assign(**change))
    assert (caught.value.findings[0].rule, caught.value.findings[0].column) == ("wrong-type", *change)
    assert catalog.load("typed", as_="arrow").to_pydict() == before
    assert not list(project.root.rglob(".catalog-tmp-*"))


def test_a_whole_collection_from_a_mapping(catalog):
    catalog.save(
        "parts",
        {"a": pd.DataFrame({"code": ["1"], "n": 1}), "b": lambda: pd.DataFrame({"code": [None], "n": 2})},
    )
    assert catalog.query("from parts", as_="arrow").to_pydict() == {
        "code": ["1", None],
        "n": [1, 2],
        "name": ["a", "b"],
    }


def test_what_cannot_be_saved_says_why(project, catalog, snapshot):
    table, messages = pd.DataFrame({"a": [1]}), []
    for name, value, key in [
        ("out", None, None),
        ("out", pd.DataFrame(), None),
        ("out", pd.DataFrame({"a": [1, "secret"]}), None),
        ("out", pd.DataFrame({"a": [2**70]}), None),
        ("out", pd.DataFrame([[1, 2]], columns=["a", "a"]), None),
        ("out", table, "k"),
        ("parts", table, None),
        ("parts", table, "../escape"),
    ]:
        with pytest.raises(CatalogError) as caught:
            catalog.save(name, value, key=key)
        messages.append(f"{caught.value.findings[0].rule}: {caught.value}")
    assert messages == snapshot
    assert not catalog.exists("out")


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (["age", "plan"], {"index": ["age", "plan"]}),
        (pd.date_range("2026-01-01", periods=2), {"index": [datetime(2026, 1, 1), datetime(2026, 1, 2)]}),
        (pd.period_range("2026-01", periods=2, freq="M"), {"index": ["2026-01", "2026-02"]}),
        (pd.CategoricalIndex(["a", "b"]), {"index": ["a", "b"]}),
        ([0.25, 0.5], {"index": [0.25, 0.5]}),
        ([0, "Total"], {"index": ["0", "Total"]}),
        ([["a", "a"], [0, 1], ["x", "y"]], {"index": ["a", "a"], "index_2": ["x", "y"]}),
        ([7, 3], {}),
    ],
)
def test_row_labels_are_kept_and_row_numbers_are_not(catalog, index, expected):
    assert saved(catalog, pd.DataFrame({"v": [1, 2]}, index=index)) == {**expected, "v": [1, 2]}


def test_row_labels_give_way_to_a_column_of_their_name(catalog):
    assert saved(catalog, pd.DataFrame({"index": [1]}, index=["a"])) == {"index_2": ["a"], "index": [1]}
    frame = pd.DataFrame({"month": ["May"]}, index=["2026-01"])
    assert saved(catalog, frame) == {"index": ["2026-01"], "month": ["May"]}
    assert saved(catalog, frame.assign(month="2026-01")) == {"month": ["2026-01"]}


def test_a_frame_with_no_rows_left_has_the_same_columns(catalog):
    assert list(saved(catalog, pd.concat(catalog.load("orders")).head(0))) == ["month", "item", "qty"]
    assert list(saved(catalog, pd.DataFrame({"v": [1]}, index=["a"]).head(0))) == ["index", "v"]


def test_what_is_saved_does_not_depend_on_earlier_calls(catalog):
    frame = pd.DataFrame({"v": [1, 2]}, index=["2026-01", "2026-02"])
    first = saved(catalog, frame)
    pd.concat(catalog.load("orders"))
    assert saved(catalog, frame) == first


@pytest.mark.parametrize(
    "values",
    [
        [1.5, True],
        ["a", b"b"],
        [time(8, tzinfo=UTC)],
        [[date(2026, 1, 1), datetime(2026, 1, 1, 8)]],
        [{"at": date(2026, 1, 1)}, {"at": datetime(2026, 1, 1, 8)}],
    ],
)
def test_python_values_that_arrow_would_bend_are_refused(catalog, values):
    with pytest.raises(CatalogError, match="column 'odd'"):
        catalog.save("out", {"odd": values})


def test_a_model_from_run_is_saved_though_its_caller_imported_the_module(project):
    project.write("ml.py", "class Model: pass\ndef score(): return 7\ndef train(): return Model(), score")
    project.declare("model: {type: pickle, python: 'ml:train'}")
    script = """
import ml
from catalog_core import Catalog
catalog = Catalog.open()
catalog.save("model", catalog.run("model")["model"])
model, score = catalog.load("model")
print(type(model) is ml.Model, score())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "True 7\n", done.stderr


@pytest.mark.parametrize("rows", [1_000, 30_000])
@pytest.mark.parametrize("type", ["excel", "pandas.ExcelDataset"])
def test_a_full_disk_under_a_workbook_is_an_error_that_leaves_nothing(project, tmp_path, type, rows):
    project.declare(
        f"d: {{type: {type}, filepath: d.xlsx, sql: 'select md5(range::text) from range({rows})'}}"
    )
    (scratch := tmp_path / "scratch").mkdir()
    limit = (95_000, 95_000) if (type, rows) != ("pandas.ExcelDataset", 1_000) else (20_000, 20_000)
    result = project.spawn(
        "build",
        code=1,
        env={**os.environ, "TMPDIR": str(scratch)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
    )
    assert "io-error" in result.err and "Traceback" not in result.err
    assert not [*scratch.iterdir(), *project.root.glob("*.xlsx")]

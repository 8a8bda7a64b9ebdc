"""What people do with a frame between `load` and `save`."""

import pickle
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from catalog_core import CatalogError


@pytest.fixture
def catalog(project):
    project.write("data/sales.csv", "day,qty\n2024-01-31,1\n,2\n2024-03-01,4\n")
    project.declare("sales: {type: csv}\nout: {type: parquet}\nstock report: {type: csv}")
    return project.open()


def saved(catalog, value):
    catalog.save("out", value)
    return catalog.load("out", as_="arrow")


@pytest.mark.parametrize(
    "day", ["2024-03-01", date(2024, 3, 1), datetime(2024, 3, 1), np.datetime64("2024-03-01")]
)
def test_dates_compare_with_any_spelling_of_a_day(catalog, day):
    sales = pd.concat([catalog.load("sales")]).sort_values("qty")
    assert sales[sales.day == day].qty.tolist() == [4]
    assert sales[sales.day < day].qty.tolist() == [1]
    assert sales[sales.day + pd.Timedelta(days=30) == str(day)].qty.tolist() == [1]
    assert sales[sales.day == pd.Series([day] * 3)].qty.tolist() == [4]


def test_text_that_is_no_date_equals_none(catalog):
    sales = catalog.load("sales").dropna()
    assert (sales.day == "soon").tolist() == (sales.day == "").tolist() == [False, False]
    assert not (sales.day.dt.year == "2024").any()


def test_resampled_dates_are_saved_as_dates(catalog):
    monthly = catalog.load("sales").resample("MS", on="day").qty.sum()
    days = [date(2024, month, 1) for month in (1, 2, 3)]
    assert saved(catalog, monthly).to_pydict() == {"day": days, "qty": [1, 0, 4]}


def test_a_pickled_frame_needs_only_pandas(catalog):
    sales = catalog.load("sales")
    assert b"catalog_core" not in pickle.dumps(sales)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(sales)), sales)


@pytest.mark.filterwarnings("error")
def test_a_wide_frame_takes_a_new_column(catalog):
    catalog.save("out", {f"c{number}": [1, None] if number == 0 else [1, 2] for number in range(200)})
    assert catalog.load("out").assign(more=1).shape == (2, 201)


def test_types_that_python_lacks_come_through_pandas(catalog):
    table = pa.table(
        {
            "map": pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int64())),
            "time": pa.array([1, None], pa.time64("ns")),
            "inner": pa.array([{"at": 1}, None], pa.struct([("at", pa.timestamp("ns"))])),
        }
    )
    first = saved(catalog, table)
    assert saved(catalog, catalog.load("out")).equals(first)


@pytest.mark.parametrize(
    "values",
    [
        [date(2024, 1, 1), datetime(2024, 1, 1, 10)],
        [datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 1)],
        [date(2024, 1, 1), 5],
    ],
)
def test_moments_of_several_kinds_are_refused(catalog, values):
    for table in ({"at": values}, pd.DataFrame({"at": values}, dtype=object)):
        with pytest.raises(CatalogError, match="the column 'at' holds values of"):
            catalog.save("out", table)


@pytest.mark.parametrize(
    "value",
    [
        pl.Series("n", [0, 1]),
        pl.DataFrame({"n": [0, 1]}, {"n": pl.Int128}),
        pd.DataFrame({"n": pd.arrays.SparseArray([0, 1])}),
    ],
)
def test_rarer_columns_are_saved(catalog, value):
    assert saved(catalog, value).to_pydict() == {"n": [0, 1]}


@pytest.mark.parametrize("wanted", [pd.Series([1, 4]), pl.Series([1, 4]), {1, 4}, [np.int64(1), np.int64(4)]])
def test_a_column_is_bound_as_a_list(catalog, wanted):
    assert catalog.query("from sales where qty in $wanted", params={"wanted": wanted}).qty.tolist() == [1, 4]


def test_slips_in_a_query_get_a_hint(catalog):
    with pytest.raises(CatalogError, match=r"write `\$name`"):
        catalog.query("from sales where qty = ?", params=[1])
    with pytest.raises(CatalogError, match='in quotes: "stock report"'):
        catalog.query("from stock report")


def test_an_entrys_columns_answer_by_name(catalog):
    catalog.scan("sales")
    columns = catalog["sales"].columns
    assert ("qty" in columns, "price" in columns, columns[0] in columns) == (True, False, True)
    assert columns["qty"] is columns[1]


def test_datetimes_compare_with_dates_from_either_side(catalog):
    sales = catalog.load("sales")
    moments = pd.Series(pd.to_datetime(["2024-01-31 10:00", None, "2024-03-01 00:00"]))
    assert sales[moments == sales.day].qty.tolist() == sales[sales.day == moments].qty.tolist() == [4]
    assert sales[moments > sales.day].qty.tolist() == [1]


def test_dates_move_by_months_and_beyond_the_reach_of_nanoseconds(catalog):
    catalog.save("out", {"day": [date(2024, 1, 31), None, date(9000, 1, 1)]})
    days = catalog.load("out").day
    later = saved(catalog, days + pd.DateOffset(months=1))
    assert later.to_pydict() == {"day": [date(2024, 2, 29), None, date(9000, 2, 1)]}
    assert (days + pd.Timedelta(days=1)).iloc[2] == datetime(9000, 1, 2)
    with pytest.raises(TypeError):
        days + pd.DateOffset(hours=1)


@pytest.mark.parametrize(
    "monthly",
    [
        lambda sales: sales.resample("MS", on="day").sum(),
        lambda sales: sales.set_index("day").resample("MS").sum().reset_index(),
        lambda sales: sales.groupby(pd.Grouper(key="day", freq="MS")).qty.sum(),
    ],
)
def test_each_way_to_resample_keeps_the_name_of_the_dates(catalog, monthly):
    days = [date(2024, month, 1) for month in (1, 2, 3)]
    table = saved(catalog, monthly(catalog.load("sales").dropna()))
    assert table.to_pydict() == {"day": days, "qty": [1, 0, 4]}


def test_text_with_no_rows_left_can_still_be_queried_as_text(catalog):
    catalog.save("out", {"name": ["a"]})
    catalog.save("out", catalog.load("out").head(0))
    assert catalog.query("select upper(name) from out where name like 'a%' or name = 'b'").empty

"""Whatever a Kedro entry's `load_args`, a scan, a query and a contract see the table that it loads as."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

from catalog_core import CatalogError

WORKBOOKS = Path(__file__).parent.parent / "formats/workbooks"
CSV = "id,name,kg\n1,ash,1.5\n2,NA,2.5\n3,elm,\n"
FRAME = pd.DataFrame({"id": [1, 2, 3], "name": ["ash", "oak", "elm"], "kg": [1.5, 2.5, None]})


def declared(project, content, type, name, **entry):
    if content is not None:
        project.write(name, content)
    project.declare(json.dumps({"t": {"type": type, "filepath": name, **entry}}))
    return project.open()


def assert_agree(project, catalog):
    project.run("scan")
    loaded = catalog.load("t", as_="arrow")
    assert catalog.query("from t", as_="arrow").to_pydict() == loaded.to_pydict()
    entry = project.index()["t"]
    assert ([each["name"] for each in entry["columns"]], entry["rows"]) == (loaded.column_names, len(loaded))


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "arguments"),
    [
        (CSV, {}),
        (CSV, {"nrows": 2}),
        (CSV, {"nrows": 0}),
        (CSV, {"usecols": ["kg", "id"]}),
        (CSV, {"index_col": "name", "keep_default_na": False}),
        (CSV, {"dtype": {"id": "str", "name": "category", "kg": "float32"}}),
        (CSV, {"header": None, "skiprows": 1}),
        (CSV, {"header": [0, 1]}),
        (CSV, {"sep": None, "engine": "python"}),
        (CSV, {"na_values": ["ash"], "true_values": ["elm"]}),
        (CSV + "4,x,1,1\n", {"on_bad_lines": "skip"}),
        ("day,n\n02.01.2026,1\n", {"parse_dates": ["day"], "dayfirst": True}),
        ("a;b\nx;1,5\n", {"sep": ";", "decimal": ","}),
        ("a;b\nx;y\n", {}),
        (",a,a, b\n0,1,2,x\n", {}),
        ("a, b\n1, x\n", {}),
        ("a,b\nx,1,2\n", {}),
        ("a,b\nx,1\n\n,\ny\n  \n\n", {}),
        ("\na,b\nx,1\n", {}),
        ("shop,n\na,1\nb,2\nTotal,3\n", {}),
        ('a,b\n"",1\nx,"2"\n', {}),
    ],
)
def test_pandas_csv(project, content, arguments):
    assert_agree(
        project, declared(project, content.encode(), "pandas.CSVDataset", "t.csv", load_args=arguments)
    )


@pytest.mark.parametrize(
    ("type", "name", "content", "arguments"),
    [
        ("polars.CSVDataset", "t.csv", CSV, {}),
        ("polars.CSVDataset", "t.csv", "a,b\nx,1\n\ny,2\n", {}),
        ("polars.CSVDataset", "t.csv", CSV, {"n_rows": 1, "new_columns": ["a", "b", "c"]}),
        ("pandas.JSONDataset", "t.json", FRAME.to_json(), {}),
        ("pandas.JSONDataset", "t.json", FRAME.to_json(orient="split"), {"orient": "split"}),
        ("pandas.JSONDataset", "t.json", '{"a":1}\n{"a":2}\n', {"lines": True, "nrows": 1}),
        ("pandas.ParquetDataset", "t.pq", FRAME.to_parquet(), {"columns": ["kg"]}),
        ("pandas.ParquetDataset", "t.pq", FRAME[["name"]].to_parquet(), {"filters": [["name", "=", "ash"]]}),
        ("pandas.ExcelDataset", "t.xlsx", saved(lambda file: FRAME.to_excel(file, index=False)), {}),
        ("pandas.ExcelDataset", "t.xlsx", saved(FRAME.to_excel), {"usecols": "B:C", "nrows": 2}),
        ("pandas.ExcelDataset", "t.xlsx", saved(lambda file: FRAME.to_excel(file, startcol=1)), {}),
        (
            "pandas.ExcelDataset",
            "t.xlsx",
            (WORKBOOKS / "orchard.xlsx").read_bytes(),
            {"sheet_name": "Harvest", "header": 2},
        ),
    ],
    ids=lambda each: "" if isinstance(each, bytes) else None,
)
def test_other_classes(project, type, name, content, arguments):
    assert_agree(project, declared(project, content, type, name, load_args=arguments))


@pytest.mark.parametrize("arguments", [{"filters": [["name", "!=", "ash"]]}, {"columns": ["id"]}])
def test_a_folder_of_hive_partitions(project, arguments):
    FRAME.to_parquet("t", partition_cols=["name"])
    assert_agree(project, declared(project, None, "pandas.ParquetDataset", "t", load_args=arguments))


@pytest.mark.parametrize(
    "entry",
    [
        "{type: Cache, dataset: {type: pandas.CSVDataset, filepath: in/a.csv, load_args: {nrows: 2}}}",
        "{type: PartitionedDataset, path: in, dataset: {type: pandas.CSVDataset, load_args: {nrows: 2}}}",
        "{type: pandas.CSVDataset, filepath: 'in/{k}.csv', members: {a: {load_args: {nrows: 2}}}}",
        "{type: pandas.CSVDataset, filepath: in/a.csv, load_args: {nrows: 2, chunksize: 1}}",
    ],
)
def test_arguments_count_wherever_they_stand(project, entry):
    project.write("in/a.csv", CSV)
    project.declare(f"t: {entry}")
    assert project.open().query("from t").id.tolist() == [1, 2]


def test_contracts_and_declared_types_see_what_is_loaded(project):
    content = "id,day,at\n1,2026-01-02,2026-01-02\n,2026-01-03,2026-01-03\n1,never,never\n"
    columns = {"id": {"type": "integer", "unique": True}, "day": "date", "at": "date"}
    entry = {"metadata": {"columns": columns}, "load_args": {"nrows": 2, "parse_dates": ["at"]}}
    declared(project, content, "pandas.CSVDataset", "t.csv", **entry)
    project.run("scan")
    project.run("check", "--strict")
    assert [each["type"] for each in project.index()["t"]["columns"]] == ["integer", "date", "date"]


def test_what_cannot_be_loaded_is_not_scanned(project):
    declared(project, CSV, "pandas.CSVDataset", "t.csv", load_args={"nrow": 2})
    assert "nrow" in project.run("scan", code=1).text
    declared(project, CSV, "pandas.CSVDataset", "t.csv", load_args={"nrows": "2"})
    assert "see `nrows` in" in project.run("scan", code=1).text


@pytest.mark.parametrize(("content", "words"), [(None, "far beside"), ("=1+1", "no saved value")])
def test_a_workbook_that_pandas_would_misread_is_refused(project, content, words):
    formulas = saved(lambda file: pd.DataFrame({"a": [1], "b": [content]}).to_excel(file, index=False))
    book = formulas if content else (WORKBOOKS / "stray.xlsx").read_bytes()
    catalog = declared(project, book, "pandas.ExcelDataset", "t.xlsx")
    assert words in project.run("scan", code=1).text
    with pytest.raises(CatalogError, match=words):
        catalog.load("t")

import pandas as pd
import polars as pl
import pytest

from catalog_core import CatalogError

CLASSES = """
from pathlib import Path
from kedro.io import AbstractDataset

class ShoutDataset(AbstractDataset):
    def __init__(self, filepath, suffix=""):
        self.path, self.suffix = Path(filepath), suffix

    def load(self):
        return self.path.read_text() + self.suffix

    def save(self, text):
        self.path.write_text("half")
        self.path.write_text(text.upper())

    def _describe(self):
        return {}
"""


def test_pandas_types_load_with_pandas_and_its_arguments(project):
    project.write("a.csv", "id,zip,day,skip\n1,02134,2024-01-31,x\n")
    project.declare("""
        a:
          type: pandas.CSVDataSet
          filepath: a.csv
          load_args: {usecols: [id, zip, day], index_col: id, parse_dates: [day]}
    """)
    expected = pd.read_csv("a.csv", usecols=["id", "zip", "day"], index_col="id", parse_dates=["day"])
    pd.testing.assert_frame_equal(project.open().load("a"), expected)
    assert project.open().load("a", as_="arrow").column_names == ["id", "zip", "day"]


def test_pandas_types_save_with_kedros_defaults(project):
    project.declare("""
        plain: {type: pandas.CSVDataset, filepath: plain.csv}
        indexed:
          type: pandas.CSVDataset
          filepath: indexed.csv
          save_args: {index: true, float_format: "%.1f"}
        by_sql: {type: pandas.CSVDataset, filepath: by_sql.csv, sql: "select x * 2 as x from plain"}
    """)
    catalog, frame = project.open(), pd.DataFrame({"x": [1.25]}, index=pd.Index(["r"], name="row"))
    catalog.save("plain", frame)
    catalog.save("indexed", frame)
    catalog.build()
    assert [project.read(f"{name}.csv") for name in catalog] == ["x\n1.25\n", "row,x\nr,1.2\n", "x\n2.5\n"]


@pytest.mark.parametrize(
    "entry",
    [
        "pandas.ParquetDataset, filepath: a.parquet",
        "pandas.ExcelDataset, filepath: a.xlsx",
        "pandas.JSONDataset, filepath: a.json",
        "pandas.CSVDataset, filepath: a.csv.gz, versioned: true",
        "pandas.GenericDataset, filepath: a.feather, file_format: feather",
    ],
)
def test_a_frame_comes_back_from_each_pandas_type(project, entry):
    project.declare(f"a: {{type: {entry}}}")
    frame = pd.DataFrame({"n": [1, 2], "text": ["=1+1", "b"]})
    project.open().save("a", frame)
    pd.testing.assert_frame_equal(project.open().load("a"), frame)


@pytest.mark.parametrize("entry", ["polars.CSVDataset", "polars.EagerPolarsDataset, file_format: csv"])
def test_polars_types(project, entry):
    project.declare(f"""
        a: {{type: {entry}, filepath: "a[1]", load_args: {{separator: ";"}}, save_args: {{separator: ";"}}}}
    """)
    frame = pl.DataFrame({"n": [1], "text": ["a"]})
    project.open().save("a", frame)
    assert project.read("a[1]") == "n;text\n1;a\n"
    assert project.open().load("a").equals(frame)


def test_a_partitioned_dataset_uses_the_class_inside(project):
    project.declare("""
        parts:
          type: partitions.PartitionedDataset
          path: data/parts
          filename_suffix: .csv
          dataset: {type: pandas.CSVDataset, load_args: {dtype: str}}
    """)
    project.open().save("parts", {"a": pd.DataFrame({"n": [1]})})
    assert project.open().load("parts")["a"].n.tolist() == ["1"]


def test_appending_keeps_the_old_rows(project):
    project.write("a.csv", "n\n1\n")
    project.declare("""
        a:
          type: pandas.CSVDataset
          filepath: a.csv
          save_args: {header: false}
          fs_args: {open_args_save: {mode: a}}
    """)
    project.open().save("a", pd.DataFrame({"n": [2]}))
    assert project.read("a.csv") == "n\n1\n2\n"


def test_a_wrong_argument_is_named_and_the_old_file_stays(project):
    project.write("a.csv", "n\n1\n")
    project.declare("a: {type: pandas.CSVDataset, filepath: a.csv, save_args: {nonsense: 1}}")
    with pytest.raises(CatalogError, match="nonsense"):
        project.open().save("a", pd.DataFrame({"n": [2]}))
    assert project.read("a.csv") == "n\n1\n"


@pytest.mark.parametrize("entry", ["%s", "{type: CachedDataset, dataset: %s}"])
def test_an_unknown_class_goes_to_kedro_and_is_staged(project, monkeypatch, entry):
    monkeypatch.syspath_prepend(project.root)
    project.write("src/shouting.py", CLASSES)
    project.declare("a: " + entry % "{type: shouting.ShoutDataset, filepath: data/a.shout, suffix: '!'}")
    catalog = project.open()
    catalog.save("a", "hello")
    with pytest.raises(CatalogError, match="Kedro cannot save 'a'"):
        catalog.save("a", 3)
    assert catalog.load("a") == "HELLO!"


@pytest.mark.parametrize(
    ("type", "options", "content"),
    [
        ("pandas.CSVDataset", "sep: ;, decimal: ',', encoding: cp1252", b"k;x\n\xe9;1,5\n"),
        ("pandas.CSVDataset", "delimiter: '|', names: [k, x]", b"a|1.5\n"),
        ("pandas.CSVDataset", "index_col: k", b"k,x\na,1.5\n"),
        ("pandas.CSVDataset", "index_col: 0", b",x\na,1.5\n"),
        ("pandas.JSONDataset", "lines: true", b'{"k":"a"}\n{"k":"b"}\n'),
        ("polars.CSVDataset", "separator: ;, has_header: false", b"a;1.5\n"),
    ],
)
def test_a_file_is_saved_in_the_layout_that_it_is_loaded_in(project, type, options, content):
    file = project.write("a.txt", content)
    project.declare(f"a: {{type: {type}, filepath: a.txt, load_args: {{{options}}}}}")
    project.open().save("a", project.open().load("a"))
    assert file.read_bytes() == content


def test_an_index_that_cannot_go_back_to_its_position_is_refused(project):
    project.write("a.csv", "x,k\n1,a\n")
    project.declare("a: {type: pandas.CSVDataset, filepath: a.csv, load_args: {index_col: 1}}")
    with pytest.raises(CatalogError, match="would not load back"):
        project.open().save("a", project.open().load("a"))


def test_versioned_partitions_give_their_latest_version(project):
    for key, day, n in (("north", "01", 1), ("north", "02", 2), ("far/south", "01", 30)):
        name = key.rpartition("/")[2]
        project.write(f"in/{key}.csv/2026-01-{day}T00.00.00.000Z/{name}.csv", f"n\n{n}\n")
    project.declare("""
        t:
          type: partitions.PartitionedDataset
          path: in
          filename_suffix: .csv
          dataset: {type: pandas.CSVDataset, versioned: true}
    """)
    assert project.run("query", "select sum(n)::int as n from t", "--format", "json").json == [{"n": 32}]
    project.open().save("t", {"north": pd.DataFrame({"n": [3]})})
    assert {key: each.n[0] for key, each in project.open().load("t").items()} == {"north": 3, "far/south": 30}
    assert len(list((project.root / "in/north.csv").iterdir())) == 3


@pytest.mark.parametrize(
    ("file", "keys"), [("CHECKPOINT", ""), ("seen", "checkpoint: {filepath: ./in/seen}")]
)
def test_a_checkpoint_is_no_partition(project, file, keys):
    project.write("in/a", "n\n1\n")
    project.write(f"in/{file}", "a")
    project.declare(
        f"t: {{type: partitions.IncrementalDataset, path: in, dataset: pandas.CSVDataset, {keys}}}"
    )
    assert list(project.open().load("t")) == ["a"]
    with pytest.raises(CatalogError, match="checkpoint"):
        project.open().save("t", {file: pd.DataFrame({"n": [2]})})

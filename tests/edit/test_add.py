import gzip
import json
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from internals import patch
from projects import COMMAND

from catalog_core import Catalog, CatalogError

PRODUCTS = "id,price\n1,2.5\n2,4.0\n"
CUSTOMERS = "name,email\nAda,ada@example.com\n"


def declared(project, file="conf/catalog.yml"):
    return yaml.safe_load(project.read(file))


def conf(project):
    return {path: path.read_bytes() for path in (project.root / "conf").rglob("*") if path.is_file()}


def write_parquet(project, path, **columns):
    pq.write_table(pa.table(columns), project.write(path, b""))


def test_init_starts_a_project_whose_editor_has_the_schema(project):
    project.run("init")
    assert "$schema=schema.json" in project.read("conf/catalog.yml").splitlines()[0]
    assert json.loads(project.read("conf/schema.json")) == project.run("schema").json
    assert project.run("validate", "--format", "json").json == []
    assert project.open().list() == []


@pytest.mark.parametrize("file", ["conf/catalog.yml", "conf/base/catalog.yml"])
def test_init_leaves_a_project_as_it_is(project, file):
    project.write(file, "a: {type: csv}\n")
    before = conf(project)
    assert Catalog.init(project.root).list() == ["a"]
    assert conf(project) == before


def test_in_an_empty_folder_files_are_declared_scanned_and_found(project):
    project.write("products.csv", PRODUCTS)
    project.write("customers.csv", CUSTOMERS)
    done = project.run("add", "products.csv", "customers.csv")
    assert done.lines == ["added products: 2 rows, 2 columns", "added customers: 1 row, 2 columns"]
    assert declared(project)["products"] == {"type": "csv", "filepath": "products.csv"}
    assert project.run("search", "price").lines == ["products\tcolumn: price"]
    assert project.run("scan", "--format", "json").json["scanned"] == []


def test_paths_start_at_the_working_directory_and_are_written_from_the_root(project, monkeypatch):
    project.run("init")
    monkeypatch.chdir(project.write("data/raw/products.csv", PRODUCTS).parent)
    Catalog.open().add("../raw/products.csv", name="goods")
    assert declared(project) == {"goods": {"type": "csv", "filepath": "data/raw/products.csv"}}


def test_a_filepath_starts_at_the_data_root(project):
    project.declare("_catalog: {data_root: lake}\n")
    project.write("lake/products.csv", PRODUCTS)
    project.write("customers.csv", CUSTOMERS)
    project.run("add", "lake/products.csv", "customers.csv")
    assert declared(project)["products"]["filepath"] == "products.csv"
    assert project.index()["customers"]["rows"] == 1


@pytest.mark.parametrize(
    ("file", "name"),
    [
        *((f"{stem}.csv", stem) for stem in ["NO", "010", "null", "1.10", "r[1]", "é#1:'x'", "-x"]),
        ("Price List (final).csv", "price_list_final"),
        ("transforms.csv", "transforms_data"),
        ("_x.csv", "x"),
        ("a@2x.csv", "a_2x"),
        ("a{1-2}.csv", "a_1-2"),
        ("${x}.csv", "x"),
        ("~x.csv", "~x"),
        ("x.CSV.gz", "x"),
    ],
)
def test_odd_file_names(project, file, name):
    project.write(file, gzip.compress(PRODUCTS.encode()) if file.endswith(".gz") else PRODUCTS)
    project.run("add", "--", file)
    assert declared(project) == {name: {"type": "csv", "filepath": file.replace("$", "\\$")}}
    assert project.index()[name]["rows"] == 2


@pytest.mark.parametrize("file", ["a{b}.csv", "a*.csv", "a**.csv", "a{{b}}.csv", "a{*}.csv"])
def test_a_name_that_would_mean_other_files_is_escaped(project, file):
    project.write(file, PRODUCTS)
    project.write("another.csv", CUSTOMERS)
    project.run("add", file, "--name", "x")
    assert len(project.open().load("x")) == project.index()["x"]["rows"] == 2
    assert project.run("add", file).out.startswith("refreshed x")


def test_a_collection_may_lie_in_a_folder_with_braces(project):
    for month in ("01", "02"):
        project.write(f"{{old}}/{month}.csv", PRODUCTS)
    project.run("add", "{old}")
    assert declared(project)["old"]["filepath"] == "{{old}}/{key}.csv"
    assert list(project.open().load("old")) == ["01", "02"]


def test_a_folder_is_added_without_the_files_that_cannot_be_read(project):
    project.write("exports/good.csv", PRODUCTS)
    project.write("exports/latin.csv", "town\nKöln\n".encode("cp1252"))
    done = project.run("add", "exports", code=1)
    assert list(declared(project)) == list(project.index()) == ["good"]
    assert done.out.startswith("added good")
    assert "[wrong-encoding]" in done.err
    advice = "add exports/latin.csv --load-arg encoding=cp1252"
    assert advice in done.err
    project.run(*advice.split())
    assert list(project.open().load("latin")["town"]) == ["Köln"]
    assert "declared already" in project.run(*advice.split(), code=1).err


@pytest.mark.parametrize("folder", ["exports/", ""])
def test_dated_files_among_others_are_one_collection(project, folder):
    for name in [
        "Sales 2026-01",
        "Sales 2026-02",
        "Sales2",
        "stock_2025",
        "stock_2026",
        "stock_old",
        "x_2025",
    ]:
        project.write(f"{folder}{name}.csv", PRODUCTS)
    project.write(f"{folder}Sales 2026-03.csv", "id,price,note\n3,1.0,late\n")
    project.write(f"{folder}x_2026.csv", CUSTOMERS)
    apart = ["Sales2", "stock_2025", "stock_2026", "stock_old", "x_2025", "x_2026"]
    assert project.run("add", folder or ".", "--format", "json").json["added"] == ["Sales", *apart]
    assert declared(project)["Sales"]["filepath"] == f"{folder}Sales {{key}}.csv"
    assert list(project.open().load("Sales")) == ["2026-01", "2026-02", "2026-03"]
    assert project.run("add", folder or ".", "--format", "json").json["added"] == []


@pytest.mark.parametrize(("pattern", "column"), [("*", "key"), ("{city}", "city")])
def test_a_pattern_is_one_collection(project, pattern, column):
    for name in ["[eu] sales Oslo", "[eu] sales Rome", "other"]:
        project.write(f"in/{name}.csv", PRODUCTS)
    path = f"in/[eu] sales {pattern}.csv"
    assert project.run("add", path).out.startswith("added eu_sales: 2 partitions")
    assert project.run("query", f"select max({column}) from eu_sales").lines[1] == "Rome"
    assert project.run("add", path).out.startswith("refreshed eu_sales")
    assert "no file in" in project.run("add", f"in/stock{pattern}.csv", code=1).err
    project.write("in/old/x.csv", PRODUCTS)
    assert "would also match 'old/x.csv'" in project.run("add", f"in/{pattern}.csv", code=1).err


def test_python_code_is_not_taken_for_data(project):
    project.write("steps.py", "def top(sales): ...\n")
    assert "python: steps:FUNCTION" in project.run("add", "steps.py", code=1).err


@pytest.mark.parametrize("name", ["transforms", "_x", "{x}", ""])
def test_a_name_that_is_no_dataset_is_refused(project, name):
    project.write("a.csv", PRODUCTS)
    assert "cannot be a dataset's name" in project.run("add", "a.csv", "--name", name, code=1).err


ENTRY = "p:\n  type: csv\n  filepath: p.csv\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", ENTRY),
        ("# only this", f"# only this\n\n{ENTRY}"),
        ("a: {type: csv}  # kept\n# last\n", f"a: {{type: csv}}  # kept\n# last\n\n{ENTRY}"),
        ("a: {type: csv}\nb: {type: csv}", f"a: {{type: csv}}\nb: {{type: csv}}\n{ENTRY}"),
        ("a:\n    type: csv\n", "a:\n    type: csv\n\np:\n    type: csv\n    filepath: p.csv\n"),
        ("  a: {type: csv}\n", "  a: {type: csv}\n\n  p:\n    type: csv\n    filepath: p.csv\n"),
        (
            "\ufeff# é😀\r\na: {type: csv}\r\n",
            "\ufeff# é😀\r\na: {type: csv}\r\n\r\n" + ENTRY.replace("\n", "\r\n"),
        ),
        ("---\na: {type: csv}\n...\n", f"---\na: {{type: csv}}\n\n{ENTRY}...\n"),
        ("---\n", f"---\n\n{ENTRY}"),
        ("{}\n", f"\n{ENTRY}"),
        ("{a: {type: csv}}\n", "{a: {type: csv}, p: {type: csv, filepath: p.csv}}\n"),
    ],
)
def test_the_files_layout_is_kept(project, before, after):
    file = project.declare(before.encode())
    project.write("p.csv", PRODUCTS)
    project.run("add", "p.csv")
    assert file.read_bytes().decode() == after


def test_the_same_file_again_refreshes(project):
    project.declare("goods: {type: csv, filepath: ./p.csv}\n")
    project.write("p.csv", PRODUCTS + "3,1.0\n")
    assert project.run("add", "p.csv", "p.csv").lines == ["refreshed goods: 3 rows, 2 columns"]
    assert list(declared(project)) == list(project.index()) == ["goods"]
    assert "declared already" in project.run("add", "p.csv", "--name", "other", code=1).err


@pytest.mark.parametrize(
    ("paths", "rule"),
    [
        (["new.csv", "other/p.csv"], "name-taken"),
        (["new.csv", "other/new.csv"], "name-taken"),
        (["new.csv", "live.csv"], "name-taken"),
        (["new.csv", "absent.csv"], "missing-data"),
        (["new.csv", "ragged.csv"], "not-added"),
        (["new.csv", "other/p.csv", "--name", "both"], "not-added"),
    ],
)
def test_a_refusal_changes_nothing(project, paths, rule):
    for file in ["p.csv", "new.csv", "live.csv", "other/p.csv", "other/new.csv"]:
        project.write(file, PRODUCTS)
    project.write("ragged.csv", PRODUCTS + "3,1.0,extra\n")
    project.run("add", "p.csv")
    project.write("conf/prod/catalog.yml", "live: {type: external}")
    before = conf(project)
    assert f"[{rule}]" in project.run("add", *paths, code=1).err
    assert conf(project) == before


def test_a_first_add_that_fails_starts_no_project(project):
    project.run("add", "absent.csv", code=1)
    assert list(project.root.iterdir()) == []


def test_the_catalog_is_put_back_if_the_index_cannot_be_written(project, monkeypatch):
    project.declare("a: {type: csv}\n")
    project.write("p.csv", PRODUCTS)

    def no_space(*_):
        raise OSError(28, "No space left on device")

    patch(monkeypatch, "render_index", no_space)
    project.run("add", "p.csv", code=1)
    assert project.read("conf/catalog.yml") == "a: {type: csv}\n"


def test_an_edit_saved_during_the_scan_is_not_overwritten(project):
    project.declare("a: {type: csv}\n")
    project.write("p.csv", PRODUCTS)
    with pytest.raises(CatalogError, match="meanwhile"):
        project.open().add("p.csv", progress=lambda *_: project.declare("b: {type: csv}\n"))
    assert project.open().list() == ["b"]


def test_commands_at_once_lose_nothing(project):
    files = [project.write(f"{name}.csv", PRODUCTS) for name in "abc"]
    running = [subprocess.Popen([*COMMAND, "add", file]) for file in files]
    assert [each.wait() for each in running] == [0, 0, 0]
    assert sorted(declared(project)) == list(project.index()) == ["a", "b", "c"]


def test_a_folder_gives_what_it_holds(project):
    for path in ["data/raw/products.csv", "data/raw/orders/2026-01.csv", "data/raw/.hidden.csv"]:
        project.write(path, PRODUCTS)
    project.write("data/raw/orders/2026-02.csv", "id,price,note\n3,1.0,late\n")
    project.write("data/raw/customers.csv", CUSTOMERS)
    for path in [
        "data/stores/north.csv",
        "data/stores/south.csv",
        "data/days/2026/01.csv",
        "data/days/2027/01.csv",
    ]:
        project.write(path, CUSTOMERS)
    project.write("data/stores/README.md", "Notes")
    project.write("data/logo.xcf", "?")
    write_parquet(project, "data/events/year=2026/part-0.parquet", n=[1, 2])
    write_parquet(project, "data/spark.parquet/part-0.parquet", n=[1])
    write_parquet(project, "data/tables/left.parquet", a=[1])
    write_parquet(project, "data/tables/right.parquet", b=[1])
    project.write("data/spark.parquet/_SUCCESS", "")
    assert "logo.xcf" in project.run("add", "data").err
    assert {name: entry["filepath"] for name, entry in declared(project).items()} == {
        "days": "data/days/{key}.csv",
        "events": "data/events",
        "customers": "data/raw/customers.csv",
        "orders": "data/raw/orders/{key}.csv",
        "products": "data/raw/products.csv",
        "spark": "data/spark.parquet",
        "stores": "data/stores/{key}.csv",
        "left": "data/tables/left.parquet",
        "right": "data/tables/right.parquet",
    }
    assert [column["name"] for column in project.index()["events"]["columns"]] == ["n", "year"]
    project.write("data/raw/orders/2026-03.csv", PRODUCTS)
    again = project.run("add", ".", "--format", "json").json
    assert (again["added"], len(again["refreshed"]), project.index()["orders"]["members"]) == ([], 9, 3)


def test_like_files_in_a_folder_of_anything_stay_apart_unless_they_are_named(project):
    for path in ["data/train.csv", "data/test.csv", "raw/north.csv", "raw/south.csv"]:
        project.write(path, PRODUCTS)
    assert project.run("add", "data", "--format", "json").json["added"] == ["test", "train"]
    assert project.run("add", "raw", "--name", "stores").lines == [
        "added stores: 2 partitions, 4 rows, 2 columns"
    ]


def test_a_delta_table_is_not_taken_for_its_parquet_files(project):
    from deltalake import write_deltalake

    for rows in ([1, 2], [3]):
        write_deltalake(project.root / "lake" / "events", pa.table({"n": rows}), mode="overwrite")
    assert project.run("add", "lake").lines == ["added events: 1 row, 1 column"]


def test_a_file_elsewhere_in_the_repository_gets_a_relative_path(project):
    (project.root / ".git").mkdir()
    Catalog.init(project.root / "team").add(project.write("shared/p.csv", PRODUCTS))
    assert declared(project, "team/conf/catalog.yml")["p"]["filepath"] == "../shared/p.csv"


def test_one_partition_can_be_added_under_a_name_of_its_own(project):
    project.declare('orders: {type: csv, filepath: "orders/{month}.csv"}\n')
    project.write("orders/01.csv", PRODUCTS)
    assert project.open().add("orders/01.csv").refreshed == ["orders"]
    assert project.open().add("orders/01.csv", name="january").added == ["january"]


def test_in_a_kedro_layout_kedro_gets_the_dataset_too(project):
    project.write("conf/base/catalog.yml", "a: {type: pandas.CSVDataset, filepath: a.csv}\n")
    project.write("p.csv", "id;price\n1;2\n")
    project.write("events.jsonl", '{"n": 1}\n')
    for month in ("01", "02"):
        project.write(f"orders/{month}.csv", PRODUCTS)
    project.run("add", "p.csv", "orders", "events.jsonl")
    project.write("q.csv", PRODUCTS)
    project.run("add", "q.csv")
    kedros = declared(project, "conf/base/catalog.yml")
    assert kedros["q"] == {"type": "pandas.CSVDataset", "filepath": "q.csv"}
    assert kedros["orders"]["type"] == "partitions.PartitionedDataset"
    assert list(declared(project)) == ["events"]
    assert list(project.open().load("p").columns) == ["id", "price"]
    assert project.index()["orders"]["members"] == 2

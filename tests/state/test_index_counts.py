"""`index_counts: false` keeps counts out of git, and all that reads the index still works."""

import shutil

import pytest
from projects import Project

CATALOG = """
_catalog: {index_counts: false}
raw: {type: csv, filepath: "raw/{day}.csv"}
clean: {type: csv, filepath: "out/clean/{day}.csv", sql: "select id, qty from raw"}
total: {type: parquet, filepath: out/total.parquet, sql: "select sum(qty) as qty from clean"}
"""


@pytest.fixture
def daily(project):
    project.declare(CATALOG)
    project.write(".gitignore", "raw/\nout/\n")
    project.write("raw/01.csv", "id,qty\n1,10\n2,\n")
    project.write("raw/02.csv", "id,qty\n3,30\n")
    project.run("build")
    project.commit()
    return project


@pytest.fixture
def clone(daily, tmp_path_factory):
    root = tmp_path_factory.mktemp("clone")
    daily.git("clone", ".", str(root))
    return Project(root)


def test_new_data_leaves_git_clean_and_is_counted_here(daily):
    daily.write("raw/03.csv", "id,qty\n4,\n5,50\n")
    daily.run("scan")
    daily.run("build")
    assert daily.git("status", "--porcelain") == ""
    assert daily.index()["raw"] == {"columns": [{"name": each, "type": "integer"} for each in ("id", "qty")]}
    shown = daily.run("show", "clean", "--format", "json").json
    assert (shown["rows"], shown["members"], shown["columns"][1]["nulls"]) == (5, 3, 2)
    assert daily.run("scan", "raw", "--format", "json").json["unchanged"] == ["raw"]
    assert daily.open().search("rows:>4")


def test_a_clone_without_data_knows_the_columns(clone):
    shown = clone.run("show", "raw", "--format", "json").json
    assert (shown["rows"], [each["nulls"] for each in shown["columns"][:2]]) == (None, [None, None])
    assert "qty" in clone.run("show", "raw").out
    assert "total" in clone.run("lineage", "raw", "--column", "qty").out
    assert clone.open().docs().exists()
    assert clone.open().diff() == []
    clone.run("check", "--no-data")
    clone.declare(CATALOG.replace("id, qty", "id, qtty as qty"))
    assert "unknown-column" in clone.run("check", "--no-data", code=1).out


def test_a_lost_column_is_still_a_breaking_change(daily):
    for day in ("01", "02"):
        daily.write(f"raw/{day}.csv", "id\n1\n")
    daily.run("scan", "raw")
    assert "qty" in daily.run("diff", code=1).out


def test_a_clone_owns_the_built_partitions_but_no_file_added_later(daily, clone):
    for folder in ("raw", "out"):
        shutil.copytree(daily.root / folder, clone.root / folder)
    clone.run("build", "clean[01]")
    clone.run("build")
    assert clone.git("status", "--porcelain") == ""
    clone.write("raw/03.csv", "id,qty\n4,40\n")
    clone.write("out/clean/03.csv", "id,qty\n9,9\n")
    assert "foreign-output" in clone.run("build", code=1).err


def test_the_setting_can_be_turned_on_and_off(daily):
    bare = daily.read("conf/index.json")
    daily.declare(CATALOG.replace("false", "true"))
    daily.run("scan")
    assert (daily.index()["raw"]["rows"], daily.index()["clean"]["members"]) == (3, 2)
    daily.commit()
    daily.declare(CATALOG)
    assert daily.open()["raw"].rows == 3
    daily.run("scan", "total")
    assert daily.read("conf/index.json") == bare
    assert daily.open()["raw"].rows == 3
    assert daily.open().diff() == []

"""What `export duckdb` does to the file that is there already."""

import duckdb
import pytest

SETTINGS = {"autoinstall_known_extensions": False}


@pytest.fixture
def edited(project):
    """An export with a table of the user's own, which is still only in the write-ahead log."""
    project.write("n.csv", "n\n1\n")
    project.declare("n: {type: csv, filepath: n.csv}")
    project.run("export", "duckdb", "all.duckdb")
    with duckdb.connect(project.root / "all.duckdb", config=SETTINGS) as db:
        db.execute("pragma disable_checkpoint_on_shutdown; create table mine as select 7")
    assert (project.root / "all.duckdb.wal").exists()
    return project


def tables_in(file):
    with duckdb.connect(file, config=SETTINGS) as db:
        return [name for (name,) in db.sql("show tables").fetchall()]


def test_a_failed_export_leaves_the_earlier_one_whole(edited):
    edited.write("bad.parquet", "not Parquet")
    edited.declare("bad: {type: parquet, filepath: bad.parquet}")
    edited.run("export", "duckdb", "all.duckdb", code=1)
    assert tables_in(edited.root / "all.duckdb") == ["mine", "n"]


@pytest.mark.parametrize("name", ["all.duckdb", "link.duckdb"])
def test_the_earlier_log_is_not_replayed_onto_a_new_export(edited, name):
    (edited.root / "link.duckdb").symlink_to("all.duckdb")
    edited.run("export", "duckdb", name)
    assert tables_in(edited.root / name) == ["n"]


def test_a_file_in_use_is_told_from_a_foreign_one_whatever_its_name(edited):
    edited.write("blocks.duckdb", "some notes")
    assert "no earlier export" in edited.run("export", "duckdb", "blocks.duckdb", code=1).err
    with duckdb.connect(edited.root / "all.duckdb", config=SETTINGS):
        assert "open for writing" in edited.run("export", "duckdb", "all.duckdb", code=1).err


def test_a_table_without_columns_is_left_out(project):
    project.write("none.json", "[]")
    project.declare("none: {type: json, filepath: none.json}")
    assert "'none' is left out: it has no columns" in project.run("export", "duckdb", "all.duckdb").err

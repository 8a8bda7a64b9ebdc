import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from internals import Cache, FileHashes, patch
from storage.stores import counts, database, load, refusal, rows, save, version

URL = "sqlite:///shop.db"


def execute(project, script):
    with closing(sqlite3.connect(project.root / "shop.db")) as connection:
        connection.executescript(script)


@pytest.mark.parametrize(
    ("declared", "values", "expected"),
    [
        ("integer", "(1), (null)", [1, None]),
        ("integer", "(1), (2.5)", [1.0, 2.5]),
        ("integer", "(1), ('n/a')", ["1", "n/a"]),
        ("integer", "(9007199254740993), (0.5)", ["9007199254740993", "0.5"]),
        ("", "('02134'), (x'ff')", [b"02134", b"\xff"]),
        ("boolean", "(1), (2)", [1, 2]),
        ("date", "('2024-02-29')", [date(2024, 2, 29)]),
        ("date", "('2023-02-29')", ["2023-02-29"]),
        ("datetime", "('2024-01-02T03:04:05'), (null)", [datetime(2024, 1, 2, 3, 4, 5), None]),
        ("timestamp", "('2024-01-02 03:04:05.5+02:00')", [datetime(2024, 1, 2, 1, 4, 5, 500000, UTC)]),
        ("timestamp", "('2024-01-02 24:00:00')", ["2024-01-02 24:00:00"]),
        ("timestamp", "('2024-01-02 03:04:05.1234567')", ["2024-01-02 03:04:05.1234567"]),
        ("timestamp", "('2024-01-02 03:04:05 pm')", ["2024-01-02 03:04:05 pm"]),
        ("timestamp", "('2024-01-02T03:04:05Z')", [datetime(2024, 1, 2, 3, 4, 5, tzinfo=UTC)]),
        ("date", "('now'), (2460000)", ["now", "2460000"]),
        ("timestamp", "(1700000000)", [1700000000]),
        ("decimal(6, 2)", "(19.99), (3)", [Decimal("19.99"), Decimal(3)]),
        ("decimal(6, 2)", "(0.125)", [0.125]),
        ("decimal(20, 2)", "(12345678901234.56)", [12345678901234.56]),
        ("", "(0.1 + 0.2), ('n/a')", ["0.30000000000000004", "n/a"]),
    ],
)
def test_a_type_must_fit_every_value(project, declared, values, expected):
    execute(project, f"create table t (c {declared}); insert into t values {values}")
    table = database(project, URL)
    assert [(type(each), each) for each in rows(table)["c"]] == [(type(each), each) for each in expected]
    assert counts(table).schema == load(table).schema


def test_a_relative_path_starts_at_the_project(project, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    save(database(project, "sqlite:///my data/a#1.db", "crm.customers"), {"n": [1]})
    assert rows(database(project, f"sqlite:///{project.root}/my data/a#1.db", "crm.customers")) == {"n": [1]}


def test_one_table_has_one_location(project):
    (project.root / "link.db").symlink_to("shop.db")
    spellings = [(URL, "t"), ("sqlite:///./link.db", "main.T"), (f"sqlite:///{project.root}/shop.db", "t")]
    assert {database(project, *each).location() for each in spellings} == {"shop.db#t"}


def test_writing_one_table_keeps_the_version_of_another(project):
    first, second = database(project, URL, "a"), database(project, URL, "b")
    save(first, {"n": [1]})
    before = version(first)
    save(second, {"n": [1]})
    assert version(first) == before
    execute(project, "update a set n = 2")
    assert version(first) != before


def test_what_is_repartitioned_of_a_file_ends_with_its_next_change(project, monkeypatch):
    patch(monkeypatch, "sqlite_stable_ns", 0)
    table, digests = database(project, URL), FileHashes(Cache(None))
    save(table, {"n": [1]})
    before = table.version(table.files()[0], digests)
    assert rows(table) == rows(table) == {"n": [1]}
    execute(project, "update t set n = 'one'; create table grows (n)")
    assert rows(table) == {"n": ["one"]}
    assert table.version(table.files()[0], digests) != before


def test_keys_indexes_and_views_outlive_a_write(project):
    execute(
        project,
        "create table t (id int unique, a varchar(9)); create unique index i on t (a);"
        "create view v as select id from t",
    )
    table = database(project, URL)
    save(table, {"id": [1], "a": ["x"]})
    assert "UNIQUE" in refusal(save, table, {"id": [2, 2], "a": ["x", "y"]}).message
    assert "UNIQUE" in refusal(save, table, {"id": [2, 3], "a": ["x", "x"], "new": [1, 2]}).message
    assert rows(table) == {"id": [1], "a": ["x"]}
    save(table, {"id": [4]})
    assert rows(database(project, URL, "v")) == {"id": [4]}
    assert refusal(save, database(project, URL, "v"), {"id": [5]}).rule == "wrong-layout"


def test_nan_is_not_turned_into_null(project):
    assert refusal(save, database(project, URL), {"x": [float("nan")]}).column == "x"


def test_steps_may_write_one_file_at_once(project):
    tables = [database(project, URL, f"t{number}") for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda table: save(table, {"n": [1]}), tables))
    assert [rows(table) for table in tables] == [{"n": [1]}] * 8


def test_a_waiting_writer_does_not_keep_a_join_from_its_second_table(project):
    first, second = database(project, URL, "a"), database(project, URL, "b")
    for table in (first, second):
        save(table, {"n": [1]})
    under_way = first.read(None)
    next(under_way)
    with ThreadPoolExecutor(1) as pool:
        write = pool.submit(save, second, {"n": [2]})
        assert not wait([write], 0.3).done
        assert rows(second) == {"n": [1]}
        under_way.close()
        write.result()
    assert rows(second) == {"n": [2]}


def test_a_killed_writer_leaves_the_old_rows(project):
    table = database(project, URL)
    save(table, {"n": [1]})
    script = """
import os, sqlite3
db = sqlite3.connect("shop.db")
db.executescript("pragma cache_size = 1; begin; delete from t; insert into t values (zeroblob(1000000))")
os._exit(9)
"""
    subprocess.run([sys.executable, "-c", script], cwd=project.root)
    assert (project.root / "shop.db-journal").exists()
    assert rows(table) == {"n": [1]}


def test_a_file_that_is_no_database_is_not_missing_data(project):
    project.write("shop.db", "id,name\n" * 100)
    assert "not a database" in refusal(database(project, URL).files).message
    assert refusal(database(project, "sqlite://").files).rule == "bad-storage"


@pytest.mark.parametrize("action", ["", "on delete cascade", "on delete set null"])
def test_foreign_keys_hold_after_a_write_and_change_no_other_table(project, action):
    execute(
        project,
        f"""create table t (id integer primary key); create table child (id integer references T {action});
        insert into t values (1); insert into child values (1)""",
    )
    parent, child = database(project, URL), database(project, URL, "child")
    save(parent, {"id": [1, 2], "new": ["a", "b"]})
    assert "'child'" in refusal(save, parent, {"id": [2]}).message
    assert "foreign key" in refusal(save, child, {"id": [3], "new": [1]}).message
    assert (rows(parent)["id"], rows(child)) == ([1, 2], {"id": [1]})


@pytest.mark.parametrize(
    ("declared", "altered", "kept"),
    [
        ("integer primary key", None, 7),
        ("string not null", "007", "seven"),
        ("text unique", 7, "7"),
        ("real unique", 2**53 + 1, 0.1),
        ("decimal(22, 2) not null", Decimal("12345678901234567890.12"), Decimal("19.99")),
        ("integer as (n * 2)", 3, 2),
    ],
)
def test_a_column_that_would_alter_a_value_refuses_it(project, declared, altered, kept):
    execute(project, f"create table t (n integer, c {declared})")
    table = database(project, URL)
    save(table, {"n": [1], "c": [kept]})
    finding = refusal(save, table, {"n": [1], "c": [altered]})
    assert (finding.rule, finding.column, rows(table)["c"]) == ("unwritable-value", "c", [kept])


@pytest.mark.parametrize(
    ("trigger", "said"),
    [
        ("after delete on t begin delete from other; end", "'other'"),
        ("after insert on t begin update t set n = 0; end", "other values"),
        ("before insert on t begin select raise(ignore); end", "other values"),
    ],
)
def test_a_trigger_may_change_neither_another_table_nor_the_rows(project, trigger, said):
    table, other = database(project, URL), database(project, URL, "other")
    for each in (table, other):
        save(each, {"n": [1]})
    execute(project, f"create trigger g {trigger}")
    assert said in refusal(save, table, {"n": [2], "new": [2]}).message
    assert rows(table) == rows(other) == {"n": [1]}


def test_constraints_and_views_outlive_a_change_of_columns(project):
    execute(project, "create table t (id int check (id > 0), gone text); create index i on t (gone)")
    table, plain = database(project, URL), database(project, URL, "plain")
    save(table, {"id": [1], "new": [2.5]})
    assert "CHECK" in refusal(save, table, {"id": [0], "new": [2.5]}).message
    save(plain, {"a": [1], "b": [2]})
    execute(project, "create view v as select b from plain")
    assert "'v'" in refusal(save, plain, {"a": [1]}).message
    assert (rows(table), rows(plain)) == ({"id": [1], "new": [2.5]}, {"a": [1], "b": [2]})


def test_a_full_text_table_stays_one(project):
    execute(project, "create virtual table t using fts5(body)")
    for text in ("one", "two words"):
        save(database(project, URL), {"body": [text]})
    execute(project, "create view v as select body from t('words')")
    assert rows(database(project, URL, "v")) == {"body": ["two words"]}

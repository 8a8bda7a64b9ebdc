"""`write: merge`, `append` and `history`, on every store."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from internals import original, patch
from projects import Project

from catalog_core import CatalogError

ICEBERG = {"uri": "sqlite:///lake/catalog.db", "warehouse": "lake"}
STORES = ["parquet", "csv", "s3", "sqlite", "postgres", "delta", "iceberg"]
NEW_ROWS = "from feed where $cursor is null or n > $cursor"
MERGE, HISTORY = ({"write": mode, "primary_key": "id"} for mode in ("merge", "history"))
APPEND = {"write": "append", "cursor": "n"}
JAN, FEB, MAR, APR = (datetime(2026, month, 1, tzinfo=UTC) for month in (1, 2, 3, 4))


class Output:
    """The dataset `out` in some store, and the source `feed`."""

    def __init__(self, project, entry):
        self.project, self.entry = project, entry

    def declare(self, **keys):
        feed = {"type": "csv", "filepath": "feed.csv", "columns": {"id": "text"}}
        self.project.declare(json.dumps({"feed": feed, "out": self.entry | keys}))

    def feed(self, *rows, header="id,n"):
        self.project.write("feed.csv", "\n".join([header, *rows, ""]))

    def build(self, *names, **options):
        report = self.project.open().build(*names, **options)
        assert report.ok, "\n".join(map(str, report.findings))
        return [each.transform for each in report.ran]

    def failure(self, *names, **options):
        try:
            findings = self.project.open().build(*names, **options).findings
        except CatalogError as refused:
            findings = refused.findings
        [finding] = [each for each in findings if each.severity == "error"]
        return finding

    def save(self, value):
        self.project.open().save("out", value)

    def refusal(self, value):
        with pytest.raises(CatalogError) as raised:
            self.save(value)
        return raised.value.findings[0]

    def table(self):
        return self.project.open().query("from out", as_="arrow")

    def rows(self):
        return sorted((tuple(row.values()) for row in self.table().to_pylist()), key=repr)

    def forget(self):
        shutil.rmtree(self.project.root / ".catalog")


@pytest.fixture
def out(request, project):
    store = getattr(request, "param", "parquet")
    entry, login = {"type": store}, None
    if store == "s3":
        bucket = request.getfixturevalue("s3")
        entry, login = {"type": "parquet", "filepath": f"{bucket.url}/out.parquet"}, bucket.credentials
    elif store in ("sqlite", "postgres"):
        url = "sqlite:///shop.db" if store == "sqlite" else request.getfixturevalue("postgres").url
        entry, login = {"type": "table", "table_name": "out"}, {"con": url}
    elif store == "iceberg":
        entry, login = {"type": "iceberg", "table_name": "shop.out"}, ICEBERG
    if login:
        project.write("conf/credentials.yml", json.dumps({"store": login}))
    return Output(project, entry | ({"credentials": "store"} if login else {}))


def on(*stores):
    return pytest.mark.parametrize("out", stores, indirect=True)


# Each mode on each store


@on(*STORES)
def test_merge(out):
    out.declare(**MERGE, sql="from feed")
    out.feed("007,1", "8,2", "9,")
    out.build()
    out.feed("8,20", "9,", "10,3")
    out.build()
    assert out.rows() == [("007", 1), ("10", 3), ("8", 20), ("9", None)]

    out.feed("007,,new", header="id,n,note")
    out.build()
    merged = [("007", None, "new"), ("10", 3, None), ("8", 20, None), ("9", None, None)]
    assert out.rows() == merged

    out.feed("8,1,a", "8,2,b", header="id,n,note")
    assert "repeats in 1 row" in out.failure().message
    out.feed("8,1,a", header="id,n,note")
    out.declare(**MERGE, sql="select id, n from feed")
    assert (out.failure().rule, out.rows()) == ("lost-column", merged)
    out.build("out", full_refresh=True)
    assert out.rows() == [("8", 1)]


@on(*STORES)
def test_append(out):
    out.declare(**APPEND, sql=NEW_ROWS)
    out.feed("007,9")
    out.build()
    out.feed("007,9", "007,10")
    out.build()
    out.build(force=True)
    out.forget()
    out.feed("007,10", "8,11")
    assert out.build() == ["out"]
    assert out.rows() == [("007", 10), ("007", 9), ("8", 11)]


@on(*STORES)
def test_history(out):
    out.declare(**HISTORY, track="n", sql="from feed", columns={"note": {"unique": True}})
    out.feed("007,1,a", "8,,b", "9,3,c", header="id,n,note")
    out.build(now=JAN)
    out.feed("007,2,a", "8,,untracked", header="id,n,note")
    out.build(now=FEB)
    out.build(now=MAR, force=True)
    out.feed("007,2,a", "8,,b", "9,3,c", header="id,n,note")
    assert out.failure(now=FEB).rule == "backdated-history"
    out.build(now=APR)
    assert out.rows() == [
        ("007", 1, "a", JAN, FEB),
        ("007", 2, "a", FEB, None),
        ("8", None, "b", JAN, None),
        ("9", 3, "c", JAN, FEB),
        ("9", 3, "c", APR, None),
    ]
    assert out.project.open().check() == []


@on(*STORES, "jsonl", "excel")
def test_a_rerun_that_changes_nothing_leaves_downstream_fresh(out):
    sql = "select id, (n / 10)::float tenth, n * 1.5 exact, '' blank, date '2026-01-01' as day from feed"
    out.declare(**HISTORY, sql=sql)
    out.project.write("conf/catalog_more.yml", "total: {type: csv, sql: select count(*) as n from out}")
    out.feed("007,1", "8,")
    out.build()
    assert out.build("out", force=True) == ["out"]
    assert out.build() == []
    assert len(out.rows()) == 2


@on(*STORES)
@pytest.mark.parametrize("first", [True, False], ids=["first write", "later write"])
def test_another_writer_is_not_overwritten(out, monkeypatch, first):
    out.declare(**MERGE)
    if not first:
        out.save({"id": ["a"], "n": [1]})
    overtake(out, monkeypatch, "staged_commit")
    assert out.refusal({"id": ["a"], "n": [2]}).rule == "write-conflict"
    assert out.rows() == [*([] if first else [("a", 1)]), ("theirs", 0)]


@pytest.mark.parametrize(
    ("out", "moment"),
    [("s3", "s3_put_over"), ("delta", "delta_partitions"), ("iceberg", "iceberg_required")],
    indirect=["out"],
)
@pytest.mark.parametrize(
    "value",
    [{"id": ["a"], "n": [2]}, {"id": ["b"], "n": [2]}, {"id": ["b"], "n": [2], "more": [3]}],
    ids=["update", "insert", "new column"],
)
def test_the_store_itself_refuses_a_write_that_was_overtaken_at_the_last_moment(
    out, monkeypatch, moment, value
):
    out.declare(**MERGE)
    out.save({"id": ["a"], "n": [1]})
    overtake(out, monkeypatch, moment)
    assert out.refusal(value).rule == "write-conflict"
    assert out.rows() == [("a", 1), ("theirs", 0)]


def overtake(out, monkeypatch, moment):
    """Another clone of the project saves to the same place just before this call."""
    real, other = original(moment), Project(out.project.root.parent / "clone")
    shutil.copytree(out.project.root / "conf", other.root / "conf")
    other.write("conf/catalog_root.yml", json.dumps({"_catalog": {"data_root": str(out.project.root)}}))
    if (file := other.root / "conf/credentials.yml").exists():
        text = file.read_text().replace("sqlite:///", f"sqlite:///{out.project.root}/")
        file.write_text(text.replace('"lake"', f'"{out.project.root}/lake"'))

    def late(*arguments):
        patch(monkeypatch, moment, real)
        other.open().save("out", {"id": ["theirs"], "n": [0]})
        return real(*arguments)

    patch(monkeypatch, moment, late)


# Columns and types


@on("parquet", "csv", "sqlite", "postgres", "delta", "iceberg")
def test_a_column_may_widen_but_not_narrow(out):
    name = 'the "n" `.x'
    out.declare(write="merge", primary_key=["select", "k 2"])
    for key, value in enumerate([None, 1, 2.0, 2.5]):
        out.save({"select": [key], "k 2": ["x"], name: [value]})
    out.save({"select": [1], "k 2": ["x"], name: [1.5]})
    for narrower in (3, "three"):
        assert out.refusal({"select": [9], "k 2": ["x"], name: [narrower]}).rule == "lost-column"
    assert out.rows() == [(0, "x", None), (1, "x", 1.5), (2, "x", 2.0), (3, "x", 2.5)]


def test_every_type_survives_and_every_difference_counts(out):
    pairs = {
        "moment": pa.array([1001, 1002], pa.timestamp("ns", "Europe/Paris")),
        "span": pa.array([1001, 1002], pa.duration("ns")),
        "long": pa.array([Decimal(10**37), Decimal(10**37 + 1)], pa.decimal128(38, 0)),
        "unsigned": pa.array([2**64 - 1, 2**64 - 2], pa.uint64()),
        "nan": pa.array([float("nan"), None]),
        "coded": pa.array(["a", "b"]).dictionary_encode(),
        "items": pa.array([[1, None], [1, 2]]),
        "record": pa.array([{"a": None}, {"a": date(2026, 1, 1)}]),
        "ID": pa.array([b"a", b"A"]),
    }
    out.declare(**HISTORY)
    row = {"id": pa.array([1], pa.int8())} | {name: values[:1] for name, values in pairs.items()}
    out.save(pa.table(row))
    for name, values in pairs.items():
        out.save(pa.table(row))
        out.save(pa.table(row := row | {name: values[1:]}))
    stored = out.project.open().load("out", as_="arrow").select(list(row))
    assert (len(stored), stored.schema.types) == (1 + len(pairs), pa.table(row).schema.types)


def test_frames_of_any_library_go_together(out):
    out.declare(**MERGE)
    out.save(pl.DataFrame({"id": ["a", "b"], "n": [1, 2]}))
    out.save(pd.DataFrame({"n": [5, None], "id": ["b", "c"]}))
    out.save(pd.DataFrame({"id": [], "n": []}))
    assert (out.rows(), out.table()["n"].type) == ([("a", 1), ("b", 5), ("c", None)], pa.int64())


def test_text_stays_text_when_the_types_of_a_csv_are_lost(project):
    out = Output(project, {"type": "csv"})
    out.declare(**MERGE)
    out.save({"id": ["1", "2"], "code": ["1.50", "10"], "land": ["NA", "null"]})
    out.forget()
    (project.root / "conf/index.json").unlink()
    out.save({"id": ["3"], "code": ["007"], "land": ["FR"]})
    assert out.rows() == [("1", "1.50", "NA"), ("2", "10", "null"), ("3", "007", "FR")]


def test_a_cursor_keeps_its_nanoseconds(project, build, rows):
    project.declare(
        f"feed: {{type: parquet}}\nout: {{type: parquet, write: append, cursor: n, sql: {NEW_ROWS}}}"
    )
    for count in (1, 2):
        project.open().save("feed", pa.table({"n": pa.array([1001, 1002][:count], pa.timestamp("ns"))}))
        build()
    assert len(rows("out")) == 2


# What fails a step


def test_bad_results_change_nothing(out):
    out.declare(**MERGE, columns={"n": {"unique": True}})
    out.save({"id": ["a"], "n": [1]})
    assert "lacks a value" in out.refusal({"id": [None, "b"], "n": [2, 3]}).message
    assert out.refusal({"id": ["b"], "n": [1]}).rule == "unique"
    assert out.refusal({"n": [5]}).rule == "missing-column"
    assert out.refusal("words").rule == "not-a-table"
    out.declare(**APPEND)
    assert out.refusal({"id": ["b"], "n": [None]}).rule == "required"
    out.declare(**HISTORY)
    assert out.refusal({"id": ["b"], "n": [2], "Valid_To": [1]}).rule == "duplicate-column"
    assert out.rows() == [("a", 1)]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("type: csv, write: append", "no `cursor`"),
        ("type: csv, write: merge", "no `primary_key`"),
        ("type: csv, write: history", "no `primary_key`"),
        ("type: csv, write: merge, primary_key: id, track: n", "only a history"),
        ("type: csv, cursor: n", "replaces its rows"),
        ("type: csv, write: history, primary_key: id, cursor: n", "would be closed"),
        ("type: csv, write: history, primary_key: [id, valid_from]", "'valid_from' in its"),
        ("type: pickle, write: merge, primary_key: id", "stores no table"),
        ("type: memory, write: merge, primary_key: id, sql: from feed", "stores no table"),
        ("type: pandas.CSVDataset, filepath: a.csv, write: merge, primary_key: id", "pandas writes it"),
        ("type: csv, write: append, cursor: n, sql: from feed", "does not use `$cursor`"),
        ("type: csv, write: append, cursor: n, sql: from feed where n > $cursor", "null at first"),
        (f"type: csv, write: append, cursor: n, sql: {NEW_ROWS}, params: {{cursor: 1}}", "of that name"),
        (
            f"type: csv, filepath: 'o/{{id}}.csv', write: append, cursor: n, sql: {NEW_ROWS}",
            "would skip rows",
        ),
        ("type: csv, filepath: 'o/{k}.csv', write: merge, primary_key: id, retain: false", "made again"),
    ],
)
def test_validate_finds_what_cannot_work(project, entry, said):
    project.declare(f"feed: {{type: csv}}\nout: {{{entry}}}")
    [finding] = project.open(allow_errors=True).validate()
    assert (finding.rule, said in finding.message) == ("bad-write-mode", True)


# Old rows are not lost


@pytest.mark.parametrize("forgotten", [False, True])
def test_a_missing_output_is_not_started_over_in_silence(out, forgotten):
    out.declare(**MERGE, sql="from feed")
    out.feed("a,1")
    out.build()
    (out.project.root / "data/out.parquet").unlink()
    if forgotten:  # As in a fresh clone.
        out.forget()
        assert "starts empty" in out.project.run("build").text
        (out.project.root / "data/out.parquet").unlink()
    for _ in range(2):
        failure = out.failure(force=True)
        assert (failure.rule, "--full-refresh" in failure.hint) == ("lost-output", True)
    out.project.run("build", "out", "--full-refresh")
    assert out.rows() == [("a", 1)]


def test_an_unreadable_output_is_an_error(out):
    out.declare(**MERGE, sql="from feed")
    out.feed("a,1")
    out.project.write("data/out.parquet", "not parquet")
    assert out.failure().rule == "unreadable-data"
    assert out.project.read("data/out.parquet") == "not parquet"
    out.build("out", full_refresh=True)


@on("csv")
def test_data_that_no_build_wrote_is_extended(out):
    out.declare(**HISTORY, sql="from feed")
    out.project.write("data/out.csv", "id;n\n007;1\n8;2\n")
    out.feed("007,1", "8,3")
    out.build(now=JAN)
    assert out.rows() == [("007", 1, None, None), ("8", 2, None, JAN), ("8", 3, JAN, None)]
    out.project.write("data/out.csv", out.project.read("data/out.csv") + "9,9,,\n")
    out.build(now=FEB)
    assert out.rows()[-1] == ("9", 9, None, FEB)


@on("sqlite", "delta")
def test_a_table_can_become_a_history(out):
    out.declare(sql="from feed")
    out.feed("a,1")
    out.build()
    out.declare(**HISTORY, sql="from feed")
    out.build(now=JAN)
    out.feed("a,2")
    out.build(now=FEB)
    assert out.rows() == [("a", 1, None, FEB), ("a", 2, FEB, None)]


def test_full_refresh_reaches_only_what_is_named(out, rows):
    out.declare(**MERGE, sql="from feed")
    out.project.write(
        "conf/catalog_more.yml", "copy: {type: csv, write: merge, primary_key: id, sql: from out}"
    )
    for row in ("a,1", "b,2"):
        out.feed(row)
        out.build()
    assert (
        out.failure(full_refresh=True).rule
        == out.failure(full_refresh=True, type="csv").rule
        == "bad-argument"
    )
    out.build("copy", full_refresh=True)
    assert out.rows() == [("a", 1), ("b", 2)]
    out.build("out", full_refresh=True)
    out.build()
    assert (out.rows(), rows("copy")) == ([("b", 2)], [("a", 1), ("b", 2)])


def test_taking_the_mode_off_needs_a_full_refresh(out):
    out.declare(**MERGE, sql="from feed")
    out.feed("a,1")
    out.build()
    out.declare(sql="from feed")
    assert out.failure(force=True).rule == "lost-output"
    shutil.rmtree(out.project.root / ".catalog")
    assert out.failure().rule == "lost-output"
    out.build("out", full_refresh=True)
    assert out.build(force=True) == ["out"]


@pytest.mark.parametrize("commits", [1, 2])
def test_a_kill_after_any_commit_repeats_and_skips_nothing(project, build, rows, monkeypatch, commits):
    project.declare("""
        feed: {type: csv, filepath: feed.csv}
        log: {type: csv, write: append, cursor: n}
        last: {type: csv, write: merge, primary_key: id}
        transforms:
          load: {python: "steps:load", inputs: [feed], outputs: [log, last]}
    """)
    project.write("steps.py", "def load(feed, cursor):\n    return [feed[feed.n > (cursor or 0)]] * 2\n")
    project.write("feed.csv", "id,n\na,1\n")
    real, done = original("staged_commit"), []

    def dying(write):
        done.append(real(write))
        if len(done) == commits:
            raise KeyboardInterrupt

    patch(monkeypatch, "staged_commit", dying)
    with pytest.raises(KeyboardInterrupt):
        build()
    project.write("feed.csv", "id,n\na,1\nb,2\n")
    assert project.open().run("load")["log"].n.tolist() == [1, 2][commits - 1 :]
    assert project.open().override(log=pd.DataFrame({"n": [2]})).run("load")["log"].empty
    build()
    assert rows("log") == rows("last") == [("a", 1), ("b", 2)]


# Collections


def test_each_partition_keeps_its_own_rows(project, build, rows):
    project.declare(f"""
        feed: {{type: csv, filepath: "feed/{{shop}}.csv"}}
        out: {{type: csv, filepath: "out/{{shop}}.csv", write: append, cursor: n, sql: {NEW_ROWS}}}
    """)
    for north, south in ((10, 1), (11, 2)):
        project.write("feed/north.csv", f"n\n{north}\n")
        project.write("feed/south.csv", f"n\n{south}\n")
        build()
    build("out[south]", full_refresh=True)
    (project.root / "feed/north.csv").unlink()
    build()
    assert rows("out") == [(10, "north"), (11, "north"), (2, "south")]

    (project.root / "out/south.csv").unlink()
    shutil.rmtree(project.root / ".catalog")
    for _ in range(2):
        assert "lost-output" in project.run("build", code=1).text
    build("out", prune=True, full_refresh=True)
    assert [each.name for each in (project.root / "out").iterdir()] == ["south.csv"]


def test_a_missing_collection_is_noticed_by_an_index_without_counts(out):
    shared = out.project.root.parent / "shared"
    out.declare(**MERGE, filepath=f"{shared}/{{shop}}.parquet", sql="from feed")
    out.project.write("conf/catalog_settings.yml", "_catalog: {index_counts: false}")
    out.feed("a,1,north", header="id,n,shop")
    out.build()
    shutil.rmtree(shared)
    out.forget()
    assert out.failure().rule == "lost-output"


def test_a_history_that_the_data_splits(out):
    out.declare(write="history", primary_key=["shop", "id"], filepath="out/{shop}.parquet", sql="from feed")
    out.feed("a,1,north", "b,2,south", header="id,n,shop")
    out.build(now=JAN)
    out.feed("a,5,north", header="id,n,shop")
    out.build(now=FEB)
    south = ("b", 2, JAN, FEB, "south")
    assert out.rows() == [("a", 1, JAN, FEB, "north"), ("a", 5, FEB, None, "north"), south]
    out.build("out[south]", full_refresh=True, now=MAR)
    assert len(out.rows()) == 3
    (out.project.root / "out/north.parquet").unlink()
    assert out.failure(now=APR).rule == "lost-output"


# Tables that others made


@on("postgres")
def test_rows_that_other_tables_refer_to_can_change(out, postgres):
    postgres.execute("""
        create table out (id varchar(5) primary key, n integer); insert into out values ('a', 1), ('b', 2);
        create table child (id varchar(5) references out on delete cascade); insert into child values ('a')
    """)
    out.declare(**MERGE)
    untouched = postgres.execute("select xmin::text from out where id = 'b'")
    out.save({"id": ["a", "c"], "n": [5, 3]})
    assert out.rows() == [("a", 5), ("b", 2), ("c", 3)]
    assert postgres.execute("table child") == [("a",)]
    assert postgres.execute("select xmin::text from out where id = 'b'") == untouched


@on("sqlite")
def test_keys_that_another_program_spelt(out):
    with closing(sqlite3.connect(out.project.root / "shop.db")) as database:
        database.executescript("""
            create table out (id timestamp primary key, n integer);
            insert into out values ('2026-01-01T00:00:00', 1), ('2026-01-02T00:00:00', 2)
        """)
    out.declare(**MERGE)
    first = datetime(2026, 1, 1)
    out.save({"id": [first], "n": [5]})
    assert out.rows() == [(first, 5), (first + timedelta(1), 2)]


@on("iceberg")
def test_a_partitioned_iceberg_table_keeps_the_files_that_no_change_reaches(out):
    from pyiceberg.catalog import load_catalog

    out.declare(**MERGE)
    out.save(pa.table({"id": ["a"], "shop": ["north"]}).slice(0, 0))
    with load_catalog("default", **ICEBERG) as catalog:
        with catalog.load_table("shop.out").update_spec() as update:
            update.add_identity("shop")
        out.save({"id": ["a", "b", "c"], "shop": ["north", "north", "south"]})
        before = {task.file.file_path for task in catalog.load_table("shop.out").scan().plan_files()}
        out.save({"id": ["a"], "shop": ["west"]})
        table = catalog.load_table("shop.out")
    assert out.rows() == [("a", "west"), ("b", "north"), ("c", "south")]
    assert len(before & {task.file.file_path for task in table.scan().plan_files()}) == 1
    assert "commit.retry.num-retries" not in table.properties


# The other commands


def test_the_other_commands_know_a_history(out):
    project = out.project
    keys = {**HISTORY, "track": "n", "columns": {"valid_to": "datetime"}}
    out.declare(**keys, sql="from feed")
    project.write(
        "conf/catalog_more.yml", "open: {type: csv, sql: select id from out where valid_to is null}"
    )
    out.feed("a,1,x", header="id,n,note")
    project.run("scan")
    assert project.open().check(data=False) == []
    shown = project.run("show", "out", "--format", "json").json
    assert (shown["write"], shown["track"]) == ("history", ["n"])
    assert [each["name"] for each in shown["columns"]] == ["id", "n", "note", "valid_from", "valid_to"]
    assert "valid_to" in project.run("lineage", "feed", "--column", "n").out
    assert "valid_to" not in project.run("lineage", "feed", "--column", "note").out
    project.run("docs", "--output", "site")
    assert '"write":"history"' in project.read("site/index.html")

    out.build()
    project.commit()
    out.declare(**keys | {"track": "id"}, sql="select id, n from feed")
    assert [(each.rule, each.column) for each in project.open().check(data=False)] == [
        ("lost-column", "note")
    ]
    assert "sql, track" in project.run("diff", code=None).out


def test_an_environment_that_changes_the_store_keeps_the_mode(out):
    out.declare(**APPEND, sql=NEW_ROWS)
    out.project.write("conf/prod/catalog.yml", "out: {type: delta, filepath: prod/out}")
    out.feed("a,1")
    out.project.run("scan")
    out.project.run("check", "--no-data", "--strict")
    assert out.project.open("prod")["out"].declared.write == "append"


@on("sqlite", "postgres", "delta")
def test_a_merge_that_reads_only_matching_rows_agrees_with_a_dictionary(out):
    rng, expected = random.Random(7), {}
    ids = ["007", "7", "a", "A", "a ", "é", "o'x", "b\\c", "{d}", "%s", "NULL"]
    out.declare(write="merge", primary_key=["id", "part"], sql="from feed", columns={"n": {"min": 0}})
    for size in (12, 1, 6, 6):
        keys = rng.sample([(id, part) for id in ids for part in (1, 2)], size)
        batch = {key: rng.randrange(3) for key in keys}
        out.feed(*(f'"{id}",{part},{n}' for (id, part), n in batch.items()), header="id,part,n")
        out.build()
        expected |= {row[:2]: row[2] for row in out.project.open().select("from feed").rows()}
        assert out.rows() == sorted(((*key, n) for key, n in expected.items()), key=repr)
    out.feed("new,1,-1", header="id,part,n")
    assert out.failure().rule == "min"


@on("sqlite")
@pytest.mark.parametrize("row", ["1,-1", "2,5"])
def test_old_rows_are_tested_once_a_rule_is_no_longer_ignored(out, row):
    out.declare(**MERGE, sql="from feed", columns={"n": {"min": 0}}, ignore=["min"])
    out.feed("1,-1")
    out.build()
    out.declare(**MERGE, sql="from feed", columns={"n": {"min": 0}})
    out.feed(row)
    assert out.failure().rule == "min" and out.rows() == [("1", -1)]


@on("sqlite")
def test_old_rows_are_tested_again_once_they_or_the_rules_have_changed(out):
    out.declare(**MERGE, sql="from feed", columns={"n": {"min": 0}})
    out.feed("1,1", "2,5")
    out.build()
    out.feed("3,7")
    out.declare(**MERGE, sql="from feed", columns={"n": {"min": 2}})
    assert out.failure().rule == "min"
    out.declare(**MERGE, sql="from feed", columns={"n": {"min": 0}})
    with closing(sqlite3.connect(out.project.root / "shop.db")) as db, db:
        db.execute("insert into out values ('1', 9)")
    assert out.failure().rule == "primary-key"


@on("sqlite")
def test_a_table_with_its_own_key_takes_new_rows_but_numbers_none(out):
    with closing(sqlite3.connect(out.project.root / "shop.db")) as db:
        db.execute("create table out (id varchar(9) not null, n bigint, own integer primary key)")
    out.declare(**APPEND, sql="select id, n, own::bigint as own from feed where n > coalesce($cursor, 0)")
    out.feed("007,1,1", "8,2,2", header="id,n,own")
    out.build()
    out.feed("9,3,3", "10,4,", header="id,n,own")
    assert out.failure().rule == "unwritable-value" and out.rows() == [("007", 1, 1), ("8", 2, 2)]

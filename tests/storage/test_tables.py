"""What holds for a table in every store."""

import pickle
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from storage.stores import counts, database, iceberg, load, refusal, rows, save, storage, version

AWKWARD = pa.table(
    {
        "zip": ["02134", "NA", None, ""],
        "text": ["\ufeffa,b", 'say "hi"\r\n\\.\n', "\\N", " São 😀 "],
        "big": [2**53 + 1, None, -(2**63), 2**63 - 1],
        "float": [0.1 + 0.2, None, 1e300, float("-inf")],
        "flag": [True, False, None, True],
        "day": [date(2024, 2, 29), None, date(1, 1, 1), date(9999, 12, 31)],
        "local": [
            datetime(2024, 1, 2, 3, 4, 5, 678901),
            None,
            datetime(1900, 1, 1),
            datetime(9999, 12, 31, 23, 59, 59, 999999),
        ],
        "zoned": pa.array(
            [datetime(2024, 7, 1, 12, tzinfo=UTC), None, None, None], pa.timestamp("us", "UTC")
        ),
        "price": pa.array(
            [Decimal("12345678901234567890.12"), None, Decimal("-0.10"), 0], pa.decimal128(22, 2)
        ),
        "tiny": pa.array([Decimal("1E-12"), None, 1, 0], pa.decimal128(20, 12)),
        "bytes": [b"\0\xff", b"", None, b"\\x"],
        'Odd "name"; 100%s @': [1, 2, 3, 4],
        "select": pa.array([None] * 4, pa.int64()),
    }
)


@pytest.fixture(params=["sqlite", "postgres", "delta", "iceberg"])
def kind(request):
    return request.param


@pytest.fixture
def table(kind, project, request):
    if kind == "postgres":
        return database(project, request.getfixturevalue("postgres").url)
    if kind == "sqlite":
        return database(project, "sqlite:///data/shop.db")
    return storage(project, "delta", "my lake/t") if kind == "delta" else iceberg(project)


def test_what_is_saved_loads_back_the_same(table, project):
    assert table.files() == []
    assert list(project.root.iterdir()) == []
    save(table, AWKWARD)
    loaded = load(pickle.loads(pickle.dumps(table)))
    assert loaded.to_pydict() == AWKWARD.to_pydict()
    assert loaded.cast(AWKWARD.schema).equals(AWKWARD)
    known = counts(table)
    assert (known.schema, known.rows) == (loaded.schema, 4)
    assert known.nulls == {name: AWKWARD[name].null_count for name in known.nulls}
    assert {"zip", "big", "select"} <= set(known.nulls)


def test_other_spellings_of_a_type_keep_their_values(table):
    given = pa.table(
        {
            "category": pa.array(["a", None]).dictionary_encode(),
            "large": pa.array(["a", None], pa.large_string()),
            "unsigned": pa.array([255, None], pa.uint8()),
            "small": pa.array([-1, None], pa.int8()),
            "single": pa.array([0.1, None], pa.float32()),
            "nanos": pa.array([1000, None], pa.timestamp("ns")),
            "berlin": pa.array([0, None], pa.timestamp("s", "Europe/Berlin")),
            "nothing": pa.nulls(2),
        }
    )
    save(table, given)
    assert rows(table) == given.to_pydict()


@pytest.mark.parametrize(
    ("values", "refused_by"),
    [
        (pa.array([1], pa.timestamp("ns")), "sqlite postgres delta iceberg"),
        (pa.array([2**64 - 1], pa.uint64()), "sqlite postgres delta iceberg"),
        ([timedelta(1)], "sqlite postgres delta iceberg"),
        ([time(1, 2, 3, 4), None], "delta"),
        ([["a", None, 'b"\\,', "NULL", ""], None, []], "sqlite"),
        ([{"a": 1, "b": [date(2020, 1, 1)]}, None], "sqlite postgres"),
        (["a\0b"], "postgres"),
    ],
    ids=["nanoseconds", "unsigned", "duration", "time", "list", "struct", "nul"],
)
def test_a_type_is_kept_or_refused_by_name(table, kind, values, refused_by):
    save(table, {"odd": [1]})
    if kind in refused_by:
        finding = refusal(save, table, {"odd": values})
        assert (finding.rule, finding.column, rows(table)) == ("unwritable-value", "odd", {"odd": [1]})
    else:
        save(table, {"odd": values})
        assert rows(table) == {"odd": values}


def test_a_write_replaces_rows_and_columns_and_the_version_follows(table):
    versions = []
    for content in [
        {"a": [1, 2], "b": ["x", "y"], "c": [1, 2]},
        {"a": [1, 3], "b": ["x", "y"], "c": [1, 2]},
        {"c": [1], "new": [date(2020, 1, 1)], "a": ["now text"]},
        {"only": pa.array([], pa.int64())},
        {"only": [None, 1, None]},
    ]:
        save(table, content)
        assert list(rows(table).items()) == list(pa.table(content).to_pydict().items())
        assert counts(table).rows == len(pa.table(content))
        versions += [version(table), version(table)]
    assert len(set(versions)) == 5
    assert versions[::2] == versions[1::2]


def test_a_table_says_what_it_needs_of_this_machine(table, kind):
    paths = {"sqlite": "data/shop.db", "delta": "my lake/t", "iceberg": "lake/catalog.db"}
    assert table.local_location() == paths.get(kind)


def test_only_the_wanted_columns_are_read(table):
    save(table, {"a": [1], "b": [2], "c": [3]})
    source = replace(table.source(table.files()[0]), columns=["c", "a", "absent"])
    assert pa.Table.from_batches(table.format.read(source, {})).to_pydict() == {"a": [1], "c": [3]}


def test_rows_keep_their_order_over_many_batches(table):
    numbers = {"n": list(range(140_000))}
    save(table, numbers)
    assert rows(table) == numbers


@pytest.mark.parametrize("save_args", [{"if_exists": "append"}, {"if_exists": "fail"}, {"mode": "append"}])
def test_an_entry_that_asks_to_keep_the_rows_never_loses_them(project, save_args):
    save(database(project, "sqlite:///a.db"), {"n": [1]})
    keeping = database(project, "sqlite:///a.db", save_args=save_args)
    assert refusal(save, keeping, {"n": [2]}).rule == "bad-storage"
    assert rows(keeping) == {"n": [1]}


def test_an_entry_with_some_of_the_columns_never_replaces_them_all(table):
    save(table, whole := {"id": [1], "email": ["a@example.com"]})
    part = replace(table, dataset=replace(table.dataset, load_args={"columns": ["id"]}))
    for content in (rows(part), {"id": [2], "email": ["b@example.com"]}):
        finding = refusal(save, part, content)
        assert (finding.rule, "'email'" in finding.message, rows(table)) == ("bad-storage", True, whole)
    every = replace(table, dataset=replace(table.dataset, load_args={"columns": ["id", "email"]}))
    assert refusal(save, every, {"id": [2]}).rule == "bad-storage"
    save(every, {"id": [2], "email": ["b"]})
    assert rows(table) == {"id": [2], "email": ["b"]}


def test_narrow_values_are_cast_up_to_the_tables_types(table, kind):
    wide = {"n": pa.int64(), "x": pa.float64(), "d": pa.decimal128(12, 4), "none": pa.date32()}
    narrow = {"n": pa.int32(), "x": pa.float32(), "d": pa.decimal128(5, 2), "none": pa.null()}
    values = {"n": [1], "x": [0.1], "d": [Decimal("1.25")], "none": [None]}
    if kind in ("delta", "iceberg"):
        wide["list"], narrow["list"], values["list"] = pa.list_(pa.int64()), pa.list_(pa.int16()), [[1]]
    save(table, pa.table(values, pa.schema(wide)))
    before = load(table).schema
    save(table, given := pa.table(values, pa.schema(narrow)))
    assert rows(table) == given.to_pydict()
    assert kind == "sqlite" or load(table).schema == before


def test_unsigned_integers_and_intervals_are_kept_or_refused(table):
    save(table, kept := {"n": pa.array([2**63 - 1], pa.uint64())})
    assert rows(table) == {"n": [2**63 - 1]}
    for values in (
        pa.array([[2**63]], pa.list_(pa.uint64())),
        pa.array([2**63], pa.uint64()).dictionary_encode(),
        pa.array([(12, 0, 0)], pa.month_day_nano_interval()),
    ):
        finding = refusal(save, table, {"odd": values})
        assert (finding.rule, finding.column) == ("unwritable-value", "odd")
    assert rows(table) == pa.table(kept).to_pydict()


def test_a_date_past_the_year_9999_is_kept_or_refused(table, kind):
    given = pa.table({"day": pa.array([3_000_000], pa.date32())})
    if kind != "delta":
        assert refusal(save, table, given).column == "day"
    else:
        save(table, given)
        assert load(table).equals(given)


def test_kedros_sql_table_is_replaced_only_if_its_entry_says_so(project):
    project.write("conf/credentials.yml", "db: {con: 'sqlite:///crm.db'}")
    entry = "t: {type: pandas.SQLTableDataset, table_name: t, credentials: db, %s"
    entry += "metadata: {sql: select %d as n}}"
    project.declare(entry % ("", 1))
    project.run("build")
    project.run("build")
    project.declare(entry % ("", 2))
    assert "if_exists: replace" in project.run("build", code=1).text
    assert rows(database(project, "sqlite:///crm.db")) == {"n": [1]}
    project.declare(entry % ("save_args: {if_exists: replace},", 2))
    project.run("build")
    assert rows(database(project, "sqlite:///crm.db")) == {"n": [2]}


def test_a_table_that_appears_meanwhile_is_not_replaced_under_fail(project):
    table = database(project, "sqlite:///a.db")
    with table.stage((), "create") as staged:
        staged.format.write(pa.table({"n": [2]}).to_reader(), staged.path, {})
        save(table, {"n": [1]})
        assert refusal(staged.commit).rule == "bad-storage"
    assert rows(table) == {"n": [1]}

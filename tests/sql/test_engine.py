from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from internals import SMALL_ROWS, Engine, Place, error

from catalog_core import CatalogError

TABLE = pa.table({"a": [1, 2], "b": ["x", "y"], "c": [1.5, None]})


@dataclass
class Watched:
    """A reader that notes which columns are read."""

    table: pa.Table
    read: list = field(default_factory=list)
    fault: Exception | None = None
    schema = property(lambda self: self.table.schema)
    rows = property(lambda self: len(self.table))

    def select(self, columns):
        return replace(self, table=self.table.select(columns))

    def batches(self):
        self.read.append(self.schema.names)
        yield from self.table.to_batches()
        if self.fault:
            raise self.fault


@pytest.fixture(scope="module")
def engine():
    return Engine()


def test_each_scan_reads_anew_and_only_its_columns(engine):
    reader = Watched(TABLE)
    assert sorted(engine.query("select x.b from t x join t y using (a)", {"t": reader}).rows()) == [
        ("x",),
        ("y",),
    ]
    assert sorted(reader.read) == [["a"], ["a", "b"]]


def test_a_readers_error_comes_back_as_it_was(engine):
    fault = error("unreadable-data", "a quote never closes", place=Place("t.csv", 7))
    with pytest.raises(CatalogError) as caught:
        engine.query("select sum(a) from t", {"t": Watched(TABLE, fault=fault)}).table()
    assert caught.value.findings == fault.findings


def test_threads_do_not_see_each_others_tables(engine):
    def ask(number):
        return next(engine.query("from raw.t", {"raw.t": pa.table({"n": [number]})}).rows())[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(40))) == list(range(40))


def test_small_inputs_get_one_thread(engine):
    assert list(engine.query("select current_setting('threads') from t limit 1", {"t": TABLE}).rows()) == [
        (1,)
    ]


def test_no_file_but_those_given_can_be_read(engine, project):
    for name in ("given", "other"):
        pq.write_table(pa.table({"n": range(SMALL_ROWS + 1)}), project.root / f"{name}.parquet")
    project.declare("t: {type: parquet, filepath: given.parquet}")
    for tables in ({}, project.open().select("from t").tables):
        with pytest.raises(CatalogError, match="no files, URLs or extensions"):
            engine.query(f"from '{project.root}/other.parquet'", tables).table()


@pytest.mark.parametrize("span", ["", ", interval 2 day as span"])
def test_duckdbs_own_file_holds_what_arrow_would_get(engine, tmp_path, span):
    sql = f"""select sum(n) as s, {{total: sum(n)}} as nested, 'a'::enum('a') as e, null as nothing,
              1.50 as d, timestamptz '2024-01-31 10:00+02' as moment, '{{}}'::json as j,
              1 as x, 2 as X {span} from t"""
    query = engine.query(sql, {"t": pa.table({"n": [2**40 + 1] * (SMALL_ROWS + 1)})})
    query.to_parquet(tmp_path / "it's [1].parquet")
    written = pq.ParquetFile(tmp_path / "it's [1].parquet").read()
    assert written.to_pylist() == query.table().to_pylist()
    assert written.schema.types == query.schema().types
    assert written["s"][0].as_py() == (2**40 + 1) * (SMALL_ROWS + 1)


def test_an_error_is_placed_in_the_query(engine):
    query = engine.query("select a,\n   bb from t", {"t": TABLE}, place=lambda *at: Place("q.sql", *at))
    with pytest.raises(CatalogError) as caught:
        query.table()
    assert (caught.value.findings[0].rule, caught.value.findings[0].place) == (
        "unknown-column",
        ("q.sql", 2, 4),
    )


@pytest.mark.parametrize("other", ["T", "main.t"])
def test_names_that_duckdb_would_confuse_are_refused(engine, other):
    with pytest.raises(CatalogError, match="cannot tell"):
        engine.query(f"from t, {other}", {"t": TABLE, other: TABLE}).table()


def test_a_query_is_stopped_from_another_thread():
    engine = Engine()
    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(engine.query("select sum(hash(range)) from range(1e15::bigint)", {}).table)
        while not wait([endless], timeout=0.05).done:
            engine.interrupt()
    assert isinstance(endless.exception(), KeyboardInterrupt)


@pytest.mark.parametrize("ending", ["; -- why", " -- why;", ";\n/* ; */\n"])
def test_a_query_that_ends_in_a_comment_can_be_built_on(ending):
    with Engine().query(f"select 'é;' as a, sum(1) as b{ending}", {}).bound() as bound:
        assert bound.relation.aggregate("max(a), count(*)").fetchall() == [("é;", 1)]

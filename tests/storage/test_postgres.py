from datetime import UTC, date, datetime
from decimal import Decimal

import psycopg
import pyarrow as pa
import pytest
from internals import patch
from servers import free_port
from storage.stores import counts, database, load, refusal, rows, save, version


def test_types_that_others_declared(project, postgres):
    postgres.execute(f"""
        alter database {postgres.name} set datestyle = 'German';
        alter database {postgres.name} set timezone = 'Asia/Kolkata';
        create type mood as enum ('ok'); create domain money2 as numeric(6, 2);
        create table t (open numeric, price money2, mood mood, id uuid, doc jsonb, tags int[], day date,
            at timestamptz, span interval, code varchar(5), t int);
        insert into t values (1.5, 9.99, 'ok', '00000000-0000-0000-0000-000000000001', '{{"a": 1}}',
            '{{1,null}}', '2024-03-04', '2024-03-04 05:06:07+00', '1 day', '02134', 1);
        insert into t (open) values (12345678901234567890.123)
    """)
    table = database(project, postgres.url)
    assert load(table).to_pylist()[0] == {
        "open": Decimal("1.5"),
        "price": Decimal("9.99"),
        "mood": "ok",
        "id": "00000000-0000-0000-0000-000000000001",
        "doc": '{"a": 1}',
        "tags": [1, None],
        "day": date(2024, 3, 4),
        "at": datetime(2024, 3, 4, 5, 6, 7, tzinfo=UTC),
        "span": "P1D",
        "code": "02134",
        "t": 1,
    }
    assert rows(table)["open"][1] == Decimal("12345678901234567890.123")
    assert counts(table).schema == load(table).schema


def test_a_value_that_arrow_cannot_hold_names_its_column(project, postgres):
    postgres.execute("create table t as select 1 as a, 'infinity'::date as until")
    assert refusal(load, database(project, postgres.url)).column == "until"


def test_rows_stream_in_batches(project, postgres, monkeypatch):
    patch(monkeypatch, "postgres_batch_bytes", 1000)
    postgres.execute("create table t as select generate_series(1, 50000) as n")
    table = database(project, postgres.url)
    batches = table.format.read(table.source(table.files()[0]), {})
    assert 0 < next(each for each in batches if len(each)).num_rows < 1000
    batches.close()
    assert rows(table) == {"n": list(range(1, 50001))}


@pytest.mark.parametrize(
    ("name", "fields", "in_sql"),
    [
        ("crm.Customers", {}, 'crm."Customers"'),
        ('"a.b"', {}, '"a.b"'),
        ("a.b", {"save_args": {"schema": "my schema"}}, '"my schema"."a.b"'),
        ('x"; drop table kept; -- %s', {}, '"x""; drop table kept; -- %s"'),
    ],
)
def test_names_are_quoted(project, postgres, name, fields, in_sql):
    table = database(project, postgres.url, name, **fields)
    for value in (1, 2):
        save(table, {"n": [value]})
    assert postgres.execute(f"select n from {in_sql}") == [(2,)]
    assert (rows(table), counts(table).rows, bool(version(table))) == ({"n": [2]}, 1, True)


def test_a_name_that_would_be_cut_short_is_refused(project, postgres):
    assert refusal(save, database(project, postgres.url, "t" * 64), {"n": [1]}).rule == "bad-storage"
    assert refusal(save, database(project, postgres.url), {"é" * 32: [1]}).column == "é" * 32


def test_views_grants_and_keys_outlive_a_write(project, postgres):
    postgres.execute("""
        create table t (id integer primary key, gone text, name varchar(9));
        create view v as select id, name from t; grant select on t to pg_monitor
    """)
    table = database(project, postgres.url)
    save(table, {"id": [1], "new": [2.5], "name": ["a"]})
    assert postgres.execute("select *, has_table_privilege('pg_monitor', 't', 'select') from v") == [
        (1, "a", True)
    ]
    before = rows(table)
    assert "view v depends on column name" in refusal(save, table, {"id": [1]}).message
    for ids, name in [([4242, 4242], "a"), ([1, 2], "4242 is too long"), ([1, 42424242424], "a")]:
        finding = refusal(save, table, {"id": ids, "name": [name] * 2})
        assert (finding.rule, "4242" in str(finding)) == ("store-error", False)
    assert rows(table) == before == {"id": [1], "name": ["a"], "new": [2.5]}


def test_a_write_never_cascades_into_other_tables(project, postgres):
    postgres.execute("""
        create table t (id bigint primary key); create table child (id bigint references t on delete cascade);
        insert into t values (1); insert into child values (1)
    """)
    assert "'child'" in refusal(save, database(project, postgres.url), {"id": [1]}).message
    assert postgres.execute("select * from child") == [(1,)]


def test_a_reader_in_mid_transaction_keeps_the_old_rows(project, postgres):
    table = database(project, postgres.url)
    save(table, {"n": [1]})
    with psycopg.connect(postgres.url) as reader:
        reader.execute("set transaction isolation level repeatable read; select * from t")
        save(table, {"n": [2]})
        assert reader.execute("select * from t").fetchall() == [(1,)]


def test_a_view_is_read_and_versioned_but_not_written(project, postgres):
    postgres.execute("create table t as select 1 as n; create view v as select * from t")
    view = database(project, postgres.url, "v")
    first = version(view)
    postgres.execute("update t set n = 1")
    assert version(view) == first
    postgres.execute("update t set n = 2")
    assert (version(view) != first, rows(view)) == (True, {"n": [2]})
    assert refusal(save, view, {"n": [3]}).rule == "wrong-layout"


def test_a_refused_login_and_an_absent_server_are_not_missing_data(project, postgres):
    wrong = postgres.url.replace(postgres.password, "wr@ng%pa/ss#word")
    gone = postgres.url.replace(str(postgres.port), str(free_port()))
    for url, rule in [(wrong, "access-denied"), (gone, "store-error")]:
        finding = refusal(database(project, url).files)
        assert finding.rule == rule
        assert not any(secret in str(finding) for secret in (postgres.password, "ss#word"))


def test_a_connection_lost_in_mid_write_leaves_the_old_rows(project, postgres, monkeypatch):
    table = database(project, postgres.url)
    save(table, {"n": [1]})

    def cut_off(batch):
        others = "datname = current_database() and pid != pg_backend_pid()"
        postgres.execute(f"select pg_terminate_backend(pid) from pg_stat_activity where {others}")
        return pa.py_buffer(b"2\n")

    patch(monkeypatch, "postgres_to_csv", cut_off)
    assert refusal(save, table, {"other": [2]}).rule == "store-error"
    assert rows(table) == {"n": [1]}


def test_one_table_has_one_location_whoever_logs_in(project):
    urls = ["postgresql://a:secret@db/shop", "postgresql+psycopg2://b@DB:5432/shop?password=secret"]
    locations = {database(project, url, name).location() for url in urls for name in ("t", "public.t")}
    assert locations == {"postgresql:db:shop#t"}


@pytest.mark.parametrize("url", [None, "host=db password=secret", "mysql://a:secret@db/shop"])
def test_a_url_that_cannot_be_used(project, url):
    finding = refusal(database, project, url)
    assert (finding.rule, "secret" in str(finding)) == ("bad-storage", False)

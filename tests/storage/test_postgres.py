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


@pytest.mark.parametrize(
    ("setup", "name"),
    [
        (
            "create table t (id bigint primary key) partition by hash (id);"
            "create table part partition of t for values with (modulus 1, remainder 0);"
            f"create table other (id bigint references {referenced} on delete {action})",
            name,
        )
        for referenced, name, action in [("part", "t", "cascade"), ("t", "part", "set null")]
    ]
    + [
        ("create table t (id bigint); create table other () inherits (t)", "t"),
        (
            "create table t (id bigint); create table other (id bigint);"
            "create rule r as on delete to t do also delete from other",
            "t",
        ),
        *(
            (
                "create table t (id bigint); create table other (id bigint); create function f() returns"
                f" trigger language plpgsql as 'begin {action} other; return null; end';"
                "create constraint trigger g after delete on t initially deferred"
                " for each row execute function f()",
                "t",
            )
            for action in ("delete from", "truncate")
        ),
    ],
    ids=["partition", "parent", "inherits", "rule", "trigger", "truncate"],
)
def test_a_write_changes_no_other_table(project, postgres, setup, name):
    postgres.execute(f"{setup}; insert into t values (1); insert into other values (1)")
    assert "'other'" in refusal(save, database(project, postgres.url, name), {"id": [2]}).message
    assert postgres.execute("select * from other union select * from t") == [(1,)]


@pytest.mark.parametrize(
    ("declared", "altered", "kept"),
    [
        ("money", "1.005", "$1.01"),
        ("char(4)", "ab", "abcd"),
        ("varchar(2)", "ab  ", "a "),
        ("name", "n" * 70, "n"),
        ("jsonb", '{"a":1,"a":2}', '{"a": 2}'),
        ("interval", "25 hours", "PT25H"),
        ("inet", "10.0.0.1/32", "10.0.0.1"),
        ("numeric", Decimal("1." + "1" * 40), Decimal("1.50")),
    ],
)
def test_a_column_that_would_alter_a_value_refuses_it(project, postgres, declared, altered, kept):
    postgres.execute(f"create table t (id bigint, c {declared})")
    table = database(project, postgres.url)
    save(table, {"id": [1, 2], "c": [kept, None]})
    finding = refusal(save, table, {"id": [3], "c": [altered]})
    assert (finding.rule, finding.column) == ("unwritable-value", "c")
    assert rows(table) == {"id": [1, 2], "c": [kept, None]}


def test_triggers_and_generated_columns_must_keep_what_is_given(project, postgres):
    postgres.execute("""
        create table t (name text, size int generated always as (length(name)) stored);
        create function f() returns trigger language plpgsql as
            $$begin new.name = lower(new.name); return case when new.name != '' then new end; end$$;
        create trigger g before insert on t for each row execute function f()
    """)
    table = database(project, postgres.url)
    save(table, kept := {"name": ["ab"], "size": [2]})
    for name, size, column in [("AB", 2, "name"), ("ab", 3, "size"), ("", 0, "name")]:
        assert refusal(save, table, {"name": [name], "size": [size]}).column == column
    assert rows(table) == kept


def test_a_numeric_of_many_digits_stays_exact_and_can_be_queried(project, postgres):
    postgres.execute("""
        create table t as select 1 as id, round(1.5, 40) as short, round(1, 40) / 3 as long,
            2.5::numeric(60, 40) as declared
    """)
    project.write("conf/credentials.yml", f"db: {{con: '{postgres.url}'}}")
    project.declare("t: {type: table, table_name: t, credentials: db}")
    assert project.open().query("select * from t", as_="arrow").to_pylist() == [
        {"id": 1, "short": Decimal("1.5"), "long": "0." + "3" * 40, "declared": Decimal("2.5")}
    ]


def test_a_role_with_column_grants_reads_those_columns(project, postgres):
    role = f"role_{postgres.name}"
    postgres.execute(f"""
        create table t as select 1 as id, 'x' as salary;
        create role {role} login password '{postgres.password}';
        grant select (id), insert, delete on t to {role}
    """)
    url = postgres.url.replace("owner", role)
    for table in (database(project, url), database(project, url, load_args={"columns": ["id"]})):
        assert (rows(table), counts(table).rows, bool(version(table))) == ({"id": [1]}, 1, True)
        assert "'salary'" in refusal(save, table, {"id": [2]}).message
    assert refusal(rows, database(project, url, load_args={"columns": ["salary"]})).rule == "access-denied"


@pytest.mark.parametrize("partitions", [False, True])
def test_a_published_table_is_rebuilt(project, postgres, partitions):
    postgres.execute("create publication everything for all tables")
    if partitions:
        postgres.execute("""
            create table t (n bigint) partition by list (n); create table rest partition of t default
        """)
    table = database(project, postgres.url)
    for value in (1, 2, 3):
        save(table, {"n": [value]})
    assert rows(table) == {"n": [3]}


@pytest.mark.parametrize("when", ["initially deferred", "initially immediate"])
def test_columns_change_under_a_deferred_foreign_key(project, postgres, when):
    postgres.execute(f"""
        create table t (id int primary key, gone text, retyped text); insert into t values (1, 'a', 'b');
        create table child (id int references t deferrable {when}); insert into child values (1)
    """)
    table = database(project, postgres.url)
    save(table, changed := {"id": [1, 2], "retyped": [0.5, 1.5], "new": ["a", "b"]})
    assert "foreign key" in refusal(save, table, {"id": [2]}).message
    assert (rows(table), postgres.execute("select * from child")) == (changed, [(1,)])


def test_a_column_with_a_foreign_key_can_be_dropped(project, postgres):
    postgres.execute(
        "create table parent (id int primary key); create table t (n bigint, p int references parent)"
    )
    save(table := database(project, postgres.url), {"n": [1]})
    assert rows(table) == {"n": [1]}

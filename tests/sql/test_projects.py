"""Models by folder, views, macros and the project's params."""

import os
import time
from datetime import UTC, datetime

import duckdb
import pytest

SETTINGS = """
_catalog:
  models:
    models: {layer: mart}
    models/staging: {type: view, layer: staging}
  macros: [macros/*.sql]
  params: {tax_rate: 0.5}
payments: {type: csv, filepath: 'raw/{day}.csv'}
"""
MACROS = """
-- Money.
create macro dollars(cents) as cents / 100;
create or replace macro unused(x) as x;
"""


def select(project, sql, **options):
    return list(project.open(**options).select(sql).rows())


def ran(project, *arguments):
    steps = project.run("build", *arguments, "--format", "json").json["ran"]
    return [each["transform"] + (f"[{each['key']}]" if each["key"] else "") for each in steps]


@pytest.fixture
def shop(project):
    project.declare(SETTINGS)
    project.write("raw/1.csv", "id,cents\n1,150\n2,25\n")
    project.write("raw/2.csv", "id,cents\n3,100\n")
    project.write("macros/money.sql", MACROS)
    project.write("models/staging/stg.sql", "select id, dollars(cents) as amount from payments; -- Done.\n")
    project.write(
        "models/revenue.sql", "with stg as (from stg)\nselect sum(amount) * (1 + $tax_rate) as total from stg"
    )
    project.write("models/counts.sql", "select count(*) as n from payments")
    return project


def test_each_file_is_a_dataset_with_its_folders_defaults(shop):
    shop.declare(SETTINGS + "revenue: {description: All takings.}")
    catalog = shop.open()
    assert [
        (name, catalog[name].type, catalog[name].layer) for name in catalog.list(layer=["mart", "staging"])
    ] == [*[("revenue", "parquet", "mart"), ("counts", "parquet", "mart"), ("stg", "view", "staging")]]
    assert catalog["revenue"].description == "All takings."
    assert ran(shop) == ["revenue", "counts"]
    assert sorted(each.name for each in (shop.root / "data").iterdir()) == [
        "counts.parquet",
        "revenue.parquet",
    ]
    assert select(shop, "from revenue") == [(4.125,)]
    shop.run("check", "--strict")
    shop.write("models/deep/er/more.sql", "from counts")
    assert "more" in catalog and ran(shop) == ["more"]
    assert "delete models/deep/er/more.sql" in shop.run("remove", "more", code=1).err
    shop.write("models/staging/more.sql", "from counts")
    assert "two models are named 'more'" in shop.run("validate", code=1).text


def test_add_declares_a_model(shop):
    shop.write("queries/top.sql", "select max(id) as id from stg")
    assert shop.run("add", "queries/top.sql", "models/counts.sql", "--format", "json").json["added"] == [
        "top"
    ]
    assert "top" in shop.run("add", "queries/top.sql").out
    assert ran(shop, "top") == ["top"]


def test_macros_and_params_count_towards_only_the_steps_that_use_them(shop):
    shop.run("build")
    shop.write("macros/money.sql", MACROS.replace("as x", "as x + 1").replace("Money", "Cash"))
    assert ran(shop) == []
    shop.write("macros/money.sql", MACROS.replace("100", "10"))
    assert ran(shop) == ["revenue"]
    assert ran(shop, "--param", "tax_rate=0") == ["revenue"]
    shop.declare(SETTINGS + "revenue: {params: {tax_rate: 1}}")
    assert ran(shop) == ["revenue"] and select(shop, "select total, $tax_rate from revenue") == [(55.0, 0.5)]


def test_lineage_and_diff_see_through_views_and_macros(shop):
    shop.run("scan")
    shop.commit()
    reached = shop.run("lineage", "payments", "--column", "cents", "--format", "json").json["columns"]
    assert [(each["dataset"], each["column"]) for each in reached] == [
        ("stg", "amount"),
        ("revenue", "total"),
    ]
    shop.write("macros/money.sql", MACROS.replace("100", "10"))
    [change] = shop.run("diff", "--format", "json").json
    assert (change["dataset"], change["affects"][0]["column"]) == ("stg", "total")
    assert "dollars(cents)" in shop.run("show", "stg").out


@pytest.mark.parametrize(
    ("macros", "said"),
    [
        ("create macro dollars(c) as\n  c / hundred", "macros/money.sql:2:7: error[unknown-column]"),
        ("create macro dollars(c) as\n  c / from", "macros/money.sql:2:7: error[sql-syntax]"),
        ("create macro dollars(c) as\n  1 + rond(c)", "macros/money.sql:2:7: error[sql-error]"),
        ("create macro dollars(a, b) as a", "models/staging/stg.sql:1:12: error[bad-macro]"),
        ("create macro dollars(c) as dollars(c)", "without end"),
        ("create table t as select 1", "only CREATE MACRO"),
        ("create macro dollars(c) as c; create macro dollars(d) as d", "defined twice"),
        ("create macro dollars(c) as (from read_csv('/etc/passwd'))", "sql-reads-file"),
    ],
)
def test_an_error_points_into_the_macros_file(shop, macros, said):
    shop.run("scan")
    shop.write("macros/money.sql", macros)
    assert said in shop.run("check", "--no-data", code=1).text
    assert said in shop.run("build", code=1).text


@pytest.mark.parametrize(
    ("macros", "query"),
    [
        (
            "create macro f(a, b := 10) as a * b",
            "select f(1 + n), f(n, b := 2) y, F(b => 1, a => f(n)) z from t",
        ),
        ("create macro f(a) as a, (a, b) as a + b", "select f(n) x, f(n, 2) y, n.f(3) z from t"),
        ("create macro f(x) as list_transform([1, x], lambda x: x * 2)", "select f(n + 1) as l from t"),
        ("create macro f(a) as {a: a, b: 'a'}; create macro g(s) as s.a", "select g(f(n)) as a from t"),
        ("create macro total(v) as sum(v) -- all\n;", "select total(n) s from t having total(n) > 0"),
        ("create function f(a varchar) as a || '!'", "select f('é;)') || f(n::text) as s from t"),
        (
            "create macro top(k) as table select n, k as k from t order by n desc limit k",
            "select n, k from top(1)",
        ),
        (
            "create macro c(name) as table select count(*) c from query_table(name)",
            "from c('t') a, c(t) b (d)",
        ),
    ],
)
def test_a_macro_gives_what_duckdb_gives(project, macros, query):
    project.write("t.csv", "n\n1\n2\n")
    project.write("m.sql", macros)
    project.declare("_catalog: {macros: m.sql}\nt: {type: csv, filepath: t.csv}")
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        db.execute(f"create table t as from (values (1::bigint), (2)) v(n); {macros}")
        expected = db.sql(query).to_arrow_table()
    assert project.open().query(query, as_="arrow").to_pylist() == expected.to_pylist()


def test_the_data_diff_compares_a_view_and_what_uses_it(shop):
    shop.declare(SETTINGS + "stg: {columns: {amount: {tags: [confidential]}}}")
    shop.write(".gitignore", "data/\n")
    shop.run("build")
    assert {each.state for each in shop.open().status()} == {"fresh"}
    shop.commit()
    shop.write("macros/money.sql", MACROS.replace("100", "10"))
    found = {
        each["dataset"]: each["data"]
        for each in shop.run("diff", "--data", "--format", "json").json
        if "data" in each
    }
    assert {name: each["added"] for name, each in found.items()} == {"stg": 3, "revenue": 1}
    shown = shop.run("diff", "--data", "--samples", "5").out
    assert "41.25" not in shown and "edit of revenue" not in shown


def test_a_view_loads_and_feeds_functions(shop):
    shop.write("steps.py", "def most(frame):\n    return {'most': frame.amount.max().item()}\n")
    shop.declare(SETTINGS + "most: {type: json, python: 'steps:most', inputs: stg}")
    catalog = shop.open()
    assert catalog.load("stg")["amount"].tolist() == [1.5, 0.25, 1.0]
    assert catalog.exists("stg") and catalog.profile("stg").rows == 3
    assert catalog.run("most") == {"most": {"most": 1.5}}
    assert "most" in ran(shop) and ran(shop) == []
    shop.write("raw/2.csv", "id,cents\n3,900\n")
    assert "most" in ran(shop) and catalog.load("most") == {"most": 9.0}


def test_a_step_gets_only_its_partitions_through_a_view(shop):
    shop.declare(
        SETTINGS + "daily: {type: csv, filepath: 'd/{day}.csv', sql: select sum(amount) as n from stg}"
    )
    assert ran(shop, "daily") == ["daily[1]", "daily[2]"]
    shop.write("raw/2.csv", "id,cents\n3,900\n")
    assert ran(shop, "daily") == ["daily[2]"]
    assert select(shop, "from daily") == [(1.75, "1"), (9.0, "2")]
    shop.run("check", "--strict")


def test_a_view_keeps_its_own_params(shop):
    shop.write("models/staging/stg.sql", "select $tax_rate as amount, '$tax_rate' as text")
    shop.declare(SETTINGS + "stg: {params: {tax_rate: 2}}")
    shop.run("build")
    assert select(shop, "from revenue, stg") == [(3.0, 2, "$tax_rate")]


@pytest.mark.parametrize(
    "contract",
    [
        "stg: {columns: {amount: {max: 5}}}",
        "stg: {checks: {small: from stg where amount > dollars(1000) * $tax_rate}}",
        "stg: {columns: {id: {references: known.id}}}",
    ],
)
def test_a_views_contract_stops_what_uses_it(shop, contract):
    shop.write("models/staging/known.sql", "from range(4) t(id)")
    shop.declare(SETTINGS + contract)
    shop.run("build")
    shop.run("check", "--strict")
    shop.write("raw/2.csv", "id,cents\n7,900\n")
    shop.run("check", code=1)
    report = shop.run("build", "--format", "json", code=1).json
    assert [[each["transform"] for each in report[kind]] for kind in ("ran", "skipped")] == [
        ["counts"],
        ["revenue"],
    ]


@pytest.mark.parametrize(
    ("arguments", "chosen"),
    [
        (["stg+"], ["revenue", "stg"]),
        (["+revenue"], ["revenue", "stg", "payments"]),
        (["payments+1"], ["counts", "stg", "payments"]),
        (["+stg+", "--exclude", "payments"], ["revenue", "stg"]),
        (["--exclude", "stg+"], ["counts", "payments"]),
    ],
)
def test_selectors(shop, arguments, chosen):
    assert sorted(
        each["dataset"] for each in shop.run("status", *arguments, "--format", "json").json
    ) == sorted(chosen)


def test_changed_selects_what_an_edit_reaches(shop):
    shop.run("scan")
    shop.commit()
    assert shop.run("list", "--changed", "HEAD").lines == [] and ran(shop, "--changed", "HEAD") == []
    shop.declare(SETTINGS + "stg: {description: Staged.}")
    assert shop.run("list", "--changed", "HEAD").lines == ["stg"]
    shop.write("macros/money.sql", MACROS.replace("100", "10"))
    assert ran(shop, "--changed", "HEAD") == ["revenue"]
    shop.write("raw/2.csv", "id,cents\n3,101\n")
    assert len(shop.open().list(changed="HEAD")) == 4


def test_a_columns_rules_may_only_warn(shop):
    shop.declare(
        SETTINGS.replace("'}", "', columns: {cents: {min: 99, severity: warning}}}")
        + "counts: {columns: {n: {max: 1, severity: warning}}}"
    )
    assert shop.run("build").text.count("warning[m") == 2
    shop.run("check")
    shop.run("check", "--strict", code=1)


@pytest.mark.parametrize(
    ("now", "found"),
    [("2026-03-02T11:00Z", []), ("2026-03-02T13:00Z", ["warning"]), ("2026-03-04", ["error"])],
)
@pytest.mark.parametrize("column", ["column: at,", "column: day,", ""])
def test_freshness_goes_by_a_column_or_the_newest_file(project, column, now, found):
    for day in (1, 2):
        file = project.write(f"in/2026-03-0{day}.csv", f"at\n2026-03-0{day}T01:00:00+01:00\n")
        os.utime(file, (0, datetime(2026, 3, day, tzinfo=UTC).timestamp()))
    rule = f"{{{column} warn_after: 12h, error_after: 1d}}"
    project.declare(f"t: {{type: csv, filepath: 'in/{{day}}.csv', freshness: {rule}}}")
    assert [each.severity for each in project.open().check(now=now) if each.rule == "freshness"] == found


def test_freshness_of_an_object_in_a_bucket(project, s3):
    s3.put({"t.csv": "n\n1\n"})
    place = f"filepath: {s3.url}/t.csv, credentials: {s3.credentials}"
    project.declare(f"t: {{type: csv, {place}, freshness: {{error_after: 1h}}}}")
    project.run("check")
    assert "error[freshness]" in project.run("check", "--now", "2999-01-01", code=1).text


def test_an_export_opens_from_any_folder(shop, tmp_path, monkeypatch):
    shop.declare(
        SETTINGS
        + """
daily: {type: parquet, filepath: 'd/{day}.parquet', sql: select sum(amount) as n from stg,
  description: It's daily., columns: {day: integer, n: {description: Dollars.}}}
unbuilt: {type: csv, sql: select 1}
"""
    )
    shop.run("build", "--exclude", "unbuilt")
    file = tmp_path / "out" / "shop.duckdb"
    for _ in range(2):
        done = shop.run("export", "duckdb", file, "--format", "json").json
    assert (sorted(done["views"]), done["tables"]) == (["counts", "daily", "revenue", "stg"], ["payments"])
    assert [each["dataset"] for each in done["findings"]] == ["unbuilt"]
    shop.write("raw/3.csv", "id,cents\n4,200\n")
    shop.run("build", "daily")
    monkeypatch.chdir(file.parent)
    with duckdb.connect(file, read_only=True, config={"autoinstall_known_extensions": False}) as db:
        assert db.sql("from daily order by day").fetchall() == [(1.75, 1), (1.0, 2), (2.0, 3)]
        assert db.sql("select sum(amount) from stg").fetchall() == [(2.75,)]
        comments = "select comment from duckdb_views() union select comment from duckdb_columns()"
        assert {("It's daily.",), ("Dollars.",)} <= set(db.sql(comments).fetchall())


def test_an_export_replaces_no_other_file(shop):
    duckdb.connect(shop.root / "mine.duckdb").close()
    for name in ("mine.duckdb", "macros/money.sql", "raw/1.csv"):
        before = (shop.root / name).read_bytes()
        shop.run("export", "duckdb", name, code=1)
        assert (shop.root / name).read_bytes() == before


def test_query_explains_describes_and_lists(shop):
    assert shop.run("query", "SHOW TABLES;").lines == ["name", "counts", "payments", "revenue", "stg"]
    assert shop.run("query", "describe stg").lines[2].startswith("amount\tDOUBLE")
    assert "amount" in shop.run("query", "explain analyze from stg where id > $n", "--param", "n=1").out
    assert "sql-not-a-query" in shop.run("query", "explain analyze drop table stg", code=1).err


def test_an_edit_among_many_models_is_seen(project):
    project.declare("_catalog: {models: {models: {type: view}}}")
    for number in range(120):
        project.write(f"models/m{number}.sql", "select 1 as n")
    catalog = project.open()
    time.sleep(2.1)  # Until then, files are read whatever their times.
    for _ in range(2):
        assert select(project, "from m7") == [(1,)]
    before = (file := project.root / "models/m7.sql").stat()
    file.write_text("select 2 as n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert list(catalog.select("from m7").rows()) == [(2,)]


def test_a_view_whose_contract_failed_counts_as_failed(project):
    project.write("n.csv", "n\n5\n")
    project.declare("n: {type: csv, filepath: n.csv}\nv: {type: view, sql: from n, columns: {n: {max: 1}}}")
    assert "1 step failed" in project.run("build", code=1).text
    assert [each.state for each in project.open().status("v")] == ["failed"]

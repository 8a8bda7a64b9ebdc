"""`diff --data`: both sides are run, their results compared, and nothing real is touched."""

import os
import random
import sqlite3
from collections import Counter

import duckdb
import pytest
from projects import Project

from catalog_core import CatalogError

ORDERS = "id,email,amount\n1,ann@example.com,10\n2,bob@example.com,20\n3,cy@example.com,30\n"
CATALOG = """
orders:
  type: csv
  filepath: raw/orders.csv
  primary_key: id
  columns: {email: {tags: [pii]}}
clean: {type: csv, sql: "select id, email as contact, amount from orders"}
priced: {type: parquet, primary_key: id, sql: "select id, contact, amount * 2 as gross, 0 as fee from clean"}
total: {type: csv, sql: "select sum(gross) as gross, sum(fee) as fee from priced"}
"""
STEPS = """
import os
from helpers import RATE

def score(priced):
    with open(os.environ["RUNS"], "a") as log:
        print(RATE, file=log)
    print("scoring")
    return {"fit": {"auc": RATE, "rows": len(priced)}, "best": priced.contact[int(RATE > 0.7)]}
"""
METRICS = 'metrics: {type: json, python: "steps:score", inputs: [priced]}\n'


def start(project, catalog=CATALOG):
    project.declare(catalog)
    project.write(".gitignore", "data/\n")
    project.write("raw/orders.csv", ORDERS)
    project.run("scan")
    project.commit()
    return project


@pytest.fixture
def shop(project):
    return start(project)


@pytest.fixture
def runs(project, tmp_path_factory, monkeypatch):
    """The shop with a Python step, and a function for the rates that it ran with since the last call."""
    (log := tmp_path_factory.mktemp("runs") / "log").touch()
    monkeypatch.setenv("RUNS", str(log))
    project.write("steps.py", STEPS)
    project.write("helpers.py", "RATE = 0.7\n")
    start(project, CATALOG + METRICS)

    def taken():
        found = sorted(log.read_text().split())
        log.write_text("")
        return found

    return taken


def edit(project, old, new, path="conf/catalog.yml"):
    assert old in project.read(path)
    project.write(path, project.read(path).replace(old, new))


def changes(project, *arguments, kind="data", code=0):
    found = project.run("diff", "--data", *arguments, "--format", "json", code=code).json
    return {each["dataset"]: each for each in found if each["change"] == kind}


def data(project, *arguments, **options):
    return {name: each["data"] for name, each in changes(project, *arguments, **options).items()}


def rows(before, after, added=0, removed=0, changed=0, **columns):
    counts = {"added": added, "removed": removed, "changed": changed}
    return {"rows_before": before, "rows_after": after, **counts, "columns": columns}


def files(project):
    found = (each for each in project.root.rglob("*") if each.is_file())
    return {each: each.read_bytes() for each in found if {".git", ".catalog"}.isdisjoint(each.parts)}


@pytest.mark.parametrize("built", ["never", "before", "after"])
def test_an_edit_moves_the_data_and_nothing_real(shop, built):
    if built == "before":
        shop.run("build")
    edit(shop, "amount * 2", "if(id = 1, 25, amount * 2)")
    if built == "after":
        shop.run("build")
    before, due = files(shop), shop.run("build", "--dry-run").out
    assert data(shop) == {"priced": rows(3, 3, changed=1, gross=1), "total": rows(1, 1, 1, 1)}
    assert (files(shop), shop.run("build", "--dry-run").out) == (before, due)


@pytest.mark.parametrize("built", [False, True])
def test_a_split_that_loses_its_rows_breaks_nothing(project, built):
    project.write("sales/1.csv", "shop,n\na,1\n")
    project.declare("""
        sales: {type: csv, filepath: 'sales/{day}.csv'}
        shops: {type: parquet, filepath: 'shops/{day}/{shop}.parquet', sql: from sales where n > 0}
        daily: {type: csv, filepath: 'daily/{day}.csv', sql: select count() as n from sales cross join shops}
        whole: {type: csv, filepath: whole.csv, sql: select n from shops}
    """)
    project.commit()
    edit(project, "n > 0", "n > 5")
    if built:
        project.run("build")
    assert data(project) == {"shops": rows(1, 0, 0, 1), "daily": rows(1, 1, 1, 1), "whole": rows(1, 0, 0, 1)}


def test_text_and_markdown_give_sums_and_the_edit_behind_each_column(shop):
    edit(shop, "0 as fee", "1 as fee")
    edit(shop, "contact, amount from", "contact, amount + 1 as amount from")
    text = shop.run("diff", "--data").out
    assert "gross: 3 rows; sum 120 to 126 (+5.0%); from the edit of clean\n" in text
    assert "fee: 3 rows; sum 0 to 3; from the edit of priced\n" in text
    assert "| total | 1 row, 1 added, 1 removed | gross: sum 120 to 126" in (
        shop.run("diff", "--data", "--format", "markdown").out
    )


def test_expect_same_proves_a_refactoring_and_stops_there(project, runs):
    edit(
        project,
        "* 2 as gross, 0 as fee from clean",
        "+ amount as gross, 0 as fee from clean order by id desc",
    )
    assert "the data is the same" in project.run("diff", "--data", "--expect-same").out
    assert runs() == []
    edit(project, "+ amount", "+ 1")
    project.run("diff", "--data", "--expect-same", code=1)


def test_each_side_has_its_own_modules_and_what_is_built_is_not_run(project, runs):
    project.write("helpers.py", "RATE = 0.76\n")
    assert data(project) == {"metrics": {"values": {"fit.auc": [0.7, 0.76]}}}
    assert runs() == ["0.7", "0.76"]
    assert data(project, "--tolerance", "0.1") == {"metrics": {"values": {}}}
    project.write("helpers.py", "RATE = 0.7\n")
    project.run("build")
    runs()
    project.write("helpers.py", "RATE = 0.76\n")
    done = project.spawn("diff", "--data")
    assert ("fit.auc: 0.7 to 0.76" in done.out, "scoring" in done.out, "@" in done.text) == (
        True,
        False,
        False,
    )
    assert runs() == ["0.76"]


@pytest.mark.parametrize("built", [False, True])
def test_old_code_opens_the_old_file(project, built):
    project.write("steps.py", "def rate():\n    return {'rate': open('rate.txt').read()}\n")
    project.write("rate.txt", "1")
    start(project, CATALOG + 'rate: {type: yaml, python: "steps:rate"}\n')
    project.spawn("build" if built else "scan")
    project.write("rate.txt", "2")
    found = project.spawn("diff", "--data", "--format", "json").json
    assert [each["data"] for each in found] == [{"values": {"rate": ["1", "2"]}}]


def test_a_tracked_source_is_taken_from_each_side_even_above_the_project(project):
    project.write("orders.csv", ORDERS)
    inner = Project(project.root / "inner")
    inner.declare(CATALOG.replace("raw/", "../"))
    project.commit()
    edit(project, "3,cy@example.com,30\n", "", "orders.csv")
    assert data(inner) == {
        **dict.fromkeys(["orders", "clean", "priced"], rows(3, 2, removed=1)),
        "total": rows(1, 1, 1, 1),
    }


def test_untracked_sources_and_credentials_serve_both_sides_and_no_table_is_written(project):
    project.write(".gitignore", "shop.db\nconf/local/\n")
    project.write("conf/local/credentials.yml", "db: {con: 'sqlite:///shop.db'}\n")
    with sqlite3.connect(project.root / "shop.db") as db:
        db.executescript("create table t (n integer); insert into t values (1), (2), (2)")
    db.close()
    project.declare("""
        t: {type: table, table_name: t, credentials: db}
        big: {type: table, table_name: big, credentials: db, sql: select n from t where n > 0}
    """)
    project.run("build")
    project.commit()
    edit(project, "n > 0", "n > 1")
    before = files(project)
    assert data(project) == {"big": rows(3, 2, removed=1)}
    assert files(project) == before


def test_the_clock_and_a_random_step_upstream_are_the_same_on_both_sides(project):
    more = """
noise: {type: parquet, sql: "select random() as r from orders"}
held: {type: memory, sql: "select r, 1 + 1 as n from noise"}
stamped: {type: parquet, sql: "select *, now() as at from held"}
"""
    start(project, CATALOG + more).run("build")
    edit(project, "1 + 1", "2")
    assert data(project) == {}
    edit(project, "2 as n", "3 as n")
    assert data(project) == {"stamped": rows(3, 3, 3, 3)}


def test_cells_need_samples_and_tagged_ones_are_never_shown(shop):
    edit(shop, "select id, contact, amount * 2", "select id, upper(contact) as contact, amount * 777")
    edit(shop, "  columns: {email: {tags: [pii]}}\n", "")
    for format in ("text", "markdown", "json"):
        assert "7770" not in shop.run("diff", "--data", "--format", format).text
        shown = shop.run("diff", "--data", "--samples", 5, "--format", format).text
        assert "7770" in shown and "example" not in shown.lower()
    assert data(shop, "--samples", 1)["priced"]["samples"] == [
        {"change": "changed", "key": {"id": "1"}, "before": {"gross": "20"}, "after": {"gross": "7770"}}
    ]


def test_what_python_makes_of_a_tagged_column_is_hidden(project):
    project.write("steps.py", "def copy(orders):\n    return orders.rename(columns={'email': 'who'})\n")
    start(project, CATALOG + 'copy: {type: csv, python: "steps:copy", inputs: [orders]}\n')
    edit(project, "orders.rename", "orders[1:].rename", "steps.py")
    shown = project.run("diff", "--data", "--samples", 5).text
    assert "1 removed" in shown and "example" not in shown and "sum" not in shown


def test_tagged_cells_do_not_show_as_names_of_columns_or_partitions(project):
    start(
        project,
        CATALOG
        + """
wide: {type: csv, sql: "pivot (from orders where id < 3) on email using sum(amount) group by id"}
apart:
  type: csv
  filepath: data/apart/{email}.csv
  sql: select email, amount * 1 as amount from orders
  columns: {amount: {max: 30}}
""",
    )
    edit(project, "id < 3", "id > 1")
    edit(project, "amount * 1", "amount * 9")
    for form in ("text", "json", "markdown"):
        text = project.run("diff", "--data", "--samples", "3", "--format", form, code=1).text
        assert "hidden 1" in text and "apart" in text and "example.com" not in text


def test_a_cell_stays_text_in_markdown(shop):
    edit(shop, "0 as fee", "'<img src=x>|[a](b)' as fee")
    shown = shop.run("diff", "--data", "--samples", 1, "--format", "markdown", code=1).out
    assert "img src" in shown and "<img" not in shown and "[a]" not in shown


def test_a_step_that_fails_is_breaking_and_quotes_no_cell(project, runs):
    edit(project, '    print("scoring")', "    int(priced.contact[0])", "steps.py")
    (failed,) = changes(project, "--samples", 1, kind="failed", code=1).values()
    assert (
        failed["breaking"] and "ValueError at steps.py:7" in failed["detail"] and "@" not in failed["detail"]
    )
    project.commit()
    edit(project, "int(priced", "str(priced", "steps.py")
    (fixed,) = changes(project, "--expect-same", code=1).values()
    assert fixed["data"] is None and "not compared" in fixed["detail"]


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("select id, contact", "select 1 as id, contact", "priced"),
        ("total: {", "total: {columns: {gross: {max: 5}}, ", "total"),
        ("{tags: [pii]}", "{tags: [pii]}, amount: {max: 5}", "orders"),
        ("amount from orders", "amount from orders where id > 1", "refunds"),
    ],
)
def test_a_contract_that_fails_is_breaking(project, old, new, broken):
    project.write("raw/refunds.csv", "id\n1\n")
    more = "refunds: {type: csv, filepath: raw/refunds.csv, columns: {id: {references: priced.id}}}\n"
    start(project, CATALOG + more).run("build")
    edit(project, old, new)
    assert list(changes(project, kind="failed", code=1)) == [broken]


def test_a_source_that_is_missing_here_is_an_error(project):
    start(project, CATALOG.replace("raw/orders", "data/orders").replace("primary_key: id\n", "ignore: []\n"))
    edit(project, "* 2", "* 3")
    with pytest.raises(CatalogError, match="'orders' has no data"):
        project.open().diff(data=True)


@pytest.mark.parametrize("built", [False, True])
def test_key_narrows_partitions_and_keeps_their_windows(project, built):
    for day in range(1, 5):
        project.write(f"raw/2026-03-0{day}.csv", f"n\n{day}\n")
    project.write(".gitignore", "out/\ndata/\n")
    project.declare("""
        drops: {type: csv, filepath: "raw/{day}.csv"}
        daily: {type: csv, filepath: "out/daily/{day}.csv", sql: select n * 1 as n from drops}
        rolling:
          type: parquet
          filepath: out/rolling/{day}.parquet
          sql: select sum(n) as n from daily
          window: {daily: 2}
        total: {type: csv, sql: select sum(n) as n from daily}
    """)
    project.run("build" if built else "scan")
    project.commit()
    edit(project, "n * 1", "n * (n <> 2)::int")
    assert data(project) == {
        "daily": rows(4, 4, 1, 1),
        "rolling": rows(4, 4, 2, 2),
        "total": rows(1, 1, 1, 1),
    }
    assert data(project, "--key", "day=2026-03-03") == {"rolling": rows(1, 1, 1, 1)}
    assert data(project, "--key", "day=2026-03-04") == {}
    assert "bad-key" in project.run("diff", "--data", "--key", "day=2027-01-01", code=1).text
    project.git("restore", ".")
    edit(project, "total: {type: csv, sql: select sum", "total: {type: csv, sql: select max")
    assert "reaches no partition" in project.run("diff", "--data", "--key", "day=2026-03-04", code=1).text
    project.git("restore", ".")
    project.write("raw/2026-03-05.csv", "n\n5\n")
    assert data(project)["rolling"] == rows(4, 5, added=1)
    assert data(project, "--key", "day=2026-03-05")["rolling"] == rows(0, 1, added=1)


def test_other_objects_differ_by_content(project):
    project.write("steps.py", "def note():\n    return 'a'\n")
    start(project, CATALOG + 'note: {type: pickle, python: "steps:note"}\n')
    edit(project, "'a'", "'b'", "steps.py")
    (change,) = (each for each in project.open().diff(data=True) if each.change == "data")
    assert (change.detail, change.data) == ("its content differs", {"values": {}})


def test_objects_go_by_dotted_path(project):
    project.write("m.json", '{"a": {"b": 1}, "a.b": 1, "l": [1, 2], "nan": NaN, "t": 1, "gone": null}')
    start(project, CATALOG + "m: {type: json, filepath: m.json}\n")
    project.write("m.json", '{"a.b": 2, "a": {"b": 1}, "l": [1, 3, {"x": 4}], "nan": NaN, "t": true}')
    values = {'"a.b"': [1, 2], "l.1": [2, 3], "l.2.x": [None, 4], "t": [1, True], "gone": [None, None]}
    assert data(project) == {"m": {"values": values}}


@pytest.mark.parametrize("option", ["--samples=1", "--tolerance=0", "--expect-same", "--key=a=b"])
def test_its_options_need_data(shop, option):
    assert "needs --data" in shop.run("diff", option, code=2).err


@pytest.mark.parametrize("seed", range(3))
def test_edits_planted_in_a_file_are_counted_exactly(project, seed):
    dice, cells = random.Random(seed), ["", "1.5", "1.5000000001", "-2.25"]
    old = {id: (dice.choice(cells), dice.choice("ab")) for id in range(200)}
    new = {
        id: (dice.choice(cells), b) if dice.random() < 0.1 else (a, b)
        for id, (a, b) in old.items()
        if id % 17
    }
    project.declare("""
        t: {type: csv, filepath: t.csv, primary_key: id}
        bag: {type: parquet, sql: "select coalesce(a, 'nan'::double) as a, b from t"}
    """)
    for table in (old, new):
        project.commit()
        project.write("t.csv", "id,a,b\n" + "".join(f"{id},{a},{b}\n" for id, (a, b) in table.items()))
    changed, was, now = sum(old[id] != new[id] for id in new), Counter(old.values()), Counter(new.values())
    assert data(project) == {
        "t": rows(200, 188, 0, 12, changed, a=changed),
        "bag": rows(200, 188, (now - was).total(), (was - now).total()),
    }


def test_tables_larger_than_the_memory_limit(project):
    project.write(".gitignore", "*.parquet\n")
    source = "select range as id, repeat(md5(range::varchar), 8) as text from range(700000)"
    duckdb.sql(source).to_parquet(str(project.root / "t.parquet"), row_group_size=8192)
    project.declare("""
        t: {type: parquet, filepath: t.parquet}
        keyed: {type: parquet, primary_key: id, sql: "select id, text from t"}
        bag: {type: parquet, sql: "select id, text from t"}
    """)
    project.commit()
    edit(project, "id, text from t", "id, if(id % 1000 = 1, '', text) as text from t where id > 0")
    environment = os.environ | {"CATALOG_MEMORY_LIMIT": "128MB"}
    found = project.spawn("diff", "--data", "--format", "json", env=environment).json
    assert [each["data"] for each in found if each["change"] == "data"] == [
        rows(700_000, 699_999, 0, 1, 700, text=700),
        rows(700_000, 699_999, 700, 701),
    ]


@pytest.mark.parametrize("built", [False, True])
@pytest.mark.parametrize(
    "entry",
    [
        "type: csv, filepath: 'data/by/{amount}.csv'",
        "type: pandas.CSVDataset, filepath: data/v.csv, versioned: true",
        "type: excel, filepath: data/out.xlsx",
        "type: json",
        "type: delta, filepath: data/lake",
    ],
)
def test_any_kind_of_output_is_compared_and_feeds_later_steps(project, entry, built):
    more = f"out: {{{entry}, sql: 'select id, amount from orders where id > 0'}}\n"
    start(project, CATALOG + more + "n: {type: csv, sql: select count(*) as n from out}\n")
    project.run("build" if built else "scan")
    edit(project, "id > 0", "id > 1")
    before = files(project)
    assert data(project) == {"out": rows(3, 2, removed=1), "n": rows(1, 1, 1, 1)}
    assert files(project) == before


@pytest.mark.parametrize(
    ("mode", "where", "current"),
    [
        ("merge", "", ""),
        ("append, cursor: id", " and ($cursor is null or id > $cursor)", ""),
        ("history", "", " where valid_to is null"),
    ],
)
def test_an_output_that_keeps_state_is_compared_by_its_steps_result(project, mode, where, current):
    query = f"select id, amount from orders where id > 0{where}"
    more = f"kept: {{type: parquet, primary_key: id, write: {mode}, sql: '{query}'}}\n"
    start(project, CATALOG + more + f"n: {{type: csv, sql: select sum(amount) as n from kept{current}}}\n")
    project.run("build")
    edit(project, "3,cy@example.com,30", "4,di@example.com,40", "raw/orders.csv")
    project.run("build")
    project.commit()
    edit(project, "id > 0", "id > 1")
    before = files(project)
    assert data(project) == {"kept": rows(3, 2, removed=1), "n": rows(1, 1, 1, 1)}
    assert files(project) == before


@pytest.mark.parametrize(
    ("entry", "body", "told"),
    [
        ("type: pickle", "raise Refused(clean.contact[0])", "'made' failed with Refused"),
        ("type: pickle", "return Unsavable(clean.contact[0])", "cannot save 'made': Refused"),
        (
            "type: csv, filepath: 'data/{contact}.csv', columns: {amount: {max: 0}}",
            "return clean",
            "a partition of 'made' was not written",
        ),
        (
            "type: csv, filepath: 'data/{k}.csv'",
            "return {clean.contact[0] + '/..': clean}",
            "key cannot be used",
        ),
        (
            "type: csv, filepath: 'data/{k}.csv'",
            "return {clean.contact[0]: clean, 'X' + clean.contact[0]: clean, 'x' + clean.contact[0]: clean}",
            "key cannot be used",
        ),
    ],
)
def test_a_failure_quotes_no_cell_whatever_its_exception_is_called(project, entry, body, told):
    classes = (
        "class Refused(Exception): ...\n"
        "class Unsavable(str):\n    def __reduce_ex__(self, _): raise Refused(self)\n"
    )
    start(project)
    project.write("steps.py", f"{classes}def make(clean):\n    {body}\n")
    project.declare(f"{CATALOG}made: {{{entry}, python: 'steps:make', inputs: [clean]}}\n")
    shown = project.run("diff", "--data", code=1).text
    assert told in shown and "example.com" not in shown

"""Column lineage across a project."""

import re
import subprocess
import sys

import pytest
from internals import ColumnLineage, Loader, inherited_tags, sql_findings

SOURCES = {
    "data/people.csv": {
        "Id": [1, 2, 3, 4],
        "Email": ["a@x", "b@x", "c@y", "d@z"],
        "age": [20, 30, 40, 50],
        "idle": [1, 1, 1, 1],
    },
    "data/orders/a.csv": {
        "id": [1, 1, 2, 3],
        "qty": [1, 2, 3, 4],
        "price": [5, 6, 7, 8],
        "note": ["p", "q", "r", "s"],
    },
    "data/orders/b.csv": {
        "id": [2, 3, 4, 4],
        "qty": [5, 6, 7, 0],
        "price": [1, 2, 3, 4],
        "note": ["t", "u", "v", "w"],
    },
}
CATALOG = """
people:
  type: csv
  filepath: data/people.csv
  columns: {Email: {tags: [pii]}}
orders: {type: csv, filepath: "data/orders/{month}.csv"}
lines:
  type: parquet
  filepath: data/lines/{month}.parquet
  sql: select * exclude (note), qty * price as Amount, $month as period from ORDERS where qty > 0
adults:
  type: csv
  sql: |
    with p as (select * exclude (idle) from people)
    select id, lower(email) as address from p where AGE > 25
spend:
  type: parquet
  sql: select month, address, sum(amount) as total from lines join adults using (id) group by all
ranked:
  type: parquet
  sql: select total, rank() over (partition by month order by total) as place from spend
tally: {type: csv, sql: "select count(*) as n from adults"}
mixed:
  type: csv
  sql: |
    select age as x from people
    union all select (select max(price) from orders o where o.id = p.id) from people p
"""
PYTHON = """
model: {type: pickle, python: "steps:train", inputs: [spend]}
scores:
  type: csv
  python: steps:score
  inputs: [model, adults]
  columns:
    who: {from: [adults.address]}
    score: float
letters: {type: csv, sql: select who from scores}
best: {type: csv, sql: select max(score) as top from scores}
"""


def write_csv(project, path, columns):
    project.write(
        path, "\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)])
    )


@pytest.fixture
def shop(project):
    for path, columns in SOURCES.items():
        write_csv(project, path, columns)
    project.declare(CATALOG)
    project.run("scan")
    return project


def reached(project, name, column, *options):
    found = project.run("lineage", name, "--column", column, *options, "--format", "json").json["columns"]
    return {f"{each['dataset']}.{each['column'] or '*'}": each["via"] for each in found}


def state():
    loader = Loader.open()
    return loader.project(), loader.state.index.committed(), loader.state


def test_whatever_a_rebuild_changes_had_been_reported(shop):
    def contents():
        catalog = shop.open()
        assert not catalog.build().failed
        tables = {name: catalog.query(f"from {name}", as_="arrow").to_pydict() for name in catalog.list()}
        return {
            f"{n}.{c}": sorted(map(repr, cells)) for n, table in tables.items() for c, cells in table.items()
        }

    before, seen = contents(), set()
    for dataset, path in [("people", "data/people.csv"), ("orders", "data/orders/b.csv")]:
        for column, cells in SOURCES[path].items():
            reported = reached(shop, dataset, column)
            altered = [f"{each}!" if isinstance(each, str) else each + 9 for each in cells]
            write_csv(shop, path, {**SOURCES[path], column: altered})
            changed = {name for name, now in contents().items() if now != before[name]} - {
                f"{dataset}.{column}"
            }
            assert changed <= reported.keys(), column
            assert bool(changed) == bool(reported), column
            seen |= changed
        write_csv(shop, path, SOURCES[path])
    assert {"lines.Amount", "spend.total", "ranked.place", "tally.n", "mixed.x"} <= seen


def test_columns_are_foreseen_as_a_build_writes_them(shop):
    foreseen = ColumnLineage(*state())
    shop.run("build")
    for name, entry in shop.index().items():
        assert foreseen.columns(name) == [(each["name"], each["type"]) for each in entry["columns"]]


def test_a_path_is_as_weak_as_its_weakest_step(shop):
    assert reached(shop, "people", "email") == {
        "adults.address": "value",
        "spend.address": "value",
        **dict.fromkeys(["spend.month", "spend.total", "ranked.total", "ranked.place"], "rows"),
    }
    assert reached(shop, "people", "age", "--depth", 1) == {
        "adults.Id": "rows",
        "adults.address": "rows",
        "mixed.x": "value",
    }
    assert reached(shop, "people", "age")["tally.n"] == "rows"


def test_upstream_and_along_one_path(shop):
    assert reached(shop, "lines", "amount", "--direction", "upstream") == {
        "orders.qty": "value",
        "orders.price": "value",
    }
    assert reached(shop, "tally", "n", "--direction", "upstream") == {"people.age": "rows"}
    assert reached(shop, "orders", "price", "--to", "spend") == dict.fromkeys(
        ["lines.price", "lines.Amount", "spend.total"], "value"
    )


def test_a_collections_key_is_a_column(shop):
    found = reached(shop, "orders", "month")
    assert [name for name, via in found.items() if via == "value"] == [
        "lines.period",
        "lines.month",
        "spend.month",
    ]


def test_python_is_unknown_unless_a_column_says_where_it_is_from(shop):
    shop.declare(CATALOG + PYTHON)
    assert reached(shop, "spend", "total", "--to", "best") == dict.fromkeys(
        ["model.*", "scores.score", "scores.*", "best.top"], "unknown"
    )
    assert reached(shop, "letters", "who", "--direction", "upstream") == {
        **dict.fromkeys(["scores.who", "adults.address", "people.Email"], "value"),
        "people.age": "rows",
    }


def test_wording(shop, snapshot):
    shop.declare(CATALOG + PYTHON)
    assert shop.run("lineage", "people", "--column", "Email").out == snapshot


def test_an_unknown_column_gets_a_suggestion(shop):
    assert "did you mean 'Email'" in shop.run("lineage", "people", "--column", "emial", code=1).err


def test_a_project_that_was_never_scanned_is_traced_by_name(project):
    project.declare("""
        a: {type: csv}
        b: {type: csv, sql: from a}
        c: {type: csv, sql: "select x + 1 as y, z from b"}
    """)
    assert reached(project, "a", "X") == {"b.*": "unknown", "b.x": "value", "c.y": "value"}


def test_tags_follow_values_and_are_possible_through_python(shop):
    shop.declare(CATALOG + PYTHON)
    found = {
        f"{name}.{column}": tags
        for name, each in inherited_tags(*state()).items()
        for column, tags in each.items()
    }
    assert found == {
        **{
            name: [("pii", "people", "Email", False)]
            for name in ("adults.address", "spend.address", "scores.who", "letters.who")
        },
        **{name: [("pii", "people", "Email", True)] for name in ("scores.score", "best.top")},
    }


def test_python_that_explains_every_column_is_not_reached_by_any_other(shop):
    shop.declare(CATALOG + PYTHON.replace("score: float", "score: {from: [adults.Id]}"))
    write_csv(shop, "data/scores.csv", {"who": ["a"], "score": [1.5]})
    shop.run("scan")
    assert "scores" not in shop.run("lineage", "orders", "--column", "price").out
    assert reached(shop, "people", "Email")["scores.who"] == "value"


def test_a_tree_says_where_only_the_rows_count(shop):
    shop.declare(CATALOG + "everyone: {type: csv, sql: select count(*) as n from people}")
    tree = shop.run("lineage", "everyone", "--column", "n", "--direction", "upstream")
    assert tree.lines[1] == "└── people  [its rows only]"


def test_an_absent_column_is_told_from_one_that_a_subquery_leaves_out(shop):
    shop.declare(CATALOG + 'x: {type: csv, sql: "select age, zip from (select id from people)"}')
    left_out, absent = ColumnLineage(*state()).findings
    assert left_out.message.endswith("'age', which is not in what it selects from 'people'")
    assert absent.message.endswith("'zip', which is not in 'people'")
    assert absent.hint == "the columns are 'Id'"


@pytest.mark.parametrize("name", ["duckdb", "json"])
def test_the_binders_process_imports_nothing_of_the_project(shop, name):
    shop.write(f"{name}.py", "open('ran', 'w')")
    command = [sys.executable, "-P", "-m", "catalog_core", "check", "--no-data"]
    subprocess.run(command, cwd=shop.root, check=True, capture_output=True)
    assert not (shop.root / "ran").exists()


def test_a_renamed_alias_fails_the_check_until_its_consumers_are_fixed(shop, snapshot):
    shop.run("build")
    shop.write("steps.py", "open('ran', 'w')\nfrom elsewhere import score, train")
    for path in SOURCES:
        (shop.root / path).unlink()
    renamed = (CATALOG + PYTHON).replace("as address", "as addr")
    shop.declare(renamed)
    failure = shop.run("check", "--no-data", "--format", "json", code=1).json
    assert [each for each in failure if each["severity"] == "error"] == snapshot
    shop.declare(renamed.replace("month, address", "month, addr").replace("adults.address", "adults.addr"))
    shop.run("check", "--no-data")
    assert not (shop.root / "ran").exists()


def test_checks_and_ambiguous_names_are_found_too(shop):
    shop.declare(
        CATALOG
        + """
both: {type: csv, sql: "select id from people, orders", checks: {sane: {sql: from people where agee < 0}}}
"""
    )
    found = [(each.rule, each.column) for each in ColumnLineage(*state()).findings]
    assert found == [("ambiguous-column", "id"), ("unknown-column", "agee")]


def test_the_cache_follows_the_index_and_spares_duckdb(shop):
    assert ColumnLineage(*state()).findings == []
    write_csv(shop, "data/people.csv", {"Id": [1], "Email": ["a"], "idle": [1]})
    shop.run("scan")
    assert [each.dataset for each in ColumnLineage(*state()).findings] == ["adults", "mixed"]
    mixed = state()[0].transforms["mixed"]
    assert [each.dataset for each in sql_findings(*state(), [mixed])] == ["mixed"]
    shop.spawn("lineage", "people", "--column", "Id")
    code = (
        "import sys, catalog_core as c; c.Catalog.open().lineage('people', column='Id'); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"duckdb", "pyarrow", "pandas"} & set(loaded.split())


def test_a_query_is_never_run(project):
    project.declare("""
        a: {type: csv, sql: "select error('ran') as x, sum(range) as y from range(1000000000000000)"}
        b: {type: csv, sql: "pivot (select error('ran') as x from range(1000000000000000)) on x"}
    """)
    lineage = ColumnLineage(*state())
    assert (lineage.columns("a")[1], lineage.columns("b"), lineage.findings) == (("y", "integer"), None, [])


def test_dotted_names_repeated_names_structs_and_params_are_foreseen(project):
    write_csv(project, "data/raw/eu/a.csv", {"k": [1], "v": ["x"]})
    project.declare("""
        raw.eu.a: {type: csv}
        twice: {type: parquet, sql: 'select * from RAW.eu.a, "raw.eu.a" b'}
        packed: {type: parquet, sql: "select {'n': k_1, 'w': v} as s, k * $r from twice", params: {r: 1.5}}
        spread: {type: parquet, sql: "select s.* from packed"}
    """)
    project.run("scan")
    foreseen = ColumnLineage(*state())
    project.run("build")
    assert foreseen.findings == []
    assert foreseen.columns("spread") == [("n", "integer"), ("w", "text")]
    for name, entry in project.index().items():
        assert foreseen.columns(name) == [(each["name"], each["type"]) for each in entry["columns"]]


def test_a_dynamic_pivot_is_unknown_before_and_after_it_is_built(shop):
    pivot = """
wide: {type: csv, sql: pivot orders on month using sum(qty) group by id}
first: {type: csv, sql: select a from wide}
"""
    shop.declare(CATALOG + pivot)
    assert reached(shop, "orders", "qty", "--to", "first") == dict.fromkeys(
        ["wide.*", "wide.a", "first.a"], "unknown"
    )
    shop.run("build", "first")
    assert reached(shop, "orders", "qty")["wide.b"] == "unknown"


@pytest.mark.skipif(sys.platform != "linux", reason="the binder's memory is limited only there")
def test_the_site_and_its_statuses_bind_a_costly_query_within_the_limits(project):
    project.declare("""a: {type: csv, sql: "select regexp_matches('a', repeat('x', 600000000)) as m"}""")
    code = "from catalog_core import Catalog; Catalog.open().docs(); print(open('/proc/self/status').read())"
    done = subprocess.run([sys.executable, "-c", code], cwd=project.root, capture_output=True, check=True)
    assert int(re.search(rb"VmHWM:\s*(\d+) kB", done.stdout)[1]) < 400_000

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


def test_a_first_build_runs_all_and_a_second_nothing(shop, build, rows):
    assert build() == dict.fromkeys(["priced", "total", "count"], "never built")
    assert rows("total") == [(62,)]
    assert build() == {}


def test_same_bytes_with_a_new_time_run_nothing(shop, build):
    build()
    for path in ("raw/orders.csv", "steps.py", "data/priced.csv", "conf/catalog.yml"):
        content = (shop.root / path).read_bytes()
        (shop.root / path).unlink()
        os.utime(shop.write(path, content), (time.time() + 60,) * 2)
    assert build() == {}


def test_new_bytes_with_the_old_time_and_size_run(shop, build, rows):
    for qty in (30, 40, 50):
        os.utime(shop.write("raw/orders.csv", f"id,qty\n1,{qty}\n"), (1e9, 1e9))
        assert "priced" in build()
        assert rows("total") == [(qty * 2 + 1,)]


@pytest.mark.parametrize(
    ("path", "old", "new", "total"),
    [
        ("steps.py", "+ fee()", "- fee()", 58),
        ("helpers.py", "return FEE", "return FEE * 3", 66),
        ("helpers.py", "FEE = 1", "FEE = 2", 64),
    ],
)
def test_an_edit_that_the_function_reaches_runs_it(shop, build, edit, rows, path, old, new, total):
    build()
    edit(path, old, new)
    assert build() == {"priced": "code changed", "total": "input 'priced' changed"}
    assert rows("total") == [(total,)]


def test_prose_layout_and_unrelated_code_run_nothing(shop, build, edit):
    build()
    edit("steps.py", "Net prices.", "Gross prices.")
    edit("steps.py", "# With the fee.", "\n\n# Another comment.")
    edit("steps.py", '"before"', '"after"')
    edit("helpers.py", "return 0", "return 1")
    edit("conf/catalog.yml", "As they come.", "Raw., tags: [x], columns: {id: {description: A key.}}")
    edit("conf/catalog.yml", "select sum(price) as", "select /* a /* nested */ note */ sum( price )\\n  as")
    edit("conf/catalog.yml", 'from priced"', 'from priced -- all of it"')
    assert build() == {}


def test_what_looks_like_a_comment_in_a_string_is_code(project, build, edit):
    project.declare("""a: {type: csv, sql: "select '--  x' as a, $$/* y */$$ as b"}""")
    build()
    for old, new in (("--  x", "-- x"), ("/* y", "/* z")):
        edit("conf/catalog.yml", old, new)
        assert build() == {"a": "code changed"}


def test_params_count_as_they_are_resolved(shop, build, rows):
    build()
    assert build(params={"rate": 2}) == {}
    assert build(params={"rate": 3})["priced"] == "params changed: rate"
    assert build()["priced"] == "params changed: rate"
    assert rows("total") == [(62,)]


def test_the_options_and_types_of_its_datasets_count(shop, build, edit):
    build()
    edit("conf/catalog.yml", "count: {type: csv,", "count: {type: csv, save_args: {sep: ';'},")
    assert build() == {"count": "options of 'count' changed"}
    edit("conf/catalog.yml", "description: As", "load_args: {skipfooter: 1}, description: As")
    assert build()["count"] == "options of 'orders' changed"
    edit("conf/catalog.yml", "description: As", "columns: {id: text}, description: As")
    assert build()["priced"] == "types of input 'orders' changed"


def test_an_output_that_is_deleted_or_edited_is_made_again_and_spares_its_children(shop, build):
    build()
    built = shop.read("data/priced.csv")
    (shop.root / "data/priced.csv").unlink()
    assert build() == {"priced": "output 'priced' is missing"}
    shop.write("data/priced.csv", "garbage")
    assert build() == {"priced": "output 'priced' was changed outside the build"}
    assert shop.read("data/priced.csv") == built


def test_a_parent_that_writes_the_same_bytes_spares_its_children(shop, build, edit):
    build()
    edit("steps.py", "orders.qty * rate", "rate * orders.qty")
    assert build(dry_run=True) == {"priced": "code changed", "total": "input 'priced' may change"}
    assert build() == {"priced": "code changed"}


def test_a_selection_builds_what_it_needs_and_forces_only_itself(shop, build):
    assert list(build("total")) == ["priced", "total"]
    assert build("total", force=True) == {"total": "forced"}
    assert list(build(match="^c")) == ["count"]


def test_refresh(project, build, monkeypatch):
    project.declare("""
        fetched: {type: csv}
        daily: {type: csv}
        copy: {type: csv, sql: from fetched}
        transforms:
          fetch: {sql: select 1 as a, outputs: fetched, refresh: always}
          each_day: {sql: select 1 as a, outputs: daily, refresh: 1d}
    """)
    build()
    assert build() == {"fetch": "refresh is due"}
    tomorrow = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert set(build()) == {"fetch", "each_day"}
    assert set(build()) == {"fetch"}


@pytest.mark.parametrize("changed_back", [False, True])
def test_an_input_that_changes_while_the_step_runs_fails_it(project, build, changed_back):
    project.declare("""
        note: {type: text, filepath: note.txt}
        copy: {type: text, python: "steps:copy", inputs: [note]}
    """)
    project.write(
        "steps.py",
        f"""
        from pathlib import Path

        def copy(note: Path):
            if Path("meddle").exists():
                Path("meddle").unlink()
                note.write_text("new")
            seen = note.read_text()
            if {changed_back} and seen == "new":
                note.write_text("old")
            return seen
        """,
    )
    os.utime(project.write("note.txt", "old"), (1e9, 1e9))
    project.write("meddle", "")
    assert [each.rule for each in project.open().build().findings] == ["input-changed"]
    project.write("note.txt", "old")
    assert build() == {"copy": "never built"}
    assert project.open().load("copy") == "old"


class NoValidators(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Content-Length", "5")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"id\n1\n")


def test_an_input_that_cannot_say_whether_it_changed_runs_every_time(project, build):
    with ThreadingHTTPServer(("127.0.0.1", 0), NoValidators) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        project.declare(f"""
            people: {{type: csv, filepath: "http://127.0.0.1:{server.server_port}/people.csv"}}
            copy: {{type: csv, sql: from people}}
            child: {{type: csv, sql: from copy}}
        """)
        build()
        assert build() == {"copy": "input 'people' cannot say whether it changed"}
        server.shutdown()


def test_a_write_to_sqlite_is_seen(project, build, rows):
    database = sqlite3.connect(project.root / "crm.db", isolation_level=None)
    database.execute("create table people as select 1 as id")
    project.write("conf/credentials.yml", "crm: {con: 'sqlite:///crm.db'}")
    project.declare("""
        people: {type: table, table_name: people, credentials: crm}
        copy: {type: csv, sql: from people}
    """)
    build()
    database.execute("update people set id = 2")
    database.close()
    build()
    assert rows("copy") == [(2,)]


def test_records_go_by_location(shop, build, edit):
    shop.write("conf/prod/catalog.yml", "_catalog: {output_root: prod}")
    build()
    assert len(build(env="prod")) == 3
    edit("conf/catalog.yml", "count: {type: csv,", "renamed: {type: csv, filepath: data/count.csv,")
    assert build() == {}


def test_deleting_the_records_costs_one_build(shop, build):
    build()
    shutil.rmtree(shop.root / ".catalog")
    assert len(build()) == 3
    assert build() == {}


def test_deciding_imports_no_project_code_and_nothing_heavy(shop, build, edit):
    edit("conf/catalog.yml", "description: As", "primary_key: [id], description: As")
    build()
    script = """
import sys
from catalog_core.cli.main import cli
cli(["build"], standalone_mode=False)
print(sorted({"steps", "helpers", "pyarrow", "duckdb", "sqlglot", "networkx", "pandas"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["nothing to run: 3 steps up to date", "[]"]


def test_a_dry_run_imports_and_writes_nothing(shop, build):
    shop.write("helpers.py", "open('imported', 'w')\ndef fee(): ...")
    assert len(build(dry_run=True)) == 3
    assert not any((shop.root / each).exists() for each in ("imported", "data", "conf/index.json"))


@pytest.mark.parametrize("kind", ["csv", "parquet", "json", "jsonl", "excel", "csv, filepath: a.csv.gz"])
def test_the_same_rows_give_the_same_bytes_in_every_format(project, build, monkeypatch, kind):
    project.declare(f"a: {{type: {kind}, sql: select 1 as n}}\nb: {{type: csv, sql: from a}}")
    build()
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    build("a", force=True)
    assert build() == {}

"""What a build tells of its steps: as it runs, in the history, and afterwards in `status`."""

import subprocess
import sys

import pytest
from projects import COMMAND

STEP = 'out: {type: csv, python: "steps:make"}\n'


@pytest.fixture
def last(project):
    return lambda: project.run("runs", "last", "--format", "json").json[0]


@pytest.fixture
def step(project):
    """Declare `out`, whose function has this body and then gives three rows."""

    def declare(*lines, catalog=STEP):
        project.declare(catalog)
        body = "".join(f"    {line}\n" for line in lines)
        head = "import logging, os, sys, threading, time\nimport pyarrow as pa\n\ndef make(**given):\n"
        project.write("steps.py", f"{head}{body}    return pa.table({{'a': [1, 2, 3]}})\n")

    return declare


def states(project):
    return {each.dataset: each.state for each in project.open().status()}


def test_runs_are_listed_newest_first_with_times_and_rows(shop, last):
    assert shop.run("runs", "--format", "json").json == []
    assert "no build has run" in shop.run("runs", "last", code=1).err
    built = shop.run("build", "--format", "json").json["ran"]
    shop.run("build", "--dry-run")
    shop.run("build")
    second, first = shop.run("runs", "--format", "json").json
    assert (second["id"], second["ok"], second["steps"]) == ("2", True, [])
    assert {each["transform"]: each["rows"] for each in first["steps"]} == {
        "priced": 2,
        "total": 1,
        "count": 1,
    }
    seconds = [each["seconds"] for each in first["steps"]]
    assert seconds == sorted((each["seconds"] for each in built), reverse=True)
    assert 0 < seconds[0] <= first["seconds"]
    assert "never built" in shop.run("runs", "1").out
    assert "the runs 1 to 2" in shop.run("runs", "../seal", code=1).err
    (priced,) = shop.open().status("priced")
    assert priced.seconds == pytest.approx(built[0]["seconds"], abs=0.001)
    assert priced.built_at >= shop.open().runs(1)[0].started_at


def test_rows_of_partitions_values_and_objects(project):
    project.declare("""
        held: {type: memory, sql: "select range as n, range % 2 as side from range(5)"}
        sides: {type: parquet, filepath: "sides/{side}.parquet", sql: from held}
        model: {type: pickle, python: "steps:fit", inputs: [held]}
    """)
    project.write("steps.py", "def fit(held):\n    return [1, 2]\n")
    rows = {"held": 5, "sides": 5, "model": None}
    assert {each.transform: each.rows for each in project.open().build().ran} == rows
    assert {each.dataset: each.rows for each in project.open().status()} == rows


@pytest.mark.parametrize("jobs", [1, 2])
def test_what_a_step_prints_and_logs_is_shown_and_kept_without_secrets(project, step, last, jobs):
    project.write("conf/credentials.yml", "api: {token: s3cr3t-t0ken}")
    step(
        "print('token', given['credentials']['token'])",
        "logging.getLogger(__name__).info('half way')",
        "logging.getLogger(__name__).debug('detail')",
        "thread = threading.Thread(target=print, args=['from a thread']); thread.start(); thread.join()",
        "raise ValueError('no good')",
        catalog="""
            out: {type: csv, filepath: out.csv}
            transforms:
              make: {python: "steps:make", outputs: [out], credentials: api}
        """,
    )
    shown = project.spawn("build", "-j", jobs, code=1).err
    assert shown.count("INFO steps: half way") == 1 and "detail" not in shown
    (ran,) = last()["steps"]
    assert ran["printed"] == "token ***\nINFO steps: half way\nfrom a thread\n"
    assert ran["state"] == "failed" and "no good" in ran["error"]
    assert "half way" in project.run("runs", "last").out
    assert "s3cr3t" not in project.read(".catalog/runs/1.jsonl")


def test_a_step_may_set_logging_up_itself(project, step):
    step("logging.basicConfig(level=logging.DEBUG, format='<%(message)s>')", "logging.debug('mine')")
    shown = project.spawn("build").err
    assert shown.count("mine") == shown.count("<mine>") == 1


def test_long_text_keeps_its_start_and_end(project, step, last):
    step("for n in range(20_000): print('line', n)")
    project.run("build")
    printed = last()["steps"][0]["printed"]
    assert len(printed) <= 16_000 and printed.count("characters left out") == 1
    assert printed.startswith("line 0\n") and printed.endswith("line 19999\n")


@pytest.mark.skipif(sys.platform == "win32", reason="it kills a process")
def test_a_long_step_is_announced_in_a_pipe_and_a_kill_leaves_the_run(project, step, last):
    step("time.sleep(60)", catalog="first: {type: csv, sql: select 1 as n}\n" + STEP)
    command = [*COMMAND, "build", "-j", "1"]
    with subprocess.Popen(command, cwd=project.root, stderr=subprocess.PIPE, text=True) as build:
        try:
            assert "running out: never built\n" in build.stderr
            assert states(project) == {"first": "fresh", "out": "missing"}  # It waits for no lock.
        finally:
            build.kill()
    with (project.root / ".catalog/runs/1.jsonl").open("a") as file:
        file.write('{"at": 3, "st')
    run = last()
    assert (run["finished"], run["ok"]) == (False, False)
    assert {each["transform"]: each["state"] for each in run["steps"]} == {
        "first": "ran",
        "out": "unfinished",
    }
    assert "not finished" in project.run("runs").out


def test_the_history_is_bounded_and_a_failure_outlasts_it(project):
    project.declare("""
        bad: {type: csv, sql: "select error('no') as n"}
        good: {type: csv, sql: select 1 as n}
    """)
    catalog = project.open()
    catalog.build()
    for _ in range(101):
        catalog.build("good")
    assert [int(each.id) for each in catalog.runs()] == list(range(102, 2, -1))
    assert states(project) == {"bad": "failed", "good": "fresh"}
    with (project.root / ".catalog/runs/101.jsonl").open("ab") as file:
        file.truncate(60 << 20)
    catalog.build("good")
    assert [each.id for each in catalog.runs()] == ["103", "102"]


def test_a_build_that_refuses_to_start_is_a_run(shop, last):
    (shop.root / "raw/orders.csv").unlink()
    shop.run("build", code=1)
    assert (last()["finished"], last()["ok"]) == (True, False)
    assert "'orders' has no data" in last()["error"]


def test_failed_lasts_until_the_step_succeeds_or_is_fresh_again(shop, build, edit, last):
    build()
    edit("helpers.py", "return FEE", "return FEE / 0")
    shop.run("build", code=1)
    assert {each["transform"]: each["state"] for each in last()["steps"]} == {
        "priced": "failed",
        "total": "skipped",
    }
    build("count")
    assert states(shop) == {"orders": "fresh", "priced": "failed", "total": "stale", "count": "fresh"}
    assert "catalog runs 2" in shop.run("status").err
    edit("helpers.py", "FEE / 0", "FEE")
    assert states(shop)["priced"] == "fresh"
    edit("helpers.py", "return FEE", "return FEE / 0")
    assert states(shop)["priced"] == "stale"
    shop.run("build", code=1)
    edit("helpers.py", "FEE / 0", "FEE / 1")
    assert states(shop)["priced"] == "failed"
    build()
    edit("helpers.py", "FEE / 1", "FEE / 2")
    assert states(shop)["priced"] == "stale"


def test_one_failed_partition(months):
    months.write("raw/03.csv", "qty\n-3\n")
    months.run("build", code=1)
    (clean,) = months.open().status("clean")
    assert (clean.state, clean.rows) == ("failed", 1)
    assert clean.reason.startswith("1 of 2 steps, '03': ")


def test_a_build_notes_how_the_rules_fared_and_keeps_no_cells(project, last):
    project.declare("""
        raw: {type: csv, filepath: raw.csv, columns: {n: {max: 1000}}}
        out: {type: csv, sql: select n * 7 as n from raw, columns: {n: {max: 100}}}
    """)

    def after(value, code):
        project.write("raw.csv", f"n\n{value}\n")
        project.run("build", code=code)
        return [each.rules.outcome for each in project.open().status()]

    assert after(1, 0) == ["passed", "passed"]
    assert after(987, 1) == ["passed", "failed"]
    assert "6909" not in last()["steps"][0]["error"]
    assert after(1, 0) == ["passed", "passed"]
    assert after(98765, 1)[0] == "failed"
    assert (last()["steps"][0]["state"], states(project)["out"]) == ("blocked", "failed")
    assert "'raw'" in last()["error"] and "98765" not in last()["error"]


def test_a_step_that_keeps_old_rows_counts_those_that_it_gave(project):
    project.declare("""
        raw: {type: csv, filepath: raw.csv}
        log: {type: parquet, write: append, cursor: n, sql: "from raw where $cursor is null or n > $cursor"}
    """)
    for text in ("n\n1\n2\n", "n\n3\n"):
        project.write("raw.csv", text)
        (ran,) = project.open().build().ran
    assert (ran.rows, project.open().status("log")[0].rows) == (1, 3)

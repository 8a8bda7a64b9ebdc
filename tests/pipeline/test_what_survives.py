import gc
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pytest
from internals import _save_workbook, any_abandoned
from projects import COMMAND

from catalog_core import CatalogError

SLOW = """
    import time
    from pathlib import Path
    import pyarrow as pa

    def slow(first: pa.Table):
        def batches():
            yield from first.to_batches()
            Path("writing").touch()
            while Path("hold").exists():
                time.sleep(0.01)
            yield from first.to_batches()
        return pa.RecordBatchReader.from_batches(first.schema, batches())
"""


@pytest.fixture
def held(project, build):
    """A second build, in a process of its own, that is halfway through writing `second`."""
    project.declare("""
        source: {type: csv, filepath: source.csv}
        first: {type: csv, sql: "select n::text as code from source"}
        second: {type: parquet, python: "steps:slow", inputs: [first]}
    """)
    project.write("steps.py", SLOW)
    project.write("source.csv", "n\n1\n")
    build()
    (project.root / "writing").unlink()
    project.write("source.csv", "n\n2\n")
    project.write("hold", "")
    with start(project, "-j2") as process:
        wait_for((project.root / "writing").exists)
        yield process
        process.kill()


def start(project, *options):
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [*COMMAND, "build", *options], cwd=project.root, preexec_fn=as_in_a_terminal, **pipes
    )


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def leftovers(project):
    return list(project.root.rglob(".catalog-tmp-*"))


def rules(findings):
    return [each.rule for each in findings]


def test_missing_sources_and_functions_are_all_reported_before_anything_runs(shop):
    shop.write("conf/catalog_more.yml", "free: {type: csv, sql: select 1 as a}")
    (shop.root / "raw/orders.csv").unlink()
    shop.write("steps.py", "def prices(orders): ...")
    with pytest.raises(CatalogError) as refusal:
        shop.open().build()
    assert rules(refusal.value.findings) == ["missing-data", "unknown-function"]
    assert refusal.value.findings[1].hint == "did you mean 'prices'?"
    assert not (shop.root / "data").exists()


def test_sql_that_names_an_absent_column_is_reported_before_anything_runs(shop, edit):
    edit("conf/catalog.yml", "count(*)", "count(qyt)")
    result = shop.run("build", "--format=json", code=1).json
    assert ([each["rule"] for each in result["findings"]], result["ran"]) == (["unknown-column"], [])
    assert not (shop.root / "data").exists()


def test_a_column_that_an_edited_function_adds_can_be_used_at_once(shop, build, edit, rows):
    build()
    edit("steps.py", "assign(", "assign(tax=7, ")
    edit("conf/catalog.yml", "sum(price)", "sum(tax)")
    build()
    assert rows("total") == [(14,)]


@pytest.mark.parametrize(
    ("content", "rule"),
    [("id\n1\n", "schema-drift"), ("id,qty\n1,many\n", "schema-drift"), ("id,qty\n1,1\n1,2\n", None)],
)
def test_a_source_that_went_wrong_stops_only_the_steps_that_read_it(shop, build, edit, rows, content, rule):
    edit("conf/catalog.yml", "description: As", "primary_key: [id], description: As")
    build()
    index = shop.index()["orders"]
    shop.write("raw/orders.csv", content)
    shop.write("conf/catalog_more.yml", "free: {type: csv, sql: select 1 as a}")
    report = shop.open().build()
    assert [each.transform for each in report.ran] == ["free"]
    assert [each.transform for each in report.failed] == ["priced", "count"]
    assert [(each.dataset, rule and each.rule) for each in report.findings] == [("orders", rule)]
    assert (rows("total"), shop.index()["orders"]) == ([(62,)], index)


def test_a_new_column_warns_and_can_be_used_but_is_not_accepted_into_the_index(shop, build, edit):
    build()
    shop.write("raw/orders.csv", "id,qty,colour\n1,10,red\n")
    edit("conf/catalog.yml", "count(*)", "count(colour)")
    report = shop.open().build()
    assert report.ok and len(report.ran) == 3
    assert [(each.severity, each.column) for each in report.findings] == [("warning", "colour")]
    assert len(shop.index()["orders"]["columns"]) == 2


def test_no_output_of_a_step_is_replaced_if_one_breaks_its_contract(project, build, edit):
    project.declare("""
        left: {type: csv}
        right: {type: csv, columns: {n: {min: 0}}}
        transforms:
          split: {python: "steps:split", outputs: [left, right], params: {n: 1}}
    """)
    project.write("steps.py", "import pyarrow as pa\ndef split(n): return (pa.table({'n': [n]}),) * 2")
    build()
    before = project.read("data/left.csv")
    report = project.open(params={"n": -1}).build()
    assert [(each.dataset, each.column, each.file) for each in report.findings] == [
        ("right", "n", "conf/catalog.yml")
    ]
    assert project.read("data/left.csv") == project.read("data/right.csv") == before
    assert (leftovers(project), build()) == ([], {})


def test_a_contract_that_is_tightened_is_tested_without_a_rerun(shop, build, edit):
    build()
    edit("conf/catalog.yml", "count: {type: csv,", "count: {type: csv, columns: {n: {min: 5}},")
    for _ in range(2):
        report = shop.open().build()
        assert (report.ok, report.ran, report.findings[0].dataset) == (False, [], "count")


def test_references_are_tested_once_both_sides_are_built(project, build):
    project.declare("""
        lines: {type: csv, sql: "select $n as id", params: {n: 1}, columns: {id: {references: ids.id}}}
        ids: {type: csv, sql: "select $n + $gap as id", params: {n: 1, gap: 0}}
    """)
    build(jobs=1)
    assert len(build(params={"n": 2}, jobs=1)) == 2
    for _ in range(2):
        assert [each.dataset for each in project.open(params={"gap": 1}).build().findings] == ["lines"]


def test_a_failed_check_on_a_dataset_itself_stops_its_readers(shop, edit):
    edit("conf/catalog.yml", "params:", "checks: {cheap: {sql: from priced where price > 30}}, params:")
    report = shop.open().build()
    assert [each.transform for each in report.ran] == ["count"]
    assert not report.ok and not (shop.root / "data/total.parquet").exists()


@pytest.mark.parametrize("fault", ["1 / 0", "__import__('sys').exit(0)"])
def test_a_failed_step_stops_only_what_depends_on_it(shop, build, edit, fault):
    edit("helpers.py", "return FEE", f"return {fault}")
    report = shop.open().build()
    assert (report.failed, report.skipped) == ([("priced", None)], [("total", None)])
    [finding] = report.findings
    frames = [line for line in finding.message.splitlines() if line.startswith("  File")]
    assert "steps.py" in frames[0] and len(frames) == 2
    assert (finding.file, finding.line) == ("helpers.py", 4)
    edit("helpers.py", fault, "FEE")
    assert list(build()) == ["priced", "total"]


def test_a_traceback_leaves_out_what_a_library_handled_by_itself(shop, edit):
    edit("steps.py", "orders.qty", "orders['quantity']")
    [finding] = shop.open().build().findings
    frames = [line for line in finding.message.splitlines() if line.startswith("  File")]
    assert frames == ['  File "steps.py", line 5, in price']


def test_kill_9_leaves_whole_files_no_lock_and_finished_steps_finished(project, held, build, rows):
    held.kill()
    held.wait()
    assert leftovers(project) and rows("second") == [("1",), ("1",)]
    (project.root / "hold").unlink()
    assert list(build()) == ["second"]
    assert not leftovers(project) and rows("second") == [("2",), ("2",)]


def test_ctrl_c_ends_the_build_without_waiting_for_a_step(project, held, build, rows):
    held.send_signal(signal.SIGINT)
    assert (held.communicate(timeout=60)[1], held.returncode) == ("interrupted\n", 130)
    assert not leftovers(project) and rows("second") == [("1",), ("1",)]
    (project.root / "hold").unlink()
    assert list(build()) == ["second"]


def test_an_interrupt_stops_queries_and_functions_on_other_threads(project):
    project.declare("""
        query: {type: csv, sql: "select max(hash(a.range, b.range)) from range(9999999) a, range(9999999) b"}
        loop: {type: text, python: "steps:loop"}
        stop: {type: text, python: "steps:stop"}
    """)
    project.write(
        "steps.py",
        """
        import time
        def loop():
            while True: time.sleep(0.01)
        def stop():
            time.sleep(0.5)
            raise KeyboardInterrupt
        """,
    )
    with pytest.raises(KeyboardInterrupt):
        project.open().build(jobs=3)
    wait_for(lambda: not any_abandoned())
    assert len(project.open().build(dry_run=True).ran) == 3


def test_a_second_build_waits_and_says_so_while_readers_go_on(project, held, build, rows):
    with start(project) as second:
        assert "waiting for another" in second.stderr.readline()
        assert rows("second") == [("1",), ("1",)]
        assert list(build(dry_run=True)) == ["second"]
        (project.root / "hold").unlink()
        assert "nothing to run" in second.communicate(timeout=60)[0]
    assert (held.wait(), second.returncode) == (0, 0)


def test_written_types_outlive_a_kill_before_the_index_is_written(project, build, rows):
    project.declare("""
        codes: {type: csv, sql: "select '123' as code"}
        copy: {type: parquet, python: "steps:copy", inputs: [codes]}
    """)
    project.write(
        "steps.py",
        """
        import os, pathlib
        def copy(codes):
            if pathlib.Path("die").exists():
                os.kill(os.getpid(), 9)
            return codes
        """,
    )
    project.write("die", "")
    project.spawn("build", "-j1", code=-9)
    (project.root / "die").unlink()
    (project.root / "conf/index.json").unlink(missing_ok=True)
    assert list(build()) == ["copy"]
    assert rows("copy") == rows("codes") == [("123",)]
    assert project.index()["codes"]["written"]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_full_disk_leaves_the_old_output(project, build, rows, kind):
    project.declare(
        f"big: {{type: {kind}, sql: 'select hash(range) // 2 as n from range($n)', params: {{n: 1}}}}"
    )
    build()
    before = rows("big")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    result = project.spawn("build", "--param", "n=500000", code=1, preexec_fn=limit_files)
    assert "io-error" in result.err and "Traceback" not in result.err
    assert (rows("big"), leftovers(project), build()) == (before, [], {})


def test_what_a_killed_build_spilled_is_cleared_and_a_readers_is_not(project, build, monkeypatch):
    sql = "select md5(range::text) as word from range($n) order by word"
    project.declare(f"big: {{type: csv, sql: '{sql}', params: {{n: 1}}}}")
    monkeypatch.setenv("CATALOG_MEMORY_LIMIT", "64MB")
    with start(project, "--param", "n=1000000000") as process:
        try:
            wait_for(lambda: process.poll() is not None or any(project.root.glob(".catalog/*spill-*/*")))
        finally:
            process.kill()
    assert any(project.root.glob(".catalog/*spill-*/*"))
    project.write(".catalog/spill-0123/rows.tmp", "of a query that is running")
    build()
    assert [each.name for each in project.root.glob(".catalog/*spill-*")] == ["spill-0123"]


def test_leftovers_are_no_partitions_and_are_cleared(months, build, rows):
    build()
    months.write("clean/.catalog-tmp-0123-04.csv", "qty\n4")
    assert (build(), leftovers(months), rows("total")) == ({}, [], [(10, 2)])


@pytest.mark.parametrize("path", ["raw/a.csv", "./raw/../raw/a.csv", "link/a.csv", "raw/{k}.csv"])
def test_a_build_never_writes_where_a_source_is_declared(project, path):
    project.declare(f"""
        precious: {{type: csv, filepath: raw/a.csv}}
        keys: {{type: csv, filepath: "keys/{{k}}.csv"}}
        out: {{type: csv, filepath: "{path}", sql: from keys}}
        _catalog: {{ignore: [output-on-source, shared-path]}}
    """)
    project.write("raw/a.csv", "keep\nme\n")
    project.write("keys/a.csv", "n\n1\n")
    (project.root / "link").symlink_to("raw")
    assert "output-on-source" in project.run("build", code=1).err
    assert project.read("raw/a.csv") == "keep\nme\n"


def test_an_environment_never_writes_over_the_one_beneath(shop):
    shop.write("conf/staging/catalog.yml", "orders: {description: Staged.}")
    assert "inherited-output" in shop.run("build", "-e", "staging", code=1).err
    assert not (shop.root / "data").exists()


def test_the_index_gets_what_was_written_and_new_sources_and_a_scan_agrees(months, build):
    build()
    index = months.read("conf/index.json")
    assert set(months.index()) == {"raw", "clean", "doubled", "total"}
    months.open().scan(force=True)
    assert months.read("conf/index.json") == index


def test_what_is_built_from_private_data_stays_out_of_the_index(shop, build, rows):
    build()
    index = shop.read("conf/index.json")
    shop.write("conf/local/catalog.yml", "orders: {filepath: raw/sample.csv}")
    shop.write("raw/sample.csv", "id,qty\n1,1\n")
    build()
    assert (rows("total"), shop.read("conf/index.json")) == ([(3,)], index)
    assert shop.open()["priced"].rows == 1


def test_a_parquet_folder_that_holds_a_source_is_never_replaced(project):
    project.declare("""
        precious: {type: parquet, filepath: lake/a.parquet}
        out: {type: parquet, filepath: lake, sql: select 1 as n}
    """)
    project.open().save("precious", pa.table({"n": [7]}))
    assert "output-on-source" in project.run("build", code=1).err
    assert project.open().load("precious").n.tolist() == [7]


def test_a_key_never_leads_to_the_file_of_another_output(months):
    months.write("conf/catalog_more.yml", "other: {type: csv, filepath: clean/02.csv, sql: select 1 as n}")
    assert "shared-path" in months.run("build", code=1).err


def test_a_contract_that_names_a_memory_value_is_said_to_be_untested_and_the_rest_is_tested(project):
    project.declare("""
        held: {type: memory, sql: select 1 as id}
        kept: {type: csv, sql: select 2 as id}
        out:
          type: csv
          sql: select id, id as other from held
          columns: {id: {references: held.id}, other: {references: kept.id}}
    """)
    findings = project.open().build().findings
    assert {(each.severity, each.column) for each in findings} == {("warning", None), ("error", "other")}
    assert "not-stored" in {each.rule for each in findings}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_workbook_from_pandas_on_a_full_disk_raises_and_leaves_nothing_open(monkeypatch):
    unraisable = []
    monkeypatch.setattr(sys, "unraisablehook", unraisable.append)
    with pytest.raises(OSError, match="No space left"):
        _save_workbook(pa.table({"n": range(5000)}).to_pandas(), Path("/dev/full"), {}, None)
    gc.collect()
    assert unraisable == []

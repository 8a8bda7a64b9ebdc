import importlib
import os
import py_compile
import sys
from datetime import date

import pytest
from internals import load_function

from catalog_core import CatalogError


def one_step(project, source, entry="type: json, inputs: [table]"):
    project.declare(f"""
        table: {{type: csv, filepath: table.csv}}
        out: {{python: "steps:step", {entry}}}
    """)
    project.write("table.csv", "n\n1\n")
    project.write("steps.py", source)


@pytest.mark.parametrize("head", ["", "from __future__ import annotations"])
def test_annotations_choose_what_an_input_arrives_as(project, build, head):
    source = f"""
        {head}
        import pathlib, typing, polars, pyarrow as pa
        from polars import DataFrame, LazyFrame

        def step(a, b: DataFrame, c: pa.Table | None, d: pathlib.Path, e: "pl.DataFrame", *more: LazyFrame):
            kinds = map(type, (a, b, c, d, e, *more))
            return " ".join(each.__module__.partition(".")[0] + each.__name__ for each in kinds)
    """
    one_step(project, source, "type: text, inputs: [table, table, table, table, table, table]")
    build()
    assert project.open().load("out").split() == [
        *("pandasDataFrame", "polarsDataFrame", "pyarrowTable"),
        *("pathlibPosixPath", "polarsDataFrame", "polarsLazyFrame"),
    ]


def test_a_file_that_we_cannot_read_still_arrives_as_a_path(project, build):
    one_step(
        project, "from pathlib import Path\ndef step(table: Path): return {'size': table.stat().st_size}"
    )
    project.write("table.csv", b'a,b\n"\xff')
    build()
    assert project.open().load("out") == {"size": 6}


@pytest.mark.parametrize(
    ("source", "rule", "words"),
    [
        ("def step(): ...", "bad-call", "cannot be called with 1 input"),
        ("def step(table): ...", "bad-result", "returned None"),
        ("def step(table:", "python-error", "SyntaxError"),
        ("import absent_library\ndef step(table): ...", "python-error", "absent_library"),
        ("step = 1", "unknown-function", "not a function"),
    ],
)
def test_errors_in_a_function_are_findings(project, source, rule, words):
    one_step(project, source)
    [finding] = project.open().build().findings
    assert (finding.rule, words in finding.message, "catalog_core" in finding.message) == (rule, True, False)


def test_credentials_reach_the_function_and_nothing_else(project, build, edit):
    project.write("conf/credentials.yml", "api: {token: very-secret-token}")
    project.declare("""
        out: {type: text}
        transforms:
          fetch: {python: "steps:fetch", outputs: out, credentials: api, params: {fail: false}}
    """)
    project.write(
        "steps.py",
        "def fetch(credentials, fail):\n assert not fail, credentials\n return credentials['token'][-5:]",
    )
    build()
    assert project.open().load("out") == "token"
    assert "very-secret" not in project.run("build", "--param", "fail=true", code=1).text
    assert not any(b"very-secret" in each.read_bytes() for each in (project.root / ".catalog").rglob("*.*"))
    edit("conf/credentials.yml", "very-secret", "rotated")
    assert build() == {}


def test_the_source_on_disk_runs_and_the_callers_own_import_is_left_alone(project, build, monkeypatch):
    one_step(project, "def step(table): return {'v': 1}")
    os.utime(project.root / "steps.py", (1e9, 1e9))
    py_compile.compile(str(project.root / "steps.py"))
    monkeypatch.syspath_prepend(project.root)
    sys.modules.pop("steps", None)
    theirs = importlib.import_module("steps")
    os.utime(project.write("steps.py", "def step(table): return {'v': 2}"), (1e9, 1e9))
    build()
    assert project.open().load("out") == {"v": 2}
    assert sys.modules.pop("steps") is theirs


def test_functions_come_from_src_and_packages_with_their_files(project):
    project.write("src/shop/__init__.py", "")
    project.write("src/shop/rate.txt", "3")
    project.write("src/shop/base.py", "BASE = 1")
    project.write(
        "src/shop/steps.py",
        """
        from importlib.resources import files
        def rate():
            from .base import BASE
            return BASE + int(files("shop").joinpath("rate.txt").read_text())
        """,
    )
    assert load_function(project.root, "shop.steps:rate")() == 4
    project.write("src/shop/base.py", "BASE = 2")
    assert load_function(project.root, "shop.steps:rate")() == 5


def test_a_module_cannot_stand_in_for_one_of_pythons(project):
    project.write("json.py", "def load(): ...")
    with pytest.raises(CatalogError, match="one of Python's modules"):
        load_function(project.root, "json:load")


@pytest.fixture
def in_memory(project):
    project.declare("""
        source: {type: csv, filepath: source.csv}
        filtered: {type: memory, sql: from source where n > 0}
        numbers: {type: memory, python: "steps:numbers", inputs: [filtered]}
        left: {type: json, python: "steps:left", inputs: [numbers]}
        right: {type: json, python: "steps:right", inputs: [numbers]}
    """)
    project.write("source.csv", "n\n0\n1\n2\n")
    project.write(
        "steps.py",
        """
        def numbers(filtered): return filtered.n.tolist()
        def left(numbers): return {"last": numbers.pop()}
        def right(numbers): return {"count": len(numbers)}
        """,
    )
    return project


def test_a_memory_step_runs_once_and_only_when_a_consumer_is_due(in_memory, build, edit):
    assert list(build(dry_run=True)) == list(build()) == ["filtered", "numbers", "left", "right"]
    assert build() == {}
    edit("steps.py", '"count"', '"size"')
    assert build() == {
        "filtered": "'filtered' is needed in memory",
        "numbers": "'numbers' is needed in memory",
        "right": "code changed",
    }
    edit("conf/catalog.yml", "n > 0", "n > 1")
    assert build()["left"] == "input 'numbers' changed"


def test_a_step_that_changes_a_memory_value_does_not_change_it_for_others(in_memory, build):
    build(jobs=1)
    assert in_memory.open().load("right") == {"count": 2}


def test_a_failed_memory_step_stops_its_consumers(in_memory, edit):
    edit("steps.py", "filtered.n", "filtered.m")
    report = in_memory.open().build()
    assert (report.failed, report.skipped) == ([("numbers", None)], [("left", None), ("right", None)])


def test_a_table_in_memory_is_held_to_its_contract(in_memory, edit):
    edit("conf/catalog.yml", "filtered: {", "filtered: {columns: {n: {max: 1}}, ")
    report = in_memory.open().build()
    assert (report.failed, [each.rule for each in report.findings]) == ([("filtered", None)], ["max"])


def test_a_memory_value_is_dropped_after_its_last_consumer(project, build):
    project.declare("""
        big: {type: memory, python: "steps:make"}
        used: {type: text, python: "steps:use", inputs: [big]}
        later: {type: text, python: "steps:later", inputs: [used]}
    """)
    project.write(
        "steps.py",
        """
        import weakref
        class Big: ...
        alive = weakref.WeakSet()
        def make(): return alive.add(big := Big()) or big
        def use(big): return str(len(alive))
        def later(used): return f"{used} then {len(alive)}"
        """,
    )
    build()
    assert project.open().load("later") == "1 then 0"


def test_a_long_chain_of_memory_values_builds(project, build):
    links = (f"m{n + 1}: {{type: memory, python: 'steps:next', inputs: [m{n}]}}" for n in range(1100))
    ends = (
        "m0: {type: memory, python: 'steps:next'}\nend: {type: yaml, python: 'steps:next', inputs: [m1100]}"
    )
    project.declare("\n".join([*links, ends]))
    project.write("steps.py", "def next(n=0): return n + 1")
    build()
    assert project.open().load("end") == 1102


def test_steps_that_seed_the_shared_generator_take_turns(project, build):
    project.declare("out: {type: text, filepath: '{k}.txt', keys: [a, b, c], python: 'steps:draw'}")
    project.write(
        "steps.py",
        """
        import random, time
        def draw():
            random.seed(1)
            time.sleep(0.02)
            return str(random.random())
        """,
    )
    build(jobs=3)
    assert len(set(project.open().load("out").values())) == 1


def test_a_step_with_a_memory_and_a_stored_output_rewrites_neither_for_a_consumer(project, build, edit):
    project.declare("""
        held: {type: memory}
        kept: {type: text}
        out: {type: csv, sql: select n + 1 as n from held}
        transforms:
          both: {python: "steps:both", outputs: [held, kept]}
    """)
    project.write(
        "steps.py", "import os, pandas\ndef both(): return pandas.DataFrame({'n': [1]}), os.urandom(8).hex()"
    )
    assert list(build()) == ["both", "out"]
    kept = project.open().load("kept")
    edit("conf/catalog.yml", "n + 1", "n + 2")
    assert build() == {"both": "'held' is needed in memory", "out": "code changed"}
    assert (project.open().load("kept"), project.open().load("out").n.tolist()) == (kept, [3])


def test_the_refresh_of_a_memory_step_makes_its_consumers_due(project, build):
    project.declare("""
        held: {type: memory}
        out: {type: csv, sql: from held}
        transforms:
          fetch: {sql: select 1 as n, outputs: held, refresh: always}
    """)
    build()
    assert build() == {"fetch": "'held' is needed in memory", "out": "refresh is due"}


def test_a_new_module_that_an_import_now_finds_runs_the_step(project, build):
    source = """
        try:
            from tuning import RATE
        except ImportError:
            RATE = 1
        def step(table): return {"rate": RATE}
    """
    one_step(project, source)
    build()
    project.write("tuning.py", "RATE = 2")
    assert build() == {"out": "code changed"}
    assert project.open().load("out") == {"rate": 2}


@pytest.mark.parametrize("kind", ["csv", "parquet", "json", "jsonl", "excel"])
def test_awkward_values_pass_through_python_and_sql_unchanged(project, build, rows, kind):
    project.declare(f"""
        source: {{type: csv, filepath: source.csv, columns: {{digits: text}}}}
        by_python: {{type: {kind}, python: "steps:same", inputs: [source]}}
        by_sql:
          type: {kind}
          sql: select * replace (sum(big) over (partition by zip) as big) from by_python
    """)
    project.write("steps.py", "def same(table): return table")
    big = 2**53 + 1
    project.write("source.csv", f"zip,digits,land,gap,big,day\n02134,12,NA,,{big},2026-01-31\nx,3,DE,7,1,\n")
    build()
    assert rows("by_sql") == [
        ("02134", "12", "NA", None, big, date(2026, 1, 31)),
        ("x", "3", "DE", 7, 1, None),
    ]


@pytest.mark.parametrize("through", ["the module", "the process"])
def test_a_helper_that_is_found_through_sys_path_counts_and_is_never_stale(
    project, build, edit, rows, monkeypatch, through
):
    project.declare('out: {type: csv, python: "steps:make"}')
    project.write("lib/shared_rates.py", "RATE = 1\nOTHER = 5\n")
    folder = str(project.root / "lib")
    monkeypatch.syspath_prepend(folder if through == "the process" else project.root / "elsewhere")
    head = f"import sys\nsys.path.insert(0, {folder!r})\n" if through == "the module" else ""
    project.write("steps.py", head + "from shared_rates import RATE\ndef make(): return {'n': [RATE]}\n")
    build()
    edit("lib/shared_rates.py", "5", "6")
    assert build() == {}
    edit("lib/shared_rates.py", "1", "2")
    assert build() == {"out": "code changed"}
    assert rows("out") == [(2,)]


FUNCTIONS = {
    "imported for type checkers": "def step(raw: Table): return said(raw, 'pyarrow')",
    "an alias in quotes": "def step(raw: 'Frame'): return said(raw, 'polars')",
    "a partial": "def inner(raw: Frame, kind): return said(raw, kind)\nstep = partial(inner, kind='polars')",
    "an object": "class Step:\n def __call__(self, raw: Frame): return said(raw, 'polars')\nstep = Step()",
    "a bare wrapper": "@bare\ndef step(raw: Frame): return said(raw, 'polars')",
    "a bare wrapper and the key": "@bare\n@bare\ndef step(raw, month): return said(raw, 'pandas')",
    "a compiled decorator": "@lru_cache\ndef step(raw: Path): return said(raw, 'pathlib')",
    "a decorator that fills a parameter": "@filled\ndef step(raw: Frame, kind): return said(raw, kind)",
}
PREAMBLE = """
from __future__ import annotations
from functools import lru_cache, partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING
from polars import DataFrame as Frame
if TYPE_CHECKING:
    from pyarrow import Table
def said(value, library): return {"right": [type(value).__module__.startswith(library)]}
def bare(f): return lambda *a, **k: f(*a, **k)
def filled(f): return wraps(f)(lambda *a: f(*a, kind="polars"))
"""


@pytest.mark.parametrize("case", FUNCTIONS)
def test_annotations_and_the_key_are_seen_however_a_function_is_written(project, build, rows, case):
    project.declare("""
        raw: {type: csv, filepath: "raw/{month}.csv"}
        out: {type: csv, filepath: "out/{month}.csv", python: "steps:step", inputs: [raw]}
    """)
    project.write("raw/01.csv", "qty\n1\n")
    project.write("steps.py", PREAMBLE + FUNCTIONS[case])
    build()
    assert rows("out") == [(True, "01")]


@pytest.mark.parametrize("call", ["save('side', {'n': [1]})", "build()"])
def test_a_function_that_writes_to_its_own_project_is_refused_and_does_not_hang(project, call):
    project.declare("""
        side: {type: csv}
        out: {type: csv, python: "steps:make"}
    """)
    project.write("steps.py", f"from catalog_core import Catalog\ndef make(): Catalog.open().{call}")
    report = project.spawn("build", "-j2", "--format", "json", code=1, timeout=60).json
    assert [each["rule"] for each in report["findings"]] == ["read-only"]


def test_a_step_that_changes_the_working_directory_does_not_change_the_callers(project, build):
    project.declare('out: {type: text, python: "steps:make"}')
    project.write("steps.py", "import os\ndef make():\n os.chdir('..')\n return 'x'")
    before = os.getcwd()
    build()
    assert os.getcwd() == before

"""`catalog test`: fixtures, the steps between, and how failures are reported."""

import shutil
from datetime import date
from textwrap import dedent, indent
from xml.etree import ElementTree

import duckdb
import pandas as pd
import pytest
from example import copy_example

from catalog_core import CatalogError

SOURCE = """
payments:
  type: csv
  columns: {id: text, cents: integer, paid_on: date, status: text}
"""


def declare(project, sql, test, *, before=SOURCE, entry="type: parquet"):
    """A dataset `out` with one test, `t`."""
    keys = f"{dedent(entry).strip()}\nsql: |\n  {sql}\ntests:\n  t:\n{indent(dedent(test).strip(), '    ')}"
    project.declare(f"{dedent(before)}\nout:\n{indent(keys, '  ')}\n")


def passes(project):
    report = project.open().test()
    assert report.results
    assert report.findings == []


def failure(project):
    report = project.open().test()
    assert not report.ok
    return report.findings[0]


def line_of(project, text):
    return next(at for at, line in enumerate(project.read("conf/catalog.yml").split("\n"), 1) if text in line)


def scanned(project, rows="id,cents,paid_on,status\nx1,5,2026-01-01,paid\n"):
    project.declare("payments: {type: csv}")
    file = project.write("data/payments.csv", rows)
    project.run("scan")
    file.unlink()
    return "payments: {type: csv}"


def test_a_test_passes_with_no_data_and_writes_nothing(project):
    test = "given: {payments: [{cents: 150}, {cents: 25}]}\nexpect: [{total: 1.75}]"
    declare(project, "select sum(cents) / 100 as total, count(*) as n from payments", test)
    assert project.run("test").lines == ["1 test passed"]
    assert project.run("test", "payments").lines == ["There are no unit tests to run."]
    assert not (project.root / "data").exists()
    assert not (project.root / "conf/index.json").exists()


def test_a_failure_shows_the_rows_in_every_format(project):
    test = """
        given: {payments: [{id: a, cents: 1}, {id: b, cents: 2}]}
        expect: [{id: a, cents: 1}, {id: b, cents: 3}]
    """
    declare(project, "from payments", test)
    line = line_of(project, " t:")
    text = project.run("test", code=1).out
    assert f"conf/catalog.yml:{line}:5: error[failed-test]" in text
    assert "  - id=b, cents=3\n  + id=b, cents=2\n" in text
    assert text.endswith("0 tests passed, 1 failed\n")
    [found] = project.run("test", "--format=json", code=1).json
    assert (found["rule"], found["dataset"], found["line"]) == ("failed-test", "out", line)
    assert f"::error file=conf/catalog.yml,line={line}" in project.run("test", "--format=github", code=1).out
    [case] = ElementTree.fromstring(project.run("test", "--format=junit", code=1).out).iter("testcase")
    assert (case.get("name"), case[0].tag) == ("t", "failure")


def test_junit_lists_the_tests_that_passed(project):
    declare(project, "select 1 as a", "expect: [{a: 1}]")
    [case] = ElementTree.fromstring(project.run("test", "--format=junit").out).iter("testcase")
    assert case.attrib == {"classname": "out", "name": "t"}


@pytest.mark.parametrize("source", ["declared", "indexed", "queried"])
def test_cells_take_the_types_of_their_columns(project, source):
    before = {
        "declared": lambda: SOURCE,
        "indexed": lambda: scanned(project),
        "queried": lambda: (
            "payments: {type: parquet, sql: \"select 'a' id, 1 cents, current_date paid_on, '' status\"}"
        ),
    }[source]()
    test = """
        given: {payments: [{id: 007, cents: 010, paid_on: 2026-01-02}, {id: 1.10, cents: "3"}]}
        expect: [{id: 007!, cents: 11, next: 2026-01-03, status: null}, {id: 1.10!, cents: 4}]
    """
    sql = "select id || '!' as id, cents + 1 as cents, paid_on + 1 as next, status from payments"
    declare(project, sql, test, before=before)
    passes(project)


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("true", "yes"),
        ("1.5::decimal(9, 2)", "1.50"),
        ("0.1::double", "0.1"),
        ("'nan'::double", ".nan"),
        ("1000", "1_000"),
        ("time '08:30'", "08:30"),
        ("timestamp '2026-01-02 08:30'", "2026-01-02T08:30:00"),
        ("timestamptz '2026-01-02 08:30Z'", "2026-01-02T09:30:00+01:00"),
        ("timestamptz '2026-01-02 00:00Z'", "2026-01-02"),
        ("interval 90 minute", "01:30:00"),
        ("''", "''"),
        ("'null'", "'null'"),
        ("['007', '1']", "[007, 1]"),
        ("{'a': date '2026-01-02', 'b': [1.5]}", "{a: 2026-01-02, b: [1.5]}"),
        ("map {'k': 1}", "{k: 1}"),
    ],
)
def test_each_type_can_be_given_and_expected(project, value, cell):
    before = f'typed:\n  type: parquet\n  sql: "select {value} as v"'
    test = f"given: {{typed: [{{v: {cell}}}]}}\nexpect: [{{v: {cell}, same: true}}]"
    declare(project, f"select v, v = {value} as same from typed", test, before=before)
    passes(project)


def test_columns_that_nothing_describes_are_read_as_yaml_reads_them(project):
    test = "given: {raw: [{n: 2, s: '2', password: x}], none: []}\nexpect: [{n: 3, s: varchar, password: x}]"
    sql = "select n + 1 as n, lower(typeof(s)) as s, password from raw where n not in (select m from none)"
    declare(project, sql, test, before="raw: {type: csv}\nnone: {type: csv}")
    passes(project)


def test_a_stored_integer_of_unknown_width_can_be_added_to_a_date(project):
    project.declare(before := "terms: {type: parquet, filepath: terms.parquet}")
    duckdb.sql("select 30 as days").to_parquet(str(project.root / "terms.parquet"))
    project.run("scan")
    test = "given: {terms: [{days: 2}]}\nexpect: [{due: 2026-01-03}]"
    declare(project, "select date '2026-01-01' + days as due from terms", test, before=before)
    passes(project)


@pytest.mark.parametrize(
    ("given", "expect", "rule", "words"),
    [
        ("{cent: 1}  # here", "{cents: 1}", "unknown-column", "did you mean 'cents'"),
        ("{cents: 1.5}  # here", "{cents: 1}", "wrong-type", "integer, which '1.5' does not fit"),
        ("{paid_on: 2026-02-30}  # here", "{cents: 1}", "wrong-type", "'2026-02-30' does not fit"),
        ("{paid_on: 2026-02-03 08:00}  # here", "{cents: 1}", "wrong-type", "does not fit"),
        ("{id: [a]}  # here", "{cents: 1}", "wrong-type", "does not fit"),
        ("{cents: 1}", "{cnts: 1}  # here", "unknown-column", "'out' has no column 'cnts'"),
        ("{cents: 1}", "{cents: many}  # here", "wrong-type", "'many' does not fit"),
    ],
)
def test_a_bad_cell_is_an_error_at_its_line(project, given, expect, rule, words):
    test = f"given:\n  payments:\n    - {{cents: 0}}\n    - {given}\nexpect:\n  - {{cents: 0}}\n  - {expect}"
    declare(project, "from payments", test, before=scanned(project))
    found = failure(project)
    assert (found.rule, found.line) == (rule, line_of(project, "# here"))
    assert words in str(found)


@pytest.mark.parametrize(
    ("given", "expect", "ok"),
    [
        ("[]", "[]", True),
        ("[]", "[{cents: 1}]", False),
        ("[{cents: 1}]", "[]", False),
        ("[{}, {}]", "[{}, {}]", True),
        ("[{}, {}]", "[{}]", False),
        ("[{cents: 1}, {cents: 1}]", "[{cents: 1}]", False),
        ("[{cents: 1}, {cents: 2}]", "[{cents: 2}, {cents: 1}]", True),
        ("[{cents: 1, id: a}]", "[{cents: 1, id: null}]", False),
    ],
)
def test_rows_are_compared_as_multisets(project, given, expect, ok):
    declare(project, "from payments", f"given: {{payments: {given}}}\nexpect: {expect}")
    assert [each.rule for each in project.open().test().findings] == ([] if ok else ["failed-test"])


def test_ordered_and_tolerance(project):
    sql = "select cents / 3 as third, (cents / 3)::decimal(9, 4) as exact from payments order by cents desc"
    test = """
        given: {payments: [{cents: 1}, {cents: 2}]}
        expect: [{third: 0.333, exact: 0.33}, {third: 0.667, exact: 0.67}]
    """
    declare(project, sql, test)
    assert failure(project).rule == "failed-test"
    declare(project, sql, test + "    tolerance: 0.01")
    passes(project)
    declare(project, sql, test + "    tolerance: 0.01\n        ordered: true")
    assert "~ row=1, third=0.333 to 0.666" in failure(project).message


def test_params_and_now(project):
    test = "params: {days: 2}\nnow: 2026-03-01\nexpect: [{day: 2026-03-03}]"
    declare(project, "select current_date + $days as day", test, entry="type: csv\nparams: {days: 9}")
    passes(project)


def test_a_source_that_is_not_given_is_never_read(project):
    project.write("data/payments.csv", "id,cents,paid_on,status\na,1,2026-01-01,paid\n")
    before = SOURCE + "paid: {type: parquet, sql: from payments}\nfetched: {type: csv, python: 'api:fetch'}"
    declare(project, "from paid, fetched", "expect: [{cents: 1}]", before=before)
    found = failure(project)
    assert (found.rule, found.line) == ("bad-test", line_of(project, " t:"))
    assert "'payments' and 'fetched'" in found.message


def test_a_function_cannot_load_real_data_through_a_catalog(project):
    project.write("data/payments.csv", "id,cents,paid_on,status\na,1,2026-01-01,paid\n")
    code = "from catalog_core import Catalog\ndef peek():\n    return Catalog.open().load('payments')"
    project.write("steps.py", code)
    project.declare(SOURCE + "out: {type: csv, python: 'steps:peek', tests: {t: {expect: [{cents: 1}]}}}")
    assert "reads no real data" in failure(project).message
    assert len(project.open().run("out")["out"]) == 1


def test_a_function_gets_collections_and_may_take_a_path(project):
    code = """
        from pathlib import Path

        import pandas as pd

        def join(events, payments: Path):
            lines = len(payments.read_text().splitlines())
            return pd.concat(events).assign(lines=lines)
    """
    project.write("steps.py", code)
    entry = f"""
        out:
          type: csv
          python: steps:join
          inputs: [events, payments]
          tests:
            t:
              {EVENTS[:-1]}, payments: [{{cents: 1}}]}}
              expect: [{{day: 2026-01-01, n: 1, lines: 2}}, {{day: 2026-01-02, n: 2, lines: 2}}]
    """
    project.declare(SOURCE + DAYS + dedent(entry))
    passes(project)


def test_a_collection_may_be_given_as_one_file_or_several(project):
    project.write("tests/all.csv", "day,n\n2026-01-01,1\n2026-01-02,2\n")
    project.write("tests/days/2026-01-01.csv", "n\n1\n")
    project.write("tests/days/2026-01-02.csv", "n\n2\n")
    for path in ("tests/all.csv", "tests/days/{day}.csv"):
        test = f"given: {{events: '{path}'}}\nexpect: tests/all.csv"
        declare(project, "select sum(n) as n from events", test, before=DAYS, entry=DAILY)
        passes(project)


def test_the_example_passes_with_no_data(project):
    shutil.rmtree(copy_example(project.root).root / "data")
    assert project.run("test", "--strict").lines == ["2 tests passed"]


@pytest.mark.parametrize(
    "given", ["payments: [{cents: 150}]", "dollars: [{amount: 3}]", "dollars: tests/dollars.csv"]
)
def test_views_macros_and_the_projects_params(project, given):
    project.write("macros/money.sql", "create macro in_dollars(cents) as cents / 100;")
    project.write("models/dollars.sql", "select in_dollars(cents) * $rate as amount, id from payments")
    project.write("tests/dollars.csv", "amount\n3\n")
    project.write(
        "steps.py", "def double(dollars, **params):\n    return dollars.assign(twice=dollars.amount * 2)"
    )
    params = "params: {rate: 2}, " * given.startswith("payments")
    entries = f"""
        _catalog:
          models: {{models: {{type: view}}}}
          macros: [macros/*.sql]
          params: {{rate: 1}}
        dollars:
          tests: {{t: {{given: {{payments: [{{cents: 150}}]}}, expect: [{{amount: 1.5}}]}}}}
        doubled:
          type: csv
          python: steps:double
          inputs: [dollars]
          tests: {{t: {{{params}given: {{{given}}}, expect: [{{twice: 6, id: null}}]}}}}
        total:
          type: csv
          sql: select sum(amount) as total from dollars
          tests: {{t: {{{params}given: {{{given}}}, expect: [{{total: 3}}]}}}}
    """
    project.declare(SOURCE + dedent(entries))
    passes(project)
    assert project.run("test", "dollars+", "--exclude", "total").lines == ["2 tests passed"]
    trial = project.open().override(dollars=pd.DataFrame({"amount": [1]}))
    assert trial.run("doubled")["doubled"].columns.tolist() == ["amount", "id", "twice"]


def test_the_steps_between_run_in_sql_python_and_memory(project):
    code = """
        def double(paid, factor):
            return paid.assign(cents=paid.cents * factor), {"rows": len(paid)}

        def describe(doubled, notes):
            return doubled.assign(rows=notes["rows"]).set_index("id")
    """
    project.write("steps.py", code)
    before = SOURCE + dedent("""
        paid: {type: memory, sql: "from payments where status = 'paid'"}
        doubled: {type: memory}
        notes: {type: json}
        described: {type: csv, python: "steps:describe", inputs: [doubled, notes]}
        transforms:
          double: {python: "steps:double", inputs: [paid], outputs: [doubled, notes], params: {factor: 2}}
    """)
    expect = "params: {factor: 3}\nexpect: [{id: a, cents: 6, rows: 1}]"
    for given in ("payments: [{id: a, cents: 2, status: paid}, {status: open}]", "paid: [{id: a, cents: 2}]"):
        declare(project, "from described", f"given: {{{given}}}\n{expect}", before=before)
        passes(project)


def test_an_error_in_a_step_fails_its_test_alone(project):
    project.write("steps.py", "def broken(payments):\n    return 1 / 0\n")
    before = SOURCE + dedent("""
        broken:
          type: csv
          python: steps:broken
          inputs: [payments]
          tests: {divides: {given: {payments: []}, expect: []}}
    """)
    declare(project, "select 1 as a", "expect: [{a: 1}]", before=before)
    first, second = project.open().test().results
    assert (first.passed, second.passed) == (False, True)
    assert first.findings[0].line == line_of(project, "divides")
    assert "steps.py:2" in first.findings[0].message


def test_an_omitted_column_that_decides_the_rows_is_a_warning(project):
    before = SOURCE + "staged: {type: parquet, sql: 'select cents, status as state from payments'}"
    sql = "select cents from staged where state = 'paid'"
    declare(project, sql, "given: {payments: [{cents: 1}]}\nexpect: []", before=before)
    [found] = project.run("test", "--format=json").json
    assert (found["rule"], found["severity"], found["column"]) == ("omitted-column", "warning", "status")
    project.run("test", "--strict", code=1)
    declare(project, sql, "given: {payments: [{cents: 1, status: null}]}\nexpect: []", before=before)
    passes(project)


def test_fixtures_may_be_files(project):
    before = "payments: {type: parquet, columns: {id: text, cents: integer, status: text}}"
    project.write("tests/given.csv", "id,cents\n1.10,5\n")
    project.write("tests/expect.csv", "id,cents,status\n1.10,10,\n")
    sql = "select id, cents * 2 as cents, status from payments"
    declare(project, sql, "given: {payments: tests/given.csv}\nexpect: tests/expect.csv", before=before)
    passes(project)
    project.write("tests/expect.csv", "id,cents\n1.1,10\n")
    assert "- id=1.1, cents=10" in failure(project).message
    (project.root / "tests/given.csv").unlink()
    found = failure(project)
    assert (found.rule, found.line) == ("missing-data", line_of(project, "given:"))


def test_objects_are_given_and_expected_as_files(project):
    project.write("steps.py", "def scale(settings):\n    return {'limit': settings['limit'] * 2}\n")
    project.write("tests/in.json", '{"limit": 2}')
    project.write("tests/out.json", '{"limit": 4}')
    project.declare("""
        settings: {type: json}
        scaled:
          type: json
          python: steps:scale
          inputs: [settings]
          tests: {t: {given: {settings: tests/in.json}, expect: tests/out.json}}
    """)
    passes(project)
    project.write("tests/out.json", '{"limit": 5}')
    assert "~ limit=5 to 4" in failure(project).message


DAYS = """
events:
  type: csv
  filepath: events/{day}.csv
  columns: {day: date, n: integer, region: text}
"""
DAILY = "type: parquet\nfilepath: out/{day}.parquet\ncolumns: {day: date}"
EVENTS = "given: {events: [{day: 2026-01-01, n: 1, region: a}, {day: 2026-01-02, n: 2, region: b}]}"


@pytest.mark.parametrize(
    ("entry", "test"),
    [
        (DAILY, f"{EVENTS}\nexpect: [{{day: 2026-01-01, n: 1}}, {{day: 2026-01-02, n: 2}}]"),
        (DAILY, f"{EVENTS}\nkey: 2026-01-02\nexpect: [{{day: 2026-01-02, n: 2}}]"),
        (DAILY, "given: {events: [{n: 1}, {n: 2}]}\nkey: {day: 2026-05-05}\nexpect: [{n: 3}]"),
        (DAILY, "given: {events: []}\nexpect: []"),
        (DAILY, "given: {events: []}\nkey: 2026-01-02\nexpect: [{n: null}]"),
        (f"{DAILY}\nwindow: {{events: 2}}", f"{EVENTS}\nkey: 2026-01-02\nexpect: [{{n: 3}}]"),
        (
            f"{DAILY}\nkeys: {{from: 2025-01-01, to: yesterday}}",
            f"{EVENTS}\nnow: 2026-01-02\nexpect: [{{n: 1}}]",
        ),
    ],
)
def test_a_partitioned_step_runs_for_each_key(project, entry, test):
    declare(project, "select sum(n) as n from events", test, before=DAYS, entry=entry)
    passes(project)


@pytest.mark.parametrize("given", [EVENTS, EVENTS.replace("events", "seen")])
@pytest.mark.parametrize(
    ("more", "expect"),
    [
        ("", "expect: [{on: 2026-01-01, n: 1}, {on: 2026-01-02, n: 2}]"),
        ("", "key: 2026-01-02\nexpect: [{n: 2}]"),
        ("window: {seen: 2}", "expect: [{n: 1}, {n: 3}]"),
    ],
)
def test_a_step_reads_its_own_partition_through_a_view(project, given, more, expect):
    before = DAYS + "seen: {type: view, sql: from events}"
    sql = 'select $day as "on", sum(n) as n from seen'
    declare(project, sql, f"{given}\n{expect}", before=before, entry=f"{DAILY}\n{more}")
    passes(project)


def test_rows_with_no_key_are_an_error_that_names_the_column(project):
    declare(project, "from events", "given: {events: [{n: 1}]}\nexpect: []", before=DAYS, entry=DAILY)
    assert "a column 'day'" in failure(project).hint


@pytest.mark.parametrize(
    "test",
    [
        f"{EVENTS}\nexpect: [{{region: a, n: 10}}, {{region: b, n: 20}}]",
        f"{EVENTS}\nkey: b\nexpect: [{{region: b, n: 20}}]",
        "given: {events: []}\nexpect: []",
    ],
)
def test_collections_between_and_splits_by_data(project, test):
    before = DAYS + dedent("""
        daily: {type: parquet, filepath: "daily/{day}.parquet", sql: "select region, n * 10 as n from events"}
        parts: {type: parquet, filepath: "parts/{day}/{region}.parquet", sql: from daily}
    """)
    entry = "type: csv\nfilepath: out/{region}.csv"
    declare(project, "select sum(n) as n from parts", test, before=before, entry=entry)
    passes(project)
    declare(project, "select region, n from daily", test, before=before, entry=entry)
    passes(project)


def test_a_stateful_output_is_compared_by_its_steps_result(project):
    project.write("data/payments.csv", "id,cents,paid_on,status\nreal,100,2026-01-01,paid\n")
    entry = "type: parquet\nwrite: append\ncursor: cents"
    sql = "from payments where $cursor is null or cents > $cursor"
    declare(
        project,
        sql,
        "given: {payments: [{cents: 1}, {cents: 2}]}\nexpect: [{cents: 1}, {cents: 2}]",
        entry=entry,
    )
    project.run("build")
    passes(project)
    test = "given: {payments: [{cents: 1}, {cents: 2}], out: [{cents: 1}]}\nexpect: [{cents: 2}]"
    declare(project, sql, test, entry=entry)
    passes(project)


def test_a_history_between_has_its_validity(project):
    before = SOURCE + "versions: {type: parquet, write: history, primary_key: id, sql: from payments}"
    test = "given: {payments: [{id: a}]}\nnow: 2026-01-02\nexpect: [{id: a, valid_from: 2026-01-02}]"
    declare(project, "from versions where valid_to is null", test, before=before)
    passes(project)


def test_a_kedro_class_gives_a_function_the_text_that_it_would_load(project):
    project.write("steps.py", "def years(days):\n    return days.assign(year=days.day.str[:4])\n")
    project.declare("""
        days: {type: pandas.CSVDataset, filepath: days.csv, metadata: {columns: {day: date}}}
        years:
          type: csv
          python: steps:years
          inputs: [days]
          tests: {t: {given: {days: [{day: 2026-01-02}]}, expect: [{year: 2026}]}}
    """)
    passes(project)


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("given: {payments: [], other: []}\nexpect: []", "'other', which is not upstream of 'out'"),
        ("given: {paymnts: []}\nexpect: []", "did you mean 'payments'"),
        ("given: {payments: }\nexpect: []", "neither rows nor a file"),
        ("given: {payments: [1]}\nexpect: []", "must be a mapping"),
        ("given: {payments: []}", "has no 'expect'"),
        ("given: {payments: []}\nnow: soon\nexpect: []", "'now' must be written like"),
        ("given: {payments: []}\nparams: {rate: 1}\nexpect: []", "'rate', which none of its steps has"),
    ],
)
def test_mistakes_show_without_running(project, test, words):
    declare(project, "from payments", test, before=SOURCE + "other: {type: csv}")
    for command in (["validate"], ["check", "--no-data"], ["test"]):
        assert words in project.run(*command, code=1).text


def test_an_edited_test_is_documentation(project):
    declare(project, "select 1 as a", "expect: [{a: 1}]")
    project.run("build")
    project.commit()
    declare(project, "select 1 as a", "\n\nexpect:\n  - a: 1", before="# Moved.\n" + SOURCE)
    assert project.open().diff() == []
    declare(project, "select 1 as a", "expect: [{a: 2}]")
    assert "tests" in project.run("diff").out
    assert [each.state for each in project.open().status("out")] == ["fresh"]


def test_override_fills_and_types_its_frames(project):
    project.declare(scanned(project))
    given = pd.DataFrame({"paid_on": ["2026-01-02"], "id": [7]})
    found = project.open().override(payments=given).load("payments", as_="arrow")
    assert found.to_pylist() == [{"id": "7", "cents": None, "paid_on": date(2026, 1, 2), "status": None}]
    assert project.open().override(payments=[]).query("select count(cents) n from payments").n[0] == 0
    for bad, words in (({"cent": [1]}, "did you mean 'cents'"), ({"cents": [1.5]}, "does not fit")):
        with pytest.raises(CatalogError, match=words):
            project.open().override(payments=pd.DataFrame(bad)).load("payments")

import pytest

from catalog_core import CatalogError


def files(project, folder):
    return sorted(each.name for each in (project.root / folder).iterdir())


def test_a_partition_that_is_added_or_edited_runs_its_key_and_what_takes_the_whole(months, build, rows):
    build()
    months.write("raw/01.csv", "qty\n1\n")
    assert list(build()) == ["clean[01]", "doubled[01]", "total"]
    months.write("raw/02.csv", "qty\n20\n")
    assert list(build(dry_run=True)) == list(build()) == ["clean[02]", "doubled[02]", "total"]
    assert rows("total") == [(48, 3)]
    assert ("01" in [row[1] for row in rows("clean")]) and build() == {}


def test_a_removed_partition_takes_its_derived_partitions_with_it(months, following, build, rows):
    build()
    (months.root / "raw/02.csv").unlink()
    assert months.open().build(dry_run=True).removed == [("clean", "02"), ("doubled", "02")]
    assert files(months, "clean") == ["02.csv", "03.csv"]
    assert list(build()) == ["total"]
    assert (files(months, "clean"), files(months, "doubled")) == (["03.csv"], ["03.parquet"])
    assert rows("total") == [(6, 1)]
    assert months.index()["clean"]["members"] == 1


def test_files_that_a_build_did_not_write_as_they_are_stay_and_are_never_read(months, following, build, rows):
    build()
    months.write("clean/02.csv", "qty,made_for,zero\n999,02,0\n")
    months.write("clean/notes.csv", "not,a\nmember\n")
    (months.root / "raw/02.csv").unlink()
    report = months.open().build()
    assert files(months, "clean") == ["02.csv", "03.csv", "notes.csv"]
    assert [(each.rule, each.severity) for each in report.findings] == [("stray-member", "warning")]
    assert rows("total") == [(6, 1)]


def test_a_source_with_no_partitions_is_missing_and_nothing_is_removed(months, build):
    build()
    for name in files(months, "raw"):
        (months.root / "raw" / name).unlink()
    with pytest.raises(CatalogError, match="'raw' has no data"):
        build()
    assert len(files(months, "clean")) == 2


def test_a_key_that_leaves_keys_keeps_its_file(project, build, edit, rows):
    project.declare("""
        days: {type: csv, filepath: "days/{day}.csv", keys: [mon, tue], python: "steps:fetch"}
        all_days: {type: csv, sql: select name from days}
    """)
    project.write("steps.py", "import pandas as pd\ndef fetch(day): return pd.DataFrame({'name': [day]})")
    build()
    edit("conf/catalog.yml", "[mon, tue]", "[tue, wed]")
    assert list(build()) == ["days[wed]", "all_days"]
    assert files(project, "days") == ["mon.csv", "tue.csv", "wed.csv"]
    assert rows("all_days") == [("tue",), ("wed",)]


def test_keys_may_come_from_a_function(project, build):
    project.declare(
        """days: {type: csv, filepath: "d/{day}.csv", keys: "cal:days", sql: "select $day as d"}"""
    )
    project.write("cal.py", "def days(): return ['a']")
    build()
    project.write("cal.py", "def days(): return ['a', 'b']")
    assert list(build()) == ["days[b]"]


def test_a_failed_key_stops_only_that_key_and_what_takes_the_whole(months, build, rows):
    build()
    months.write("raw/02.csv", "qty\n-1\n")
    months.write("raw/03.csv", "qty\n30\n")
    report = months.open().build()
    assert [each[:2] for each in report.ran] == [("clean", "03"), ("doubled", "03")]
    assert (report.failed, report.skipped) == ([("clean", "02")], [("doubled", "02"), ("total", None)])
    assert rows("total") == [(10, 2)]


def test_a_partition_that_changes_the_types_of_all_runs_every_key(months, build):
    build()
    months.write("raw/04.csv", "qty\n4.5\n")
    assert [each.rule for each in months.open().build().findings] == ["schema-drift"]
    months.open().scan("raw")
    assert build()["clean[02]"] == "types of input 'raw' changed"


def test_a_partition_that_one_of_two_inputs_lacks_fails_until_it_arrives(project, build):
    project.declare("""
        a: {type: csv, filepath: "a/{k}.csv"}
        b: {type: csv, filepath: "b/{k}.csv"}
        both: {type: csv, filepath: "both/{k}.csv", sql: "from a, b"}
    """)
    for path in ("a/1.csv", "a/2.csv", "b/1.csv"):
        project.write(path, f"{path[0]}\n1\n")
    report = project.open().build()
    assert report.failed == [("both", "2")]
    assert "'b' has no partition '2'" in report.findings[0].message
    project.write("b/2.csv", "b\n1\n")
    assert list(build()) == ["both[2]"]


def test_a_whole_collection_is_a_mapping_whose_keys_become_a_column(months, build, rows):
    months.write("conf/catalog_more.yml", "stacked: {type: csv, python: 'steps:stack', inputs: [raw]}")
    months.write("steps.py", "import pandas as pd\ndef stack(raw): return pd.concat(raw)")
    build("stacked")
    assert months.open().load("stacked").to_dict("list") == {"month": ["02", "03"], "qty": [2, 3]}


def test_partitions_written_with_different_types_read_the_same_in_any_order(project, build, rows):
    project.declare("""
        out: {type: csv, filepath: "out/{k}.csv", keys: [a, b, c], python: "steps:make"}
    """)
    project.write(
        "steps.py",
        """
        import pandas as pd
        def make(k):
            return pd.DataFrame({"n": [1.5 if k == "a" else 2], "zip": [None if k == "c" else "123"]})
        """,
    )
    build()
    (project.root / "out/c.csv").unlink()
    build()
    assert rows("out") == [(1.5, "123", "a"), (2.0, "123", "b"), (2.0, None, "c")]


@pytest.mark.parametrize(
    ("code", "rule"),
    [
        ("python: 'steps:make', outputs: [members, single]", "mixed-outputs"),
        ("sql: select 1, outputs: members", "no-keys"),
    ],
)
def test_a_transform_that_cannot_run_by_key_is_refused(project, code, rule):
    project.declare(f"""
        members: {{type: csv, filepath: "m/{{k}}.csv"}}
        single: {{type: csv}}
        transforms:
          make: {{{code}}}
    """)
    assert [each["rule"] for each in project.run("build", "--format=json", code=1).json["findings"]] == [rule]


def test_a_declared_partition_that_is_absent_fails_its_key_until_it_arrives(months, build, edit):
    edit("conf/catalog.yml", "raw: {type: csv,", "raw: {type: csv, keys: [01, 02, 03],")
    report = months.open().build()
    assert (len(report.ran), report.failed) == (4, [("clean", "01")])
    assert [each.rule for each in report.findings] == ["missing-member", "missing-data"]
    months.write("raw/01.csv", "qty\n1\n")
    assert list(build()) == ["clean[01]", "doubled[01]", "total"]


def test_keys_become_a_column_when_the_concat_is_held_in_memory(project, build, rows):
    project.declare("""
        raw: {type: csv, filepath: "raw/{month}.csv"}
        joined: {type: memory, python: "steps:join", inputs: [raw]}
        passed: {type: memory, python: "steps:same", inputs: [joined]}
        by_python: {type: csv, python: "steps:same", inputs: [passed]}
        by_sql: {type: csv, sql: from passed}
    """)
    project.write("raw/02.csv", "qty\n2\n")
    project.write(
        "steps.py", "import pandas\ndef join(raw): return pandas.concat(raw)\ndef same(x): return x"
    )
    build()
    assert rows("by_python") == rows("by_sql") == [("02", 2)]


def test_a_whole_collection_may_be_asked_for_as_lazy_frames(project, build, rows):
    project.declare("""
        raw: {type: csv, filepath: "raw/{month}.csv"}
        out: {type: csv, python: "steps:join", inputs: [raw]}
    """)
    project.write("raw/02.csv", "qty\n2\n")
    project.write(
        "steps.py",
        """
        import polars as pl
        def join(raw: dict[str, pl.LazyFrame]):
            return pl.concat(raw.values()).collect()
        """,
    )
    build()
    assert rows("out") == [(2,)]

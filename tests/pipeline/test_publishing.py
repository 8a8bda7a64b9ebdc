"""Nothing is published before its rules pass, and bad input stops only the steps that read it."""

import pytest

DAYS = """
raw: {{type: csv, filepath: 'raw/{{day}}.csv'{}}}
o: {{type: csv, filepath: 'out/{{day}}.csv', sql: from raw{}}}
"""


def failed(project, **options):
    return [str(each) for each in project.open().build(**options).failed]


def written(project):
    return sorted(file.stem for file in project.root.glob("out/*"))


def test_an_output_that_fails_a_check_leaves_the_old_data(project, build, rows):
    project.write("data/s.csv", "a\n5\n")
    project.declare("""
        s: {type: csv}
        o: {type: parquet, sql: select sum(a) as a from s, checks: {positive: {sql: from o where a < 0}}}
    """)
    build()
    project.write("data/s.csv", "a\n-500\n")
    assert (failed(project), rows("o")) == (["o"], [(5,)])


def test_a_reference_waits_for_a_dataset_that_is_built_beside_it(project, build, edit, rows):
    project.declare("""
        facts: {type: csv, sql: select 1 as id, columns: {id: {references: ids.id}}}
        ids: {type: csv, sql: select 1 as id}
    """)
    assert list(build("facts")) == ["ids", "facts"]
    edit("conf/catalog.yml", "select 1 as id, columns", "select 2 as id, columns")
    assert (failed(project), rows("facts")) == (["facts"], [(1,)])
    edit("conf/catalog.yml", "select 1 as id}", "select 2 as id}")
    assert list(build()) == ["ids", "facts"]


def test_only_a_check_that_names_a_downstream_dataset_waits(project, edit):
    project.declare("""
        a: {type: csv, sql: select 1 as n, checks: {own: from a where n < 0, late: from b where n > 1}}
        b: {type: csv, sql: select n + 1 as n from a}
    """)
    report = project.open().build()
    assert (len(report.ran), [each.rule for each in report.findings]) == (2, ["failed-check"])
    edit("conf/catalog.yml", "select 1", "select -1")
    assert failed(project) == ["a"]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_key_that_repeats_across_partitions_is_not_published(project, build, rows, kind):
    project.declare(
        DAYS.format("", ", primary_key: [id]").replace("csv, filepath: 'out", f"{kind}, filepath: 'out")
    )
    project.write("raw/1.csv", "id\n1\n")
    project.write("raw/2.csv", "id\n2\n")
    build()
    project.write("raw/3.csv", "id\n1\n")
    assert (failed(project), written(project)) == (["o[3]"], ["1", "2"])
    project.write("raw/1.csv", "id\n3\n")  # A key moves from one partition to another.
    assert list(build()) == ["o[1]", "o[3]"]
    assert rows("o") == [(1, "3"), (2, "2"), (3, "1")]


def test_a_check_on_a_collection_sees_all_its_new_partitions_together(project, build):
    project.declare(DAYS.format("", ", checks: {both: 'select 1 from o having count(*) != 2'}"))
    project.write("raw/1.csv", "id\n1\n")
    project.write("raw/2.csv", "id\n2\n")
    assert len(build()) == 2


def test_a_reference_fails_only_its_own_partition(project):
    project.declare(DAYS.format("", ", columns: {id: {references: ids.id}}") + "ids: {type: csv}")
    for path, value in (("data/ids", 1), ("raw/1", 1), ("raw/2", 9)):
        project.write(f"{path}.csv", f"id\n{value}\n")
    assert (failed(project), written(project)) == (["o[2]"], ["1"])


@pytest.mark.parametrize(
    ("rule", "bad"),
    [
        (", columns: {n: {min: 0}}", "n\n-1\n"),
        (", columns: {n: integer}", "n\nten\n"),
        (", columns: {n: {unique: true}}", "n\n5\n"),
        (", checks: {small: from raw where n > 90}", "n\n99\n"),
        ("", "n\nten\n"),
        ("", 'n\n"1\n'),
    ],
)
def test_a_bad_partition_stops_only_the_steps_that_read_it(project, build, rule, bad):
    project.declare(DAYS.format(rule, "") + "total: {type: csv, sql: select count(*) from raw}")
    project.write("raw/1.csv", "n\n5\n")
    build()
    project.write("raw/2.csv", bad)
    project.write("raw/3.csv", "n\n7\n")
    report = project.open().build()
    assert [(each.transform, each.key) for each in report.ran] == [("o", "3")]
    assert [str(each) for each in report.failed] == ["o[2]", "total"]
    assert project.read("out/3.csv") == "n\n7\n"
    project.write("raw/2.csv", "n\n6\n")
    assert list(build()) == ["o[2]", "total"]


def test_a_source_that_changes_while_it_is_read_gives_no_mixed_output(project, build):
    project.write("data/s.csv", "a\n2\n2\n")
    project.write(
        "m.py",
        """
        import pathlib
        def f(path: pathlib.Path):
            with open(path, "rb", buffering=0) as file:
                head = file.read(4)
                if b"2" in head:
                    path.write_text("a\\n3\\n3\\n")
                return (head + file.read()).decode()
        """,
    )
    project.declare("s: {type: csv}\no: {type: text, filepath: o.txt, python: 'm:f', inputs: s}")
    assert failed(project) == ["o"] and not (project.root / "o.txt").exists()
    build()
    assert project.read("o.txt") == "a\n3\n3\n"

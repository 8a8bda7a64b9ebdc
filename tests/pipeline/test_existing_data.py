"""A build replaces and deletes only what builds wrote, and keeps what it cannot make again."""

import json
import os
import shutil
import sqlite3

import pytest

from catalog_core import CatalogError


def forget_records(project):
    shutil.rmtree(project.root / ".catalog")


@pytest.fixture
def typed_by_hand(project):
    project.write("data/s.csv", "a\n1\n")
    project.write("data/summary.csv", "note\ntyped by hand\n")
    project.declare("s: {type: csv}\nsummary: {type: csv, sql: from s}\nlast: {type: csv, sql: from summary}")
    project.run("scan")
    return project


def test_a_file_that_no_build_wrote_is_replaced_only_by_force(typed_by_hand, rows):
    for arguments in (["build"], ["build", "--dry-run"], ["build", "last", "--force"]):
        said = typed_by_hand.run(*arguments, code=1).text
        assert "--force" in said and "--adopt" in said
    assert typed_by_hand.read("data/summary.csv") == "note\ntyped by hand\n"
    typed_by_hand.run("build", "summary", "--force")
    assert rows("summary") == [(1,)]


def test_a_forced_step_that_fails_does_not_make_the_file_ours(typed_by_hand, edit):
    edit("conf/catalog.yml", "sql: from s}", "sql: select error('no') as a from s}")
    typed_by_hand.run("build", "summary", "--force", code=1)
    edit("conf/catalog.yml", "select error('no') as a ", "")
    assert "foreign-output" in typed_by_hand.run("build", code=1).text


def test_adopting_runs_nothing_and_leaves_the_output_fresh_until_an_input_changes(typed_by_hand, build):
    adopted = typed_by_hand.run("build", "--adopt", "--format", "json").json
    assert (adopted["ran"], adopted["adopted"]) == ([], [{"transform": "summary", "key": None}])
    assert build() == {"last": "never built"}
    assert typed_by_hand.read("data/last.csv") == "note\ntyped by hand\n"
    typed_by_hand.write("data/s.csv", "a\n2\n")
    assert list(build()) == ["summary", "last"]


def test_a_folder_and_a_table_that_no_build_wrote_are_kept(project):
    with sqlite3.connect(project.root / "crm.db") as db:
        db.executescript("create table people (id integer); insert into people values (7)")
    project.write("out/2.csv", "a\nby hand\n")
    project.declare("""
        people: {type: table, table_name: people, con: 'sqlite:///crm.db', sql: select 1 as id}
        parts: {type: csv, filepath: 'out/{k}.csv', keys: ['1', '2'], sql: select 1 as a}
    """)
    with pytest.raises(CatalogError) as raised:
        project.open().build()
    assert [each.dataset for each in raised.value.findings] == ["people", "parts"]
    assert db.execute("select * from people").fetchall() == [(7,)]


def test_a_fresh_clone_rebuilds_what_the_index_says_was_built(shop, build):
    build()
    shop.run("scan")
    forget_records(shop)
    assert len(build()) == 3


def test_the_index_vouches_only_for_the_location_that_was_built(shop, build, edit):
    build()
    shop.write("notes.csv", "by\nhand\n")
    edit("conf/catalog.yml", "count: {type: csv,", "count: {type: csv, filepath: notes.csv,")
    forget_records(shop)
    assert "foreign-output" in shop.run("build", code=1).text


def test_outputs_in_an_index_of_version_1_count_as_built(shop, build, edit):
    build()
    entries = {name: {k: v for k, v in each.items() if k != "built"} for name, each in shop.index().items()}
    shop.write("conf/index.json", json.dumps({"version": 1, "datasets": entries}))
    forget_records(shop)
    assert list(build("count")) == ["count"]
    assert {name for name, each in shop.index().items() if "built" in each} == {"priced", "total", "count"}
    assert list(build()) == ["priced", "total"]


def test_a_file_that_appears_after_a_failed_first_build_is_not_ours(project):
    project.declare("o: {type: csv, sql: \"select error('no') as a\"}")
    project.run("build", code=1)
    project.write("data/o.csv", "by\nhand\n")
    assert "foreign-output" in project.run("build", code=1).text


def test_a_partition_outlives_its_source_until_the_user_chooses(months, build, rows, edit):
    build()
    (months.root / "raw/02.csv").unlink()
    months.write("raw/04.csv", "qty\n4\n")
    report = months.open().build()
    (finding,) = report.findings
    assert not report.ok and "retain: true" in finding.hint and "--prune" in finding.hint
    assert rows("total") == [(18, 3)]
    edit(
        "conf/catalog.yml",
        '  type: csv\n  filepath: "clean',
        '  type: csv\n  retain: true\n  filepath: "clean',
    )
    assert build(prune=True) == {}
    forget_records(months)
    assert "doubled[02]" in build()
    assert (build(), rows("total"), list(months.open().load("clean"))) == ({}, [(18, 3)], ["02", "03", "04"])
    assert list(build("clean", "total", prune=True)) == ["total"]
    assert rows("total") == [(14, 2)] and not (months.root / "clean/02.csv").exists()


def test_retained_partitions_outlast_an_empty_source(project, build, rows):
    project.declare("""
        raw: {type: csv, filepath: 'raw/{day}.csv'}
        kept: {type: csv, filepath: 'kept/{day}.csv', sql: from raw, retain: true}
        total: {type: csv, sql: select sum(n) as n from kept}
    """)
    for day in "12":
        file = project.write(f"raw/{day}.csv", "n\n5\n")
        build()
        file.unlink()
        assert build() == {}
    assert rows("total") == [(10,)]


def test_renaming_a_source_in_case_alone_moves_its_partition(project, build, rows):
    project.declare(
        "raw: {type: csv, filepath: 'in/{k}.csv'}\no: {type: csv, filepath: 'out/{k}.csv', sql: from raw}"
    )
    file = project.write("in/us.csv", "n\n1\n")
    build()
    file.rename(file.with_name("US.csv"))
    assert list(build()) == ["o[US]"]
    assert (rows("o"), os.listdir(project.root / "out")) == ([(1, "US")], ["US.csv"])
    project.write("in/us.csv", "n\n2\n")
    assert "letter case" in project.run("build", code=1).text


def test_paths_that_differ_only_in_case_are_an_error(project):
    project.write("data/Orders.csv", "a\n1\n")
    project.declare("raw: {type: csv, filepath: data/Orders.csv}\norders: {type: csv, sql: from raw}")
    assert "output-on-source" in project.run("check", "--no-data", code=1).text


def test_a_local_sample_leaves_shared_outputs_alone(project, tmp_path, build, rows):
    for key in "ab":
        project.write(f"in/{key}.csv", "v\n1\n")
    project.declare(f"""
        s: {{type: csv, filepath: 'in/{{k}}.csv'}}
        out: {{type: csv, filepath: '{tmp_path}/shared/{{k}}.csv', sql: from s}}
    """)
    project.write("conf/local/credentials.yml", "db: {password: hunter2hunter2}")
    assert len(build()) == 2
    project.write("sample/a.csv", "v\n5\n")
    project.write("conf/local/catalog.yml", "s: {filepath: 'sample/{k}.csv'}")
    assert "inherited-output" in project.run("build", code=1).text
    assert rows("out", "base") == [(1, "a"), (1, "b")]

"""What is saved into a source loads back the same, and people's files there are still read by its options."""

import json
import shutil

import pytest

from catalog_core import CatalogError


@pytest.mark.parametrize("key", "ab")
@pytest.mark.parametrize(
    ("args", "first", "second"),
    [
        ("{}", "id;kg\n1;12,5\n", "id;kg\n3;2,375\n"),
        ("{}", "id;kg\n1;12,5\n", "id;kg\n3;2.375\n"),
        ("{}", "id,day\n1,13/04/2024\n", "id,day\n2,03/04/2024\n"),
        ("{skipfooter: 1}", "id,kg\nx,1\nend,9\n", "id,kg\nx,1\ny,2\nend,9\n"),
        ("{skiprows: 1, na_values: ['-1']}", "title\nid,kg\nx,-1\n", "title\nid,kg\ny,2\n"),
    ],
)
def test_a_partition_that_is_saved_back_keeps_all_values(project, rows, args, first, second, key):
    project.write("in/a.csv", first)
    project.write("in/b.csv", second)
    project.declare(f"t: {{type: csv, filepath: 'in/{{k}}.csv', load_args: {args}}}")
    catalog = project.open()
    catalog.scan()
    before = rows("t")
    catalog.save("t", catalog.load("t", key=key), key=key)
    assert rows("t") == before
    shutil.rmtree(project.root / ".catalog")
    assert {each.severity for each in catalog.scan().findings} <= {"note"}
    assert rows("t") == before


def test_the_export_after_a_save_is_read_with_its_options(project, rows):
    project.declare("s: {type: csv, load_args: {skipfooter: 1, na_values: ['-999']}}")
    catalog = project.open()
    catalog.save("s", [{"shop": "a", "amt": -999}])
    assert rows("s") == [("a", -999)]
    project.write("data/s.csv", "shop,amt\na,10\nb,-999\nend,15\n")
    assert rows("s") == [("a", 10), ("b", None)]
    catalog.scan()
    assert rows("s") == [("a", 10), ("b", None)] and "written" not in project.index()["s"]


def test_an_export_beside_saved_partitions_leaves_them_as_saved(project, rows):
    project.declare("s: {type: csv, filepath: 'in/{k}.csv', load_args: {skipfooter: 1}}")
    project.open().save("s", [{"code": "NA"}, {"code": ""}], key="a")
    project.write("in/b.csv", "code\nx\nend\n")
    project.run("scan")
    assert rows("s") == [("", "a"), ("NA", "a"), ("x", "b")]


def test_what_an_index_of_version_1_calls_written_is_tied_to_its_content_by_a_scan(project, rows):
    project.declare("s: {type: csv, load_args: {skipfooter: 1}}")
    project.write("data/s.csv", "n\n1\n")
    entry = {"rows": 1, "written": True, "columns": [{"name": "n", "type": "text", "nulls": 0}]}
    project.write("conf/index.json", json.dumps({"version": 1, "datasets": {"s": entry}}))
    assert rows("s") == [("1",)]
    project.run("scan")
    project.write("data/s.csv", "n\nx\nend\n")
    assert rows("s") == [("x",)]


def test_a_save_must_pass_rules_on_other_partitions_and_datasets(project, rows):
    project.declare("""
        ids: {type: csv}
        t: {type: csv, filepath: 't/{k}.csv', columns: {id: {unique: true, references: ids.id}}}
    """)
    catalog = project.open()
    catalog.save("t", [{"id": 1}], key="a")
    catalog.save("ids", [{"id": 1}, {"id": 2}])
    for value, rule in ((1, "unique"), (3, "references")):
        with pytest.raises(CatalogError) as raised:
            catalog.save("t", [{"id": value}], key="b")
        assert [each.rule for each in raised.value.findings] == [rule]
    catalog.save("t", {"a": [{"id": 2}], "b": [{"id": 1}]})
    assert rows("t") == [(1, "b"), (2, "a")]

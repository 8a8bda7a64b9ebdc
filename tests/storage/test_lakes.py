import shutil
import sys

import deltalake
import pyarrow as pa
import pytest
from projects import Project
from pyiceberg.catalog import load_catalog
from storage.stores import counts, iceberg, refusal, rows, save, storage, version


@pytest.fixture(params=["delta", "iceberg"])
def on_s3(request, project, s3):
    """Opens a table with the credentials that s3fs takes."""

    def opened(**changed):
        credentials = s3.credentials | changed
        if request.param == "delta":
            return storage(project, "delta", f"{s3.url}/t", credentials=credentials)
        return iceberg(project, warehouse=s3.url, **credentials)

    return opened


def test_a_lake_in_a_bucket_that_refuses_fails_and_goes_away(on_s3, s3):
    table = on_s3()
    assert table.files() == []
    save(table, {"n": [1, None]})
    s3.requests()
    assert counts(table)[1:3] == (2, {"n": 1})
    assert not [each for each in s3.requests() if ".parquet" in each.path]

    s3.fail_uploads()
    findings = [refusal(save, table, {"other": [2]}), refusal(on_s3(key="AKIAUNKNOWN").files)]
    assert rows(table) == {"n": [1, None]}
    s3.stop()
    findings.append(refusal(table.files))
    assert [each.rule for each in findings] == ["store-error", "access-denied", "store-error"]
    assert s3.secret not in str(findings)
    assert all(each.message.isprintable() for each in findings)


def test_delta_reports_only_the_nulls_that_its_log_knows(project):
    columns = {"nested": [{"a": None}, None]} | {f"c{number}": [None, 1] for number in range(40)}
    table = storage(project, "delta", "t")
    save(table, columns)
    known = counts(table).nulls
    assert (known["c0"], set(known.values())) == (1, {1})
    assert not {"c39", "nested"} & set(known)


def test_delta_keeps_its_partitions_and_its_history(project):
    save(storage(project, "delta", "t", save_args={"partition_by": ["p"]}), {"n": [1], "p": ["a"]})
    save(storage(project, "delta", "t"), {"n": [2], "p": ["b"]})
    written = deltalake.DeltaTable(project.root / "t")
    assert (written.version(), written.metadata().partition_columns) == (1, ["p"])
    pinned = storage(project, "delta", "t", load_args={"version": 0})
    assert rows(pinned) == {"n": [1], "p": ["a"]}
    assert refusal(save, pinned, {"n": [3], "p": ["c"]}).rule == "bad-storage"


def test_a_broken_delta_constraint_shows_no_cells(project):
    table = storage(project, "delta", "t")
    save(table, {"n": [1]})
    deltalake.DeltaTable(project.root / "t").alter.add_constraint({"small": "n < 10"})
    assert "4242" not in str(refusal(save, table, {"n": [4242]}))
    assert rows(table) == {"n": [1]}


def test_a_delta_table_made_anew_has_another_version(project):
    table = storage(project, "delta", "t")
    save(table, {"n": [1]})
    before = version(table)
    shutil.rmtree(project.root / "t")
    save(table, {"n": [2]})
    assert version(table) != before


def test_delta_rows_deleted_in_place_are_neither_read_nor_counted(project):
    configuration = {"delta.enableDeletionVectors": "true"}
    deltalake.write_deltalake(project.root / "t", pa.table({"n": [1, 2]}), configuration=configuration)
    deltalake.DeltaTable(project.root / "t").delete("n = 1")
    table = storage(project, "delta", "t")
    assert (rows(table), counts(table)) == ({"n": [2]}, None)


@pytest.mark.parametrize("path", ["100%20/t#1", "São Paulo/t"])
def test_delta_in_a_folder_with_an_odd_name(project, path):
    save(storage(project, "delta", path), {"n": [1]})
    assert rows(storage(project, "delta", path)) == {"n": [1]}
    assert (project.root / path / "_delta_log").is_dir()


def test_delta_in_a_folder_that_deltalake_cannot_name(project):
    assert "'[' and ']'" in refusal(save, storage(project, "delta", "r[1]/t"), {"n": [1]}).message


@pytest.mark.parametrize("folder", ["a#b", "a?b", "a%20b"])
def test_iceberg_in_a_project_with_an_odd_name(project, folder):
    inner = Project(project.root / folder)
    save(iceberg(inner), {"n": [1]})
    assert rows(iceberg(inner)) == {"n": [1]}
    assert list(project.root.iterdir()) == [inner.root]


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_a_required_column_stays_required(project, kind):
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False)])
    if kind == "delta":
        deltalake.DeltaTable.create(project.root / "t", schema)
        table = storage(project, "delta", "t")
    else:
        save(iceberg(project, "shop.other"), {"n": [1]})
        native(project, "shop.other").catalog.create_table("shop.t", schema, str(project.root / "t"))
        table = iceberg(project)
    save(table, {"id": [1]})
    finding = refusal(save, table, {"id": [4242, None]})
    assert (finding.column, "4242" in str(finding), rows(table)) == ("id", False, {"id": [1]})


def native(project, name="shop.t"):
    return load_catalog("default", uri=f"sqlite:///{project.root}/lake/catalog.db").load_table(name)


def test_renaming_an_iceberg_column_changes_the_version(project):
    table = iceberg(project)
    save(table, {"a": [1, None]})
    before = version(table)
    native(project).update_schema().rename_column("a", "b").commit()
    assert (version(table) != before, rows(table), counts(table).nulls) == (True, {"b": [1, None]}, {"b": 1})


def test_new_iceberg_columns_and_rows_are_one_commit(project):
    table = iceberg(project)
    save(table, {"p": ["a"], "n": [1]})
    native(project).update_spec().add_identity("p").commit()
    commits = len(native(project).metadata.metadata_log)
    save(table, {"n": ["one"], "a.b": [[1]], "p": ["b"]})
    assert rows(table) == {"n": ["one"], "a.b": [[1]], "p": ["b"]}
    after = native(project)
    assert (len(after.metadata.metadata_log), len(after.spec().fields)) == (commits + 1, 1)


def test_an_iceberg_catalog_in_postgresql(project, postgres):
    table = iceberg(project, uri=postgres.url)
    assert table.files() == []
    save(table, {"n": [1]})
    assert rows(table) == {"n": [1]}
    finding = refusal(iceberg(project, uri=postgres.url.replace(postgres.password, "wrong-secret")).files)
    assert (finding.rule, "secret" in f"{finding} {table.location()}") == ("access-denied", False)


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_a_missing_extra_is_named(project, monkeypatch, kind):
    for module in ("deltalake", "pyiceberg"):
        monkeypatch.setitem(sys.modules, module, None)
    finding = refusal((iceberg(project) if kind == "iceberg" else storage(project, "delta", "t")).files)
    assert (finding.rule, f"[{kind}]" in finding.message) == ("missing-extra", True)


def test_an_iceberg_column_keeps_its_identity_when_either_side_is_wider(project):
    table = iceberg(project)
    save(table, {"n": pa.array([1], pa.int32())})
    native(project).update_schema().update_column("n", doc="kept").commit()
    for values in (pa.array([2**40]), pa.array([2], pa.int32())):
        save(table, {"n": values})
        [field] = native(project).schema().fields
        assert (field.field_id, field.doc, str(field.field_type)) == (1, "kept", "long")
        assert rows(table) == {"n": values.to_pylist()}


def test_a_delta_column_keeps_its_comment_and_expression_when_others_change(project):
    notes = {"comment": "twice", "delta.generationExpression": "n * 2"}
    fields = [deltalake.Field("n", "long"), deltalake.Field("g", "long", metadata=notes)]
    deltalake.DeltaTable.create(project.root / "t", deltalake.Schema(fields))
    table = storage(project, "delta", "t")
    save(table, kept := {"n": [1], "g": [2], "new": ["a"]})
    assert deltalake.DeltaTable(project.root / "t").schema().fields[1].metadata == notes
    assert refusal(save, table, {"n": [1], "g": [3]}).rule == "store-error"
    assert rows(table) == kept


@pytest.mark.parametrize("value", ["", "__HIVE_DEFAULT_PARTITION__", " a/b%20::é ", b"a"])
def test_a_delta_partition_value_is_kept_or_refused(project, value):
    table = storage(project, "delta", "t", save_args={"partition_by": ["p"]})
    if value in ("", b"a"):
        assert refusal(save, table, {"n": [1], "p": [value]}).column == "p"
    else:
        save(table, {"n": [1], "p": [value]})
        assert rows(table) == {"n": [1], "p": [value]}


@pytest.mark.parametrize("path", ["", "/data", "/data/{key}.parquet"])
@pytest.mark.parametrize("s3", ["moto"], indirect=True)
def test_an_iceberg_tables_files_are_not_taken_for_parquet(project, s3, path):
    for name, warehouse in [("here", "lake"), ("there", f"{s3.url}/lake")]:
        table = iceberg(project, f"shop.{name}", warehouse=warehouse, **s3.credentials)
        for value in (1, 2):
            save(table, {"n": [value]})
        files = storage(project, "parquet", f"{warehouse}/shop/{name}{path}", credentials=s3.credentials)
        assert refusal(files.files).hint == "declare it with `type: iceberg`"
        if "key" not in path:
            assert refusal(save, files, {"n": [3]}).rule == "wrong-layout"
        assert rows(table) == {"n": [2]}


@pytest.mark.parametrize("path", ["t/p=a", "t/p={key}", "t/{key}.parquet"])
def test_part_of_a_delta_table_is_not_taken_for_parquet(project, path):
    save(storage(project, "delta", "t", save_args={"partition_by": ["p"]}), {"n": [1], "p": ["a"]})
    assert refusal(storage(project, "parquet", path).files).hint == "declare it with `type: delta`"

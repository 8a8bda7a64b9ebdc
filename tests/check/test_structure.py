import os

import pytest
from internals import Loader, LocationIndex, inherited_outputs, writes_on_source


def faults(project, **options):
    found = project.open(allow_errors=True, **options).check(data=False)
    return [(each.rule, each.severity) for each in found if each.severity != "note"]


@pytest.mark.parametrize(
    "spelling", ["data/a.csv", "./data/../data/a.csv", "link/a.csv", "{root}/data/a.csv"]
)
def test_one_path_is_shared_however_it_is_spelt(project, spelling):
    project.write("data/a.csv", "x\n1\n")
    os.symlink("data", project.root / "link")
    other = spelling.format(root=project.root)
    project.declare(f"a: {{type: csv, filepath: data/a.csv}}\nb: {{type: csv, filepath: '{other}'}}\n")
    assert faults(project) == [("shared-path", "error")]


def test_collections_share_a_path_whatever_their_placeholders_are_called(project):
    project.declare("""
        a: {type: csv, filepath: "data/{month}.csv"}
        b: {type: csv, filepath: "data/*.csv"}
    """)
    assert faults(project) == [("shared-path", "error")]


def test_transcodings_sheets_and_distinct_keys_share_nothing(project):
    project.declare("""
        x@pandas: {type: pandas.ParquetDataset, filepath: x.parquet}
        x@spark: {type: spark.SparkDataset, filepath: x.parquet}
        north: {type: excel, filepath: book.xlsx, load_args: {sheet_name: North}}
        south: {type: excel, filepath: book.xlsx, load_args: {sheet_name: South}}
        old: {type: csv, filepath: "years/{year}.csv", keys: [2024]}
        new: {type: csv, filepath: "years/{year}.csv", keys: [2025]}
    """)
    assert faults(project) == []


def test_two_datasets_on_one_table(project):
    project.write("conf/credentials.yml", "crm: {con: 'sqlite:///crm.db'}\nshop: {con: 'sqlite:///shop.db'}")
    project.declare("""
        a: {type: table, table_name: people, credentials: crm}
        b: {type: table, table_name: people, credentials: shop}
        c: {type: table, table_name: people, credentials: crm}
    """)
    assert [each.dataset for each in project.open().check(data=False) if each.rule == "shared-path"] == ["c"]


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("data/a.parquet", "data/a.parquet"),
        ("data/{month}.parquet", "data/total.parquet"),
        ("data/{month}.parquet", "data/clean/{month}.parquet"),
        ("data/lake", "data/lake/total.parquet"),
        ("data/lake/a.parquet", "data/lake"),
    ],
)
def test_an_output_may_not_land_in_a_source(project, source, output):
    project.declare(f"""
        a: {{type: parquet, filepath: "{source}"}}
        b: {{type: parquet, filepath: "{output}", sql: from a}}
    """)
    assert faults(project) == [("output-on-source", "error")]


def test_one_partition_of_an_output_may_not_land_on_a_source(project):
    project.declare("""
        prices: {type: csv, filepath: data/prices.csv}
        raw: {type: csv, filepath: "raw/{day}.csv"}
        clean: {type: csv, filepath: "data/{day}.csv", sql: from raw}
    """)
    model = Loader.open(project.root).project()
    places = LocationIndex(project.root, model.datasets.values())
    assert faults(project) == []
    assert writes_on_source(model, places, model.datasets["clean"], ("monday",)) == []
    assert len(writes_on_source(model, places, model.datasets["clean"], ("prices",))) == 1


def test_a_loop_is_a_warning_unless_all_of_it_has_code(project):
    loop = """
        a: {{type: csv}}
        b: {{type: csv, sql: from a}}
        transforms:
          back: {{{}inputs: [b], outputs: [a]}}
    """
    project.declare(loop.format(""))
    assert faults(project) == [("cycle", "warning")]
    project.run("check", "--no-data")
    project.run("check", "--no-data", "--strict", code=1)
    project.write("steps.py", "def back(b): return b")
    project.declare(loop.format("python: 'steps:back', "))
    assert faults(project) == [("cycle", "error")]
    assert [each.rule for each in project.open().validate()] == ["cycle"]


def test_only_code_needs_an_input_to_have_data(project):
    project.declare("""
        crm: {type: external}
        split: {type: memory, sql: select 1 as x}
        report: {type: csv, sql: from split}
        board: {type: external}
        transforms:
          publish: {inputs: [crm, report], outputs: [board]}
    """)
    assert faults(project) == []
    project.declare("crm: {type: external}\nreport: {type: csv, sql: from crm}\n")
    assert faults(project) == [("unprovided-input", "error")]


def refused(project, env, **options):
    return [each.dataset for each in inherited_outputs(Loader.open(project.root, env, **options), ["out"])]


def test_an_environment_may_not_write_where_one_beneath_it_does(project):
    project.declare("out: {type: csv, sql: select 1 as x}\n")
    project.write("conf/prod/catalog.yml", "_catalog: {output_root: prod}\n")
    project.write("conf/staging/catalog.yml", "_catalog: {extends: prod}\n")
    project.write("conf/local/catalog.yml", "")
    assert [refused(project, env) for env in ("base", "local", "prod", "staging")] == [[], [], [], ["out"]]
    project.write("conf/staging/catalog.yml", "_catalog: {extends: prod, output_root: staging}\n")
    assert refused(project, "staging") == []


def test_an_environment_may_not_write_on_another_dataset_beneath_it(project):
    project.declare("kept: {type: csv, filepath: kept.csv}\nout: {type: csv, sql: select 1 as x}\n")
    project.write("conf/dev/catalog.yml", "kept: {filepath: dev.csv}\nout: {filepath: kept.csv}\n")
    assert refused(project, "dev") == ["out"]


def test_a_param_moves_the_environment_beneath_too(project):
    project.declare('out: {type: csv, filepath: "${runtime_params:run,0}/out.csv", sql: select 1 as x}\n')
    project.write("conf/dev/catalog.yml", "out: {description: Only for trying.}\n")
    assert refused(project, "dev", params={"run": "7"}) == ["out"]
    assert refused(project, "dev", params={"run": "0"}) == ["out"]


def test_a_table_goes_by_the_database_that_its_credentials_name(project):
    project.declare("out: {type: table, table_name: out, credentials: db, sql: select 1 as x}\n")
    project.write("conf/credentials.yml", "db: {con: 'sqlite:///base.db'}\n")
    project.write("conf/same/globals.yml", "unused: 1\n")
    project.write("conf/own/credentials.yml", "db: {con: 'sqlite:///own.db'}\n")
    assert (refused(project, "same"), refused(project, "own")) == (["out"], [])


@pytest.mark.parametrize("name", ["a", "b"])
@pytest.mark.parametrize(
    ("rule", "yaml"),
    [
        ("shared-path", "a: {type: csv, filepath: x.csv}\nb: {type: csv, filepath: x.csv}"),
        ("cycle", "a: {type: csv, sql: from b}\nb: {type: csv, sql: from a}"),
    ],
)
def test_a_fault_between_datasets_is_found_from_either(project, rule, yaml, name):
    project.declare(f"{yaml}\nc: {{type: external}}")
    assert (rule, name) in [(each.rule, each.dataset) for each in project.open().check(name, data=False)]
    assert project.open().check("c", data=False) == []


def test_sources_may_be_keys_of_one_hdf_file(project):
    project.declare("""
        a: {type: pandas.HDFDataset, filepath: x.h5, key: a}
        b: {type: pandas.HDFDataset, filepath: x.h5, key: b}
    """)
    assert faults(project) == []


@pytest.mark.parametrize("entry", ["python: '{}'", "filepath: '*.csv', keys: '{}'"])
def test_a_function_is_looked_for_without_being_imported(project, entry):
    project.write("steps.py", "from elsewhere import taken\ndef make(): ...\nboom = open('ran', 'w')\n")
    for reference, is_there in {"steps:make": 1, "steps:taken": 1, "steps:mkae": 0, "stpes:make": 0}.items():
        project.declare(f"a: {{type: csv, {entry.format(reference)}}}")
        assert faults(project) == ([] if is_there else [("unknown-function", "error")])
    assert not os.path.exists("ran") and not (project.root / "ran").exists()


def test_a_query_that_cannot_be_read_gives_one_error(project):
    project.declare("a: {type: csv, filepath: 'a/{month}.csv', sql_file: absent.sql}")
    assert faults(project) == [("bad-sql-file", "error")]


def test_a_contract_on_a_value_in_memory_does_not_pass_unseen(project):
    project.declare(
        "a: {type: memory, sql: select 1 as id}\nb: {type: csv, columns: {n: {references: a.id}}}"
    )
    assert faults(project) == [("not-stored", "warning")]


def test_local_is_not_spoken_of_where_it_is_as_the_base(project):
    project.write("conf/base/catalog.yml", "a: {type: pandas.CSVDataset, filepath: a.csv}")
    project.write("conf/local/credentials.yml", "")
    [note] = project.open().check(data=False)
    assert note.dataset == "a" and "local" not in str(note)

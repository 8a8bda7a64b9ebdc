import json
from importlib.resources import files

import pytest
import yaml
from internals import json_schema
from jsonschema import Draft202012Validator
from projects import REPOSITORY


def test_the_command_prints_a_valid_schema_without_a_project(project):
    Draft202012Validator.check_schema(schema := project.run("schema").json)
    assert schema == json_schema()


def test_the_schema_in_the_package_is_current():
    shipped = json.loads(files("catalog_core").joinpath("schema.json").read_bytes())
    assert shipped == json_schema(), "run `catalog schema > catalog_core/schema.json`"


@pytest.mark.parametrize("file", ["catalog.yml", "prod/catalog.yml", "staging/catalog.yml"])
def test_an_editor_accepts_the_example(file):
    document = yaml.safe_load((REPOSITORY / "conf" / file).read_text())
    assert list(Draft202012Validator(json_schema()).iter_errors(document)) == []


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        (
            "a: {type: csv, tags: [no], columns: {n: text, m: }, load_args: {skiprows: '${globals:n,1}'}}",
            True,
        ),
        ("a: {type: csv, load_args: {header: null}, checks: {c: from a}}", True),
        ("a: {type: pandas.CSVDataSet, load_args: {usecols: [a]}}", True),
        ("a: {type: my.Own, columns: [a], anything: 1}", True),
        ("_t: {type: csv}\na: ${_t}", True),
        ("a: {type: iceberg, table_name: n.t, catalog: {uri: x}}", True),
        ("a: {type: csv, filepath: '{k}.csv', members: {x: {load_args: {sep: x}}}}", True),
        ("a: {type: csv, filepath: '{k}.csv', members: {x: {load_args: {spe: x}}}}", False),
        ("a: {type: cvs}", False),
        ("a: {type: csv, filepth: x}", False),
        ("a: {type: parquet, load_args: {sep: x}}", False),
        ("a: {type: csv, columns: {n: whole}}", False),
        ("a: {type: csv, columns: {n: {required: perhaps}}}", False),
        ("a: {type: table}", False),
        ("a: 1", False),
        ("transforms: {t: {output: a}}", False),
        ("_catalog: {dataroot: x}", False),
    ],
)
def test_editors_and_validate_agree(load, text, is_valid):
    assert Draft202012Validator(json_schema()).is_valid(yaml.safe_load(text)) == is_valid
    assert (load(text).findings == ()) == is_valid

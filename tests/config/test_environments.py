import pytest
from internals import Loader, plain_params, typed_params

from catalog_core import CatalogError

BASE = """
    raw:
      type: csv
      filepath: in/${runtime_params:day,latest}.csv
      load_args: {sep: ";", skiprows: 1}
      description: As it arrives.
      columns: {id: {required: true}}
    other: {type: csv}
    clean: {type: parquet, sql: select * from raw}
    report: {type: csv}
    transforms:
      summarise: {python: "m:f", inputs: clean, outputs: report, params: {top: 3, unit: kg}}
"""


def private(model):
    return [name for name, each in model.datasets.items() if each.private]


def test_an_entry_with_a_type_replaces_the_storage_only(project, sound):
    project.write("conf/prod/catalog.yml", "raw: {type: table, table_name: raw}\nclean: {type: delta}")
    model = sound(BASE, "prod")
    raw = model.datasets["raw"]
    assert (raw.format, raw.filepath, raw.load_args, raw.options) == (
        "table",
        None,
        {},
        {"table_name": "raw"},
    )
    assert (raw.description, raw.columns[0].required) == ("As it arrives.", True)
    assert (raw.origins["type"].file, raw.origins["description"].file) == (
        "conf/prod/catalog.yml",
        "conf/catalog.yml",
    )
    assert model.transforms["clean"].inputs == ("raw",)


def test_an_entry_without_a_type_changes_only_what_it_names(project, sound):
    project.write(
        "conf/prod/catalog.yml",
        """
        raw: {load_args: {sep: "|"}, description: null}
        clean: {python: "m:g", inputs: other}
        transforms: {summarise: {params: {top: 10}}}
        """,
    )
    model = sound(BASE, "prod")
    assert (model.datasets["raw"].load_args, model.datasets["raw"].description) == (
        {"sep": "|", "skiprows": 1},
        None,
    )
    assert (model.transforms["clean"].sql, model.transforms["clean"].inputs) == (None, ("other",))
    assert model.transforms["summarise"].params == {"top": 10, "unit": "kg"}


def test_an_override_that_matches_nothing(project, load):
    project.write(
        "conf/prod/catalog.yml", "reprot: {filepath: x.csv}\ntransforms: {sumarise: {params: {top: 1}}}"
    )
    assert [(each.rule, each.line, each.hint) for each in load(BASE, "prod").findings] == [
        ("unmatched-override", 1, "did you mean 'report'?"),
        ("unmatched-override", 2, "did you mean 'summarise'?"),
    ]


def test_extends_and_roots(project, sound):
    project.write(
        "conf/prod/catalog.yml", "_catalog: {data_root: s3://b/prod/}\nother: {filepath: /mnt/o.csv}"
    )
    project.write("conf/staging/catalog.yml", "_catalog: {extends: prod, output_root: s3://b/staging}")
    model = sound(BASE, "staging")
    assert [each.location for each in model.datasets.values()] == [
        "s3://b/prod/in/latest.csv",
        "/mnt/o.csv",
        "s3://b/staging/data/clean.parquet",
        "s3://b/staging/data/report.csv",
    ]
    assert (model.inherited, private(model)) == (("prod", None), [])


@pytest.mark.parametrize(("parent", "words"), [("b", "extend each other"), ("c", "no environment 'c'")])
def test_extends_that_leads_nowhere(project, load, parent, words):
    project.write("conf/a/catalog.yml", f"_catalog: {{extends: {parent}}}")
    project.write("conf/b/catalog.yml", "_catalog: {extends: a}")
    [finding] = load(BASE, "a").findings
    assert words in finding.message


def test_how_the_environment_is_chosen(project, monkeypatch):
    project.declare(BASE)
    project.write("conf/prod/globals.yml", "")
    project.write("conf/test/credentials.yml", "")
    project.write("conf/transforms/catalog_notes.yml", "")
    assert (Loader.open().env, Loader.open().environments()) == (None, ["prod", "test"])
    project.write("conf/local/.gitkeep", "")
    assert Loader.open().env == "local"
    monkeypatch.setenv("CATALOG_ENV", "test")
    assert (Loader.open().env, Loader.open(env="prod").env, Loader.open(env="base").env) == (
        "test",
        "prod",
        None,
    )
    with pytest.raises(CatalogError, match="did you mean 'prod'"):
        Loader.open(env="prdo")


def test_what_local_moves_is_private_with_all_that_is_built_from_it(project, sound):
    project.write("conf/local/catalog.yml", "raw: {filepath: sample.csv}\nother: {description: Mine.}")
    assert private(sound(BASE)) == private(sound()) == ["raw", "clean", "report"]


def test_what_local_computes_otherwise_is_private(project, sound):
    project.write("conf/local/catalog.yml", "clean: {sql: select 1 as mine}")
    assert private(sound(BASE)) == ["clean", "report"]


def test_what_a_param_computes_otherwise_is_private(sound):
    assert private(sound(BASE, params={"top": 99})) == ["report"]


def test_a_data_root_moves_outputs_too(sound):
    model = sound(BASE + "    _catalog: {output_root: s3://real}", data_root="trial")
    assert model.datasets["clean"].location == "trial/data/clean.parquet"
    assert private(model) == list(model.datasets)


def test_params_from_the_command_line(sound):
    model = sound(BASE, params=typed_params({"day": "010", "top": "5", "unit": "[g, 1]"}))
    assert model.datasets["raw"].location == "in/010.csv"
    assert model.transforms["summarise"].params == {"top": 5, "unit": ["g", 1]}
    assert private(model) == ["raw", "clean", "report"]
    assert plain_params(typed_params({"a": "1.5", "b": "007", "c": "", "d": "'5'"})) == {
        "a": 1.5,
        "b": "007",
        "c": "",
        "d": "5",
    }


def test_a_param_that_nothing_uses(project):
    project.declare(BASE)
    assert "did you mean 'top'?" in project.run("list", "--param", "topp=1", code=1).err
    assert Loader.open(params={"topp": 1}).for_env(None, keep_params=True).project().findings == ()


def test_an_unset_variable_keeps_a_dataset_from_use_only(project, load):
    model = load(
        "a: {type: csv, filepath: '${oc.env:UNSET_NAME}/a.csv'}\nb: {type: csv, owner: '${_nobody}'}"
    )
    assert [(each.rule, each.severity) for each in model.findings] == [("unresolved-value", "warning")] * 2
    assert (str(model.datasets["a"].partitioning) or None, model.datasets["b"].unresolved) == (None, ())
    assert project.open().list() == ["a", "b"]
    with pytest.raises(CatalogError, match="'UNSET_NAME' is not set"):
        project.open().load("a")


def test_an_unset_root_keeps_relative_paths_from_use(load):
    model = load("_catalog: {data_root: '${globals:root}'}\na: {type: csv}\nb: {type: csv, filepath: /b.csv}")
    assert [bool(each.unresolved) for each in model.datasets.values()] == [True, False]


def test_declarations_in_every_environment(project):
    project.declare(BASE)
    project.write("conf/prod/catalog.yml", "\n# Moved.\nother: {filepath: o.csv}")
    assert list(map(str, Loader.open().declarations("other"))) == [
        "conf/catalog.yml:7:1",
        "conf/prod/catalog.yml:2:1",
    ]


def test_extends_in_the_base_is_a_warning(load):
    model = load("a: {type: csv}\n_catalog: {extends: prod}")
    assert [(each.severity, each.line) for each in model.findings] == [("warning", 2)]

import pytest
from internals import find


@pytest.mark.parametrize(
    ("keys", "format", "loader", "location"),
    [
        ("type: kedro.extras.datasets.pandas.CSVDataSet, filepath: a.txt", "csv", "pandas", "a.txt"),
        ("type: kedro_datasets.pandas.parquet_dataset.ParquetDataset, filepath: a", "parquet", "pandas", "a"),
        ("type: pandas.JSONDataset, filepath: a.json, load_args: {lines: true}", "jsonl", "pandas", "a.json"),
        ("type: polars.EagerPolarsDataset, filepath: a, file_format: csv", "csv", "polars", "a"),
        ("type: pickle.PickleDataset, filepath: a.pkl, backend: joblib", "pickle", "kedro", "a.pkl"),
        ("type: kedro.io.MemoryDataSet, copy_mode: assign", "memory", None, None),
        ("type: pandas.SQLTableDataset, table_name: t", "table", None, None),
        ("type: spark.SparkDataset, filepath: 'logs/*/*'", "parquet", "kedro", "logs/*/*"),
        ("type: my.Own, filepath: a.v1.csv.gz", "csv", "kedro", "a.v1.csv.gz"),
        ("type: my.Own, filepath: a.tif", None, "kedro", "a.tif"),
        ("type: my.Own, filepath: [a.csv, b.csv], columns: {a: str}, keys: x", None, "kedro", None),
        ("type: pandas.GBQTableDataset, dataset: sales, table_name: t", None, "kedro", None),
        ("type: CachedDataset, dataset: {type: pandas.CSVDataset, filepath: a}", "csv", "kedro", "a"),
        ("type: PartitionedDataSet, path: p/, dataset: pandas.CSVDataSet", "csv", "pandas", "p/{key}"),
        (
            "type: partitions.IncrementalDataset, path: p, dataset: X, filename_suffix: .json",
            "json",
            "kedro",
            "p/{key}.json",
        ),
    ],
)
def test_classes(sound, keys, format, loader, location):
    dataset = sound(f"a: {{{keys}}}").datasets["a"]
    assert (dataset.format, dataset.loader, dataset.location) == (format, loader, location)


def test_a_class_keeps_the_keys_that_are_its_own(sound):
    model = sound("""
        query: {type: pandas.SQLQueryDataset, sql: "select `a` from db.t where b = '{x}'"}
        api: {type: api.APIDataset, url: "http://localhost", params: {year: 2000}, description: Yields.}
    """)
    assert model.transforms == {}
    assert model.datasets["query"].options == {"sql": "select `a` from db.t where b = '{x}'"}
    assert model.datasets["api"].options == {"url": "http://localhost", "params": {"year": 2000}}
    assert model.datasets["api"].description == "Yields."


def test_our_keys_under_metadata(project, sound):
    project.write("conf/prod/catalog.yml", "b: {type: pandas.ParquetDataset, metadata: {params: {n: 2}}}")
    yaml = """
        a: {type: pandas.CSVDataset, layer: old, metadata: {kedro-viz: {layer: raw}, owner: {name: x}}}
        b: {type: pandas.CSVDataset, metadata: {tags: [t], sql: from a limit $n, params: {n: 1}}}
    """
    model = sound(yaml, "prod")
    assert (model.datasets["a"].layer, model.datasets["a"].owner, model.datasets["b"].tags) == (
        "raw",
        None,
        ("t",),
    )
    assert (model.transforms["b"].inputs, model.transforms["b"].params) == (("a",), {"n": 2})


@pytest.mark.parametrize(
    ("keys", "severity", "meant"),
    [
        ("type: pandas.CSVDataset, filpath: a.csv", "error", "filepath"),
        ("type: my.Own, file_path: a.csv", "warning", "filepath"),
        ("type: pandas.CSVDatset", "warning", "pandas.CSVDataset"),
        ("type: T, metadata: {descripton: x}", "warning", "description"),
    ],
)
def test_near_misses(load, keys, severity, meant):
    [finding] = load(f"a: {{{keys}}}").findings
    assert (finding.severity, finding.hint) == (severity, f"did you mean '{meant}'?")


def test_a_custom_resolver_is_a_warning(project, load):
    model = load("""a: {type: pandas.CSVDataset, filepath: 's3://${vault:BUCKET, "x"}/a.csv'}""")
    assert model.datasets["a"].unresolved == ("the resolver 'vault' is not supported",)
    assert project.run("list").lines == ["a"]


def test_a_factory_is_no_dataset(project):
    project.declare('"c_{x}": {type: external}\ntransforms: {make: {outputs: ["c_{x}"]}}')
    assert "is a factory" in project.run("docs", code=1).err


def test_factories_give_datasets_for_the_names_that_transforms_use(sound):
    model = sound("""
        _catalog: {output_root: out}
        "{name}_csv": {type: csv, filepath: "{name}/{month}.csv", layer: "{name}"}
        transforms: {t: {sql: from raw_csv, outputs: clean_csv}}
    """)
    assert {
        name: (each.location, str(each.partitioning) or None, each.layer)
        for name, each in model.datasets.items()
    } == {
        "clean_csv": ("out/clean/{month}.csv", "month", "clean"),
        "raw_csv": ("raw/{month}.csv", "month", "raw"),
    }


def test_transcoded_names(sound):
    model = sound("x@pandas: {type: T}\nx@spark: {type: T}")
    assert find(model, "x", any_transcoding=True).name == "x@pandas"


def test_metadata_meant_for_another_tool_does_not_stop_the_catalog(load):
    entry = "a: {{type: {}, metadata: {{columns: {{id: An id, n: {{dtype_name: x, {}: true}}}}}}}}"
    model = load(entry.format("pandas.CSVDataset", "unique"))
    assert [each.severity for each in model.findings] == ["warning", "warning"]
    assert model.datasets["a"].columns[0].unique
    for slip in (entry.format("pandas.CSVDataset", "uniqe"), entry.format("csv", "unique")):
        assert "error" in [each.severity for each in load(slip).findings]


@pytest.mark.parametrize("type", ["CSV", "Csv"])
def test_our_types_in_any_letter_case(project, type):
    project.write("data/t.csv", "zip\n02134\n")
    project.declare(f"t: {{type: {type}}}\no: {{type: PARQUET, sql: from t}}\nm: {{type: Memory}}")
    project.run("build")
    assert project.open().load("o").zip.tolist() == ["02134"]
    assert [each["type"] for each in project.run("list", "--format", "json").json] == [
        "csv",
        "parquet",
        "memory",
    ]


@pytest.mark.parametrize("type", ["pandas.CSVDataset", "my.Own", "csv"])
@pytest.mark.parametrize("notes", ["From the shop", "[a, b]", "3", "null"])
def test_metadata_need_not_be_a_mapping(sound, type, notes):
    assert sound(f"a: {{type: {type}, filepath: a.csv, metadata: {notes}}}").datasets["a"].options == {}


@pytest.mark.parametrize(
    "check", ["24h", "true", "[id]", "{min: 1}", "{query: x, severity: warn}", "{severity: error}", "id > 0"]
)
def test_another_tools_checks_stand_beside_ours(load, check):
    model = load(f"a: {{type: pandas.CSVDataset, metadata: {{checks: {{theirs: {check}, ours: from a}}}}}}")
    assert [each.severity for each in model.findings] == ["warning"]
    assert [each.name for each in model.datasets["a"].checks] == ["ours"]


def test_another_tools_words_for_a_column_are_no_typos(load):
    model = load("a: {type: pandas.CSVDataset, metadata: {columns: {id: {dtype: int64, not_null: true}}}}")
    assert [each.severity for each in model.findings] == ["warning", "warning"]


def test_kedro_env_chooses_the_environment_if_nothing_else_does(project, monkeypatch):
    for env in ("base", "local", "prod", "test"):
        project.write(f"conf/{env}/catalog.yml", f"a: {{type: pandas.CSVDataset, filepath: {env}.csv}}")
    project.write("conf/tuned/parameters.yml", "rate: 1")

    def chosen(*options):
        return project.run("list", "--format", "json", *options).json[0]["filepath"]

    for name, file in (
        ("", "local.csv"),
        ("local", "local.csv"),
        ("tuned", "base.csv"),
        ("prod", "prod.csv"),
    ):
        monkeypatch.setenv("KEDRO_ENV", name)
        assert chosen() == file
    monkeypatch.setenv("KEDRO_ENV", "prdo")
    assert "KEDRO_ENV is 'prdo'" in project.run("list", code=None).err
    assert chosen("-e", "test") == "test.csv"
    monkeypatch.setenv("CATALOG_ENV", "test")
    assert chosen() == "test.csv"

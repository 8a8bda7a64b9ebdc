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
        ("type: CSV", "error", "csv"),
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

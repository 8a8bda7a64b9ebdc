import pytest
from internals import Column, Place, find, from_entry

from catalog_core import CatalogError


def test_a_dataset_has_what_was_declared(sound):
    model = sound("""
        products: {type: csv}
        orders:
          type: csv
          filepath: ./data/raw/orders/{month}.csv
          load_args: {sep: ";", skiprows: 2, dayfirst: yes}
          members:
            2026-03: {load_args: {skipfooter: 1}}
          description: Order lines.
          tags: [sales, daily]
          primary_key: [order_id, line]
          columns:
            product_id: {references: products.id, required: true}
            qty: integer
            note:
          checks:
            small: {sql: select * from orders join Products using (id), severity: warning}
    """)
    orders = model.datasets["orders"]
    assert (orders.format, orders.location, str(orders.partitioning) or None) == (
        "csv",
        "data/raw/orders/{month}.csv",
        "month",
    )
    assert orders.options_for(("2026-03",)) == {"sep": ";", "skiprows": 2, "dayfirst": True, "skipfooter": 1}
    assert (orders.tags, orders.primary_key) == (("sales", "daily"), ("order_id", "line"))
    assert orders.columns == (
        Column(
            "product_id", required=True, references=("products", "id"), place=Place("conf/catalog.yml", 12, 5)
        ),
        Column("qty", "integer", place=Place("conf/catalog.yml", 13, 5)),
        Column("note", place=Place("conf/catalog.yml", 14, 5)),
    )
    assert [(each.inputs, each.severity) for each in orders.checks] == [(("orders", "products"), "warning")]
    assert (orders.place.line, orders.origins["filepath"].line) == (2, 4)


@pytest.mark.parametrize(
    ("entry", "location", "placeholder"),
    [
        ("a.b: {type: parquet}", "data/a/b.parquet", None),
        ("a: {type: delta}", "data/a", None),
        ("a: {type: memory}", None, None),
        ("a: {type: table, table_name: t}", None, None),
        ("a: {type: csv, filepath: logs/*.csv}", "logs/{key}.csv", "key"),
        ("a: {type: csv, filepath: 'r[1]?.csv'}", "r[1]?.csv", None),
        (r"a: {type: csv, filepath: data\raw\new.csv}", "data/raw/new.csv", None),
        ("a: {type: csv, filepath: 's3://b//k/../x.csv'}", "s3://b//k/../x.csv", None),
    ],
)
def test_locations(sound, entry, location, placeholder):
    [dataset] = sound(entry).datasets.values()
    assert (dataset.location, str(dataset.partitioning) or None) == (location, placeholder)


def test_text_stays_as_typed(sound):
    model = sound("""
        010:
          type: excel
          description: 1.10
          owner: NO
          tags: [on, 2024-01-31, 1e3]
          load_args: {sheet_name: 01, na_values: [NULL, -999], header: null}
          columns:
            no: {values: [NO, 007, null], min: 010}
            2024: {min: 12:30, max: 2024-01-31}
        step:
          type: csv
          python: m:f
          params: {zip: 02134, country: NO, flag: no, rate: 1e-3, weights: {0: 1}}
    """)
    dataset = model.datasets["010"]
    assert (dataset.description, dataset.owner, dataset.tags) == ("1.10", "NO", ("on", "2024-01-31", "1e3"))
    assert dataset.load_args == {"sheet_name": "01", "na_values": ["NULL", "-999"], "header": None}
    assert [(c.name, c.values, c.min, c.max) for c in dataset.columns] == [
        ("no", ("NO", "007", "null"), 10, None),
        ("2024", None, "12:30", "2024-01-31"),
    ]
    params = {"zip": "02134", "country": "NO", "flag": False, "rate": 0.001, "weights": {0: 1}}
    assert model.transforms["step"].params == sound().transforms["step"].params == params


def test_transforms_and_code_on_datasets(project, sound):
    project.write("conf/transforms/top.sql", "select *\r\nfrom total")
    model = sound("""
        raw: {type: csv}
        total: {type: parquet}
        top: {type: csv, sql_file: conf/transforms/top.sql, refresh: 6h}
        board: {type: external}
        transforms:
          add_up:
            sql: |
              with big as (select * from RAW where n > $least)
              select sum(n) from big
            params: {least: 3}
            outputs: total
          publish: {inputs: [top], outputs: [board]}
    """)
    edges = {name: (each.inputs, each.outputs, each.has_code) for name, each in model.transforms.items()}
    assert edges == {
        "top": (("total",), ("top",), True),
        "add_up": (("raw",), ("total",), True),
        "publish": (("top",), ("board",), False),
    }
    assert model.transforms["top"].refresh == 6 * 3600
    assert model.transforms["add_up"].sql_place == Place("conf/catalog.yml", 8, 7)


def test_templates_and_merged_keys_may_be_overridden(sound):
    model = sound("""
        _csv: &csv {type: csv, owner: sales, load_args: {sep: ";"}}
        _folder: data/raw
        a: {<<: *csv, owner: finance, filepath: "${_folder}/a.csv"}
    """)
    assert list(model.datasets) == ["a"]
    assert (model.datasets["a"].owner, model.datasets["a"].location) == ("finance", "data/raw/a.csv")


def test_a_column_of_a_dotted_dataset(sound):
    model = sound("a.b: {type: csv}\nc: {type: csv, columns: {x: {from: [a.b.d.e]}}}")
    assert model.datasets["c"].columns[0].derived_from == (("a.b", "d.e"),)


def test_the_base_is_read_from_several_files(project, sound):
    project.write("conf/catalog_b.yml", "b: {type: csv}\ntransforms: {one: {inputs: a, outputs: b}}")
    project.write("conf/transforms.yml", "transforms: {two: {inputs: b, outputs: c}}")
    project.write("conf/base/catalog.yml", "c: {type: csv}")
    project.write("conf/catalog.schema.json", '{"title": "not a catalog"}')
    model = sound("a: {type: csv}")
    assert (list(model.datasets), list(model.transforms)) == (["a", "b", "c"], ["one", "two"])


def test_the_project_is_found_from_a_folder_beneath_it(project, monkeypatch):
    project.declare("a: {type: csv, filepath: data/raw/a.csv}")
    monkeypatch.chdir(project.write("data/raw/a.csv", "n\n1\n").parent)
    assert type(project.open()).open()["./a.csv"].name == "a"


def test_a_folder_without_a_project(project):
    assert "no-project" in project.run("validate", code=1).err


def test_a_filepath_stands_for_a_name(project, sound):
    model = sound(
        "a: {type: csv, filepath: raw/a.csv}\n"
        "b: {type: csv, filepath: x/b.csv}\nc: {type: csv, filepath: y/b.csv}"
    )
    assert {find(model, each).name for each in ("raw/a.csv", "a.csv", str(project.root / "raw/a.csv"))} == {
        "a"
    }
    with pytest.raises(CatalogError, match="is the file of 'b' and 'c'"):
        find(model, "b.csv")


def test_an_entry_from_python_is_validated(sound):
    model = sound("a: {type: csv}")
    assert from_entry(model, "a", {"filepath": "b.csv", "load_args": {"skiprows": 1}}).location == "b.csv"
    with pytest.raises(CatalogError, match="did you mean 'sep'"):
        from_entry(model, "a", {"load_args": {"sepp": ";"}})

import pandas as pd
import pytest

from catalog_core import CatalogError


@pytest.fixture
def catalog(project):
    project.write("data/products.csv", "id;price\n007;2.5\n")
    project.write("data/orders/01.csv", "id,qty\n007,4\n")
    project.write(
        "steps.py",
        "def double(products, settings):\n    products['price'] *= settings['by']\n    return products\n",
    )
    project.declare("""
        products: {type: csv, load_args: {sep: ";"}, description: What we sell., columns: {price: {min: 0}}}
        orders: {type: csv, filepath: "data/orders/{month}.csv"}
        settings: {type: yaml}
        customers: {type: table, table_name: customers, credentials: crm}
        revenue:
          type: parquet
          sql: select month, sum(qty * price) as total from orders join products using (id) group by all
        doubled: {type: csv, python: "steps:double", inputs: [products, settings]}
    """)
    catalog = project.open()
    catalog.scan("products", "orders")
    return catalog


def test_a_frame_stands_in_for_load_query_and_run(catalog):
    trial = catalog.override(products=pd.DataFrame({"id": ["007"], "price": [10.0]}))
    assert trial.load("products", as_="polars")["price"].to_list() == [10.0]
    assert trial.query("select price from products").price.tolist() == [10.0]
    assert trial.run("revenue")["revenue"].total.tolist() == [40.0]
    assert catalog.load("products").price.tolist() == [2.5]


def test_a_transform_cannot_change_the_frame_that_was_given(catalog):
    frame = pd.DataFrame({"price": [1.0]})
    trial = catalog.override(products=frame, settings={"by": 2, "type": "linear"})
    assert [trial.run("doubled")["doubled"].price[0] for _ in range(2)] == [2.0, 2.0]
    assert frame.price[0] == 1.0


@pytest.mark.parametrize(
    "orders",
    [
        {"a": pd.DataFrame({"id": ["007"], "qty": [1]}), "b": pd.DataFrame({"id": ["007"], "qty": [2]})},
        pd.DataFrame({"id": ["007", "007"], "qty": [1, 2], "month": ["a", "b"]}),
    ],
)
def test_a_collection_from_a_mapping_or_a_frame_with_its_key(catalog, orders):
    trial = catalog.override(orders=orders)
    assert trial.run("revenue")["revenue"].set_index("month").total.to_dict() == {"a": 2.5, "b": 5.0}
    assert pd.concat(trial.load("orders")).qty.tolist() == [1, 2]
    assert trial.load("orders", key="b").to_dict("list") == {"id": ["007"], "qty": [2]}
    assert (trial.exists("orders", key="a"), trial.exists("orders", key="01")) == (True, False)


def test_a_path_keeps_the_options_and_the_indexed_types(project, catalog):
    path = project.write("tests/sample.csv", "id;price\n12;1\n")
    for given in (path, "tests/sample.csv"):
        assert catalog.override(products=given).load("products").id.tolist() == ["12"]


def test_a_path_or_an_entry_may_be_of_another_type(project, catalog):
    project.write("sample.jsonl", '{"id": "x"}\n')
    project.write("sample.dat", "id|n\ny|1\n")
    entry = {"type": "csv", "filepath": "sample.dat", "load_args": {"sep": "|"}}
    trial = catalog.override(customers="sample.jsonl").override({"products": entry})
    assert trial.query("select id from customers union all select id from products").id.tolist() == ["x", "y"]


def test_contracts_are_checked_on_what_is_given(catalog):
    trial = catalog.override(products=pd.DataFrame({"id": ["1"], "price": [-1.0]}))
    assert [each.column for each in trial.check("products") if each.severity == "error"] == ["price"]


def test_nothing_real_is_written(project, catalog):
    def files():
        return {
            path: path.read_bytes() for top in ("conf", "data") for path in (project.root / top).rglob("*.*")
        }

    before, trial = files(), catalog.override(products=project.write("other.csv", "id;price;more\n007;1;2\n"))
    trial.run("revenue")
    trial.scan("products")
    with pytest.raises(CatalogError):
        trial.save("revenue", pd.DataFrame({"total": [1]}))
    assert files() == before
    assert list(catalog.load("products").columns) == ["id", "price"]


def test_an_unknown_name_is_refused_at_once(catalog):
    with pytest.raises(CatalogError, match="did you mean 'products'"):
        catalog.override(product=pd.DataFrame())


def test_an_entry_describes_what_overrides_it(project, catalog):
    project.write("other.csv", "id;price;size\n1;1;1\n2;2;2\n3;3;3\n")
    held = catalog.override(products=pd.DataFrame({"id": ["1", "2"], "price": 1.5}))["products"]
    assert (held.rows, held.path, held.description) == (2, None, "What we sell.")
    moved = catalog.override(products="other.csv")["products"]
    assert (moved.rows, moved.path, moved.columns[-1].name) == (3, project.root / "other.csv", "size")
    assert catalog.override(settings={"by": 2})["settings"].rows is None
    assert catalog["products"].rows == 1

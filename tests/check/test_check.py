"""`check` as a team meets it: environments, a fresh clone, selection and ignoring."""

import shutil

import pytest
from projects import Project

SHOP = """
    products:
      type: csv
      filepath: data/products.csv
      layer: raw
      columns:
        id: {required: true, unique: true}
    stock: {type: csv, filepath: data/stock.csv}
    prices:
      type: parquet
      sql: select id, price * 2 as gross from products
      columns: {gross: {min: 0}}
    top: {type: csv, sql: select max(gross) as best from prices}
"""


@pytest.fixture
def shop(project):
    project.declare(SHOP)
    project.write(
        "conf/prod/catalog.yml", "_catalog: {output_root: prod}\nproducts: {filepath: prod/p.csv}\n"
    )
    project.write("conf/staging/catalog.yml", "_catalog: {extends: prod, output_root: staging}\n")
    for file in ("data/products.csv", "prod/p.csv", "data/stock.csv"):
        project.write(file, "id,price\na,1.5\nb,2.5\n")
    for env in (None, "prod", "staging"):
        project.open(env).scan()
    return project


def places(project, *options, code=1):
    found = project.run("check", "--format=json", *options, code=code).json
    return [(each["file"], each["line"]) for each in found if each["severity"] == "error"]


def rules(project, *names, env=None, **options):
    return [each.rule for each in project.open(env, allow_errors=True).check(*names, **options)]


def edit(project, file, old, new):
    assert old in project.read(file)
    project.write(file, project.read(file).replace(old, new))


def test_a_misspelt_override_fails(shop):
    edit(shop, "conf/prod/catalog.yml", "products:", "prodcuts:")
    assert places(shop, "--no-data") == [("conf/prod/catalog.yml", 2)]


def test_a_renamed_source_column_fails(shop):
    edit(shop, "data/products.csv", "price", "cost")
    assert set(places(shop)) == {("conf/catalog.yml", 1)}
    shop.run("scan")
    assert ("conf/catalog.yml", 10) in places(shop, "--no-data")


def test_a_duplicate_key_value_fails(shop):
    edit(shop, "data/products.csv", "b,", "a,")
    assert places(shop) == [("data/products.csv", 3)]
    assert places(shop, "-e", "prod", code=0) == places(shop, "--no-data", code=0) == []


def test_a_dataset_in_one_environment_fails(shop):
    edit(shop, "conf/staging/catalog.yml", "staging}\n", "staging}\nextra: {type: csv}\n")
    assert places(shop, "--no-data") == [("conf/staging/catalog.yml", 2)]


def test_a_fresh_clone_passes_and_is_left_as_it_was(shop, tmp_path):
    shop.run("build")
    shop.write(".gitignore", "data/prices.parquet\ndata/top.csv\n")
    shop.commit()
    shop.git("clone", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    assert clone.run("check", "--strict").out == "all checks passed\n"
    assert clone.git("status", "--porcelain", "--ignored") == "!! .catalog/\n"


def test_more_rows_and_emptier_columns_are_no_drift(shop):
    shop.write("data/stock.csv", "id,price\n1,\n2,\n3,\n")
    assert rules(shop) == []


def test_a_query_gives_its_columns_today(shop):
    shop.run("build")
    edit(shop, "conf/catalog.yml", "as gross", "as total")
    assert sorted(rules(shop, data=False)) == ["missing-column", "unknown-column"]
    edit(shop, "conf/catalog.yml", "gross", "total")
    assert rules(shop, data=False) == []
    assert rules(shop) == ["outdated-output"]


def test_a_finding_comes_once_and_names_its_environments(shop):
    edit(shop, "conf/catalog.yml", "layer: raw", "layr: raw")
    edit(shop, "conf/prod/catalog.yml", "p.csv}", "p.csv, ownr: me}")
    everywhere, in_prod = (each.message for each in shop.open(allow_errors=True).check())
    assert "(in " not in everywhere
    assert in_prod.endswith("(in 'prod' and 'staging')")


def test_broken_yaml_is_not_taken_for_missing_datasets(shop):
    shop.declare("products: [")
    assert len(set(rules(shop)) & {"stale-entry", "environment-dataset"}) == 0
    shop.run("check", code=1)


def test_an_unscanned_environment_has_the_columns_of_the_one_beneath(shop):
    (shop.root / "conf/index.staging.json").unlink()
    edit(shop, "conf/staging/catalog.yml", "staging}\n", "staging}\ntop: {sql: select cost from products}\n")
    assert rules(shop, data=False) == ["unknown-column", "not-scanned"]


def test_local_is_left_out_of_the_comparison(shop):
    shop.write("conf/local/catalog.yml", "mine: {type: memory}\n")
    assert rules(shop) == rules(shop, env="prod") == []


def test_a_factory_stands_for_a_dataset_that_only_one_environment_spells_out(project):
    project.declare('"{name}_csv": {type: csv, filepath: "data/{name}.csv"}\n')
    project.write("conf/prod/catalog.yml", "big_csv: {type: csv, filepath: big.csv}\n")
    assert "environment-dataset" not in rules(project, data=False)


def test_fixed_data_outweighs_the_nulls_in_the_index(shop):
    edit(shop, "data/products.csv", "b,", ",")
    shop.run("scan")
    assert rules(shop) == rules(shop, data=False) == ["required"]
    edit(shop, "data/products.csv", "\n,", "\nb,")
    assert rules(shop) == []


def test_a_damaged_index_is_a_finding_among_the_others(shop):
    shop.write("conf/index.prod.json", "{")
    edit(shop, "data/products.csv", "b,", "a,")
    assert rules(shop) == ["corrupt-index", "unique"]


def test_selection_and_views(shop):
    edit(shop, "data/products.csv", "b,", "a,")
    (shop.root / "data/stock.csv").unlink()
    assert rules(shop, "stock") == ["missing-data"]
    assert (
        rules(shop, layer="raw") == [each.rule for each in shop.open().filter("^prod").check()] == ["unique"]
    )
    shop.run("check", "--match", "nothing")
    assert "did you mean 'stock'" in shop.run("check", "stokc", code=1).text


def test_a_selected_dataset_is_not_passed_because_its_reference_is_missing(shop):
    edit(shop, "conf/catalog.yml", "unique: true", "references: stock.id")
    (shop.root / "data/stock.csv").unlink()
    assert rules(shop, "products") == rules(shop) == ["missing-data"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("layer: raw", "ignore: [unique]"), ("stock:", "_catalog: {ignore: [unique]}\nstock:")],
)
def test_ignoring(shop, old, new):
    edit(shop, "data/products.csv", "b,", "a,")
    shop.run("check", "--ignore", "unique")
    edit(shop, "conf/catalog.yml", old, new)
    assert rules(shop) == []


def test_ignoring_on_one_dataset_spares_no_other(shop):
    edit(shop, "conf/catalog.yml", "layer: raw", "ignore: [missing-data]")
    shutil.rmtree(shop.root / "data")
    assert [each.dataset for each in shop.open().check()] == ["stock"]


def test_a_misspelt_rule_on_the_command_line_gets_a_suggestion(shop):
    assert "did you mean 'shared-path'?" in shop.run("check", "--ignore", "shared_paths", code=1).out


def test_no_data_runs_no_code_and_opens_no_store(project):
    project.write("steps.py", "open('ran', 'w')\ndef keys(): return ['a']\ndef step(x): return x\n")
    project.declare("""
        days: {type: csv, filepath: "nowhere://days/{day}.csv", keys: "steps:keys"}
        out: {type: csv, python: "steps:step", inputs: [days]}
    """)
    project.run("check", "--no-data")
    assert not (project.root / "ran").exists()


def test_a_plain_kedro_repository_passes_until_a_source_is_gone(project):
    project.write(
        "conf/base/catalog.yml",
        """
        cars: {type: pandas.CSVDataset, filepath: data/01_raw/cars.csv}
        table: {type: pandas.ParquetDataset, filepath: data/03_primary/table.parquet, versioned: true}
        plot: {type: plotly.JSONDataset, filepath: data/08_reporting/plot.json}
        feed: {type: api.APIDataset, url: "nowhere://feed"}
        split: {type: MemoryDataset}
        """,
    )
    project.write("conf/local/.gitkeep", "")
    cars = project.write("data/01_raw/cars.csv", "id\n1\n")
    project.run("check", "--strict")
    cars.unlink()
    assert places(project) == [("conf/base/catalog.yml", 1)]

import pytest
from internals import patch

from catalog_core import CatalogError

NAMES = ["raw_trucks", "scooters", "raw_boats", "Clean_Trucks", "truck_report"]


@pytest.fixture
def fleet(project):
    entries = (f"{name}:\n  type: pandas.CSVDataSet\n  filepath: data/{name}.csv\n" for name in NAMES)
    project.declare("".join(entries))
    return project


@pytest.mark.parametrize(
    ("regex", "names"),
    [
        ("truck", ["raw_trucks", "Clean_Trucks", "truck_report"]),
        ("^truck", ["truck_report"]),
        ("trucks$", ["raw_trucks", "Clean_Trucks"]),
        ("raw.*ts", ["raw_boats"]),
        ("boat|scoot", ["scooters", "raw_boats"]),
        ("", NAMES),
        ("plane", []),
    ],
)
def test_a_regex_chooses_names_in_declared_order(fleet, regex, names):
    assert fleet.run("list", regex).lines == names
    assert fleet.open().list(regex) == names


def test_json_gives_type_and_filepath(fleet):
    expected = [{"name": "scooters", "type": "pandas.CSVDataSet", "filepath": "data/scooters.csv"}]
    assert fleet.run("list", "scoot", "--format", "json").json == expected


def test_missing_keeps_those_without_data(fleet):
    fleet.write("data/raw_trucks.csv", "id\n1\n")
    assert fleet.run("list", "^raw", "--missing").lines == ["raw_boats"]


@pytest.mark.parametrize("regex", ["raw_(trucks", "*.csv", "a{99999999999999999999}"])
def test_a_bad_regex_is_explained(fleet, regex, snapshot):
    assert fleet.run("list", regex, code=1).err == snapshot


def test_a_regex_that_would_never_end_is_stopped(project, monkeypatch):
    patch(monkeypatch, "regex_seconds", 0.1)
    project.declare(f"{'a' * 60}b: {{type: external}}")
    with pytest.raises(CatalogError, match="was stopped"):
        project.open().list("(a+)+$")
    assert len(project.open().list("a+b")) == 1


@pytest.mark.parametrize("others", [0, 150])
def test_filters_narrow_each_other_and_repeats_widen(project, others):
    project.declare(
        "a: {type: csv, layer: raw, owner: Sales Team, tags: [daily]}\n"
        "b: {type: pandas.CSVDataset, filepath: b.csv, layer: mart, columns: {x: {tags: [daily]}}}\n"
        "c: {type: parquet, layer: raw}\n" + "".join(f"x{n}: {{type: external}}\n" for n in range(others))
    )
    assert project.run("list", "--type", "csv").lines == ["a", "b"]
    assert project.run("list", "--type", "csv", "--layer", "raw").lines == ["a"]
    assert project.run("list", "--layer", "mart", "--layer", "RAW", "--match", "[bc]").lines == ["b", "c"]
    assert project.run("list", "--owner", "sales team").lines == ["a"]
    assert project.run("list", "--tag", "daily").lines == ["a", "b"]
    project.declare(project.read("conf/catalog.yml").replace("layer: mart", "layer: raw"))
    assert project.run("list", "--layer", "raw").lines == ["a", "b", "c"]


def test_patterns_lists_the_factories(project):
    project.declare('a: {type: csv}\n"{name}_csv": {type: pandas.CSVDataset, filepath: "data/{name}.csv"}\n')
    assert project.run("list").lines == ["a"]
    assert project.run("list", "--patterns").lines == ["{name}_csv"]

import shutil
import subprocess
import sys

import pytest
import yaml

FILE = "conf/base/transforms.yml"
NODES = """
import pandas as pd

def clean(trips: pd.DataFrame, least):
    return trips[trips.km >= least]

def scale(factor, trips, offset):
    return trips.assign(km=trips.km * factor + offset)

def halves(trips):
    return trips[:1], trips[1:]

def extremes(*, table, options):
    return {"low": {"km": int(table.km.min())}, "high": {**options, "km": int(table.km.max())}}

def describe(*values):
    return [repr([len(each) if hasattr(each, "km") else each for each in values])]

def by_city(trips):
    parts = {city: (lambda rows=rows: rows) for city, rows in trips.groupby("city")}
    return parts, {"städte": len(parts), 1: 2}

def total(parts):
    assert type(parts) is dict
    return {key: lambda load=load: str(load().km.sum()) for key, load in parts.items()}

def joined(parts):
    return pd.concat([load() for load in parts.values()])

def times(table, by):
    return table.assign(km=table.km * by)

def each_trip(trips):
    for at in range(len(trips)):
        yield {str(at): lambda: trips[at:][:1]}

def announce(trips):
    with open("announced.txt", "w") as file:
        file.write(str(len(trips)))
"""
PIPELINE = """
from functools import partial
from kedro.pipeline import node, pipeline
from .nodes import *

def create_pipeline(**kwargs):
    scaling = pipeline([
        node(scale, ["params:factor", "tidy", "params:offset"], "scaled_csv", name="scale"),
        node(lambda table: table.tail(1), "scaled_csv", "last_csv"),
    ])
    return pipeline([
        node(clean, ["trips", "params:limits.least"], "tidy"),
        node(halves, "tidy", ["first_csv", "rest_csv"]),
        node(extremes, {"options": "params:limits", "table": "tidy"},
             {"high": "high_yaml", "low": "low_json"}),
        node(describe, ["tidy", "parameters", "first_csv"], ["summary"]),
        node(by_city, "tidy", ["cities", "count_json"]),
        node(lambda table: table.to_dict("records"), "tidy", "records_json"),
        node(lambda records: records[::-1] + [type(records).__name__], "records_json", "back_json"),
        node(each_trip, "tidy", "singles"),
        node(total, "cities", "totals"),
        node(joined, "cities", "joined_csv"),
        node(partial(times, by=2), "tidy", "doubled_csv", name="double"),
        node(lambda table: announce(table), "tidy", None),
    ]) + sum(pipeline(scaling, namespace=each, inputs={"tidy"}) for each in ("a", "b"))
"""
REGISTRY = """
from kedro.framework.project import find_pipelines
from kedro.pipeline import node, pipeline

def register_pipelines():
    found = find_pipelines()
    found["__default__"] = sum(found.values()) + pipeline([node(lambda t: t.head(2), "trips", "top_csv")])
    found["other"] = pipeline([node(lambda t: t, "trips", "top_csv", name="whole")])
    return found
"""
CATALOG = """
trips: {type: pandas.CSVDataset, filepath: trips.csv}
summary: {type: text.TextDataset, filepath: data/summary.txt}
cities: &parts
  {type: partitions.PartitionedDataset, path: data/cities, dataset: pandas.CSVDataset, filename_suffix: .csv}
singles: {<<: *parts, path: data/singles}
totals: {<<: *parts, path: data/totals, dataset: text.TextDataset, filename_suffix: .txt}
"{name}_csv": {type: pandas.CSVDataset, filepath: "data/{name}.csv"}
high_yaml: {type: yaml.YAMLDataset, filepath: data/high.yml}
"{name}_json": {type: json.JSONDataset, filepath: "data/{name}.json"}
"""
PARAMETERS = "limits: {least: 2}\na: {factor: 2, offset: 1}\nb: {factor: 10, offset: 0.5}\n"
TRIPS = "city,km\nOslo,1\nOslo,4\nOslo-East,7\nRome,9\n"


@pytest.fixture
def fleet(project):
    from kedro import __version__

    files = {
        "pyproject.toml": '[tool.kedro]\npackage_name = "fleet"\nproject_name = "F"\n'
        f'kedro_init_version = "{__version__}"\n',
        "src/fleet/__init__.py": "",
        "src/fleet/settings.py": "class Audit: ...\nHOOKS = (Audit(),)\n",
        "src/fleet/pipeline_registry.py": REGISTRY,
        "src/fleet/pipelines/__init__.py": "",
        "src/fleet/pipelines/main/__init__.py": "from .pipeline import create_pipeline\n",
        "src/fleet/pipelines/main/nodes.py": NODES,
        "src/fleet/pipelines/main/pipeline.py": PIPELINE,
        "conf/local/.gitkeep": "",
        "conf/base/catalog.yml": CATALOG,
        "conf/base/parameters.yml": PARAMETERS,
        "trips.csv": TRIPS,
    }
    for path, text in files.items():
        project.write(path, text)
    return project


def outputs(project):
    files = [*(project.root / "data").rglob("*.*"), project.root / "announced.txt"]
    return {each.relative_to(project.root).as_posix(): each.read_bytes() for each in files}


def test_a_build_gives_the_files_that_kedro_gives(fleet):
    pytest.importorskip("kedro_datasets")
    fleet.run("import", "kedro", "--runnable")
    subprocess.run([sys.executable, "-m", "kedro", "run"], cwd=fleet.root, check=True)
    kedros = outputs(fleet)
    shutil.rmtree(fleet.root / "data")
    (fleet.root / "announced.txt").unlink()
    assert "logging configuration" not in fleet.spawn("build").text
    assert outputs(fleet) == kedros


def test_the_import_follows_the_pipelines_and_a_build_runs_what_changed(fleet):
    notes = fleet.run("import", "kedro", "--runnable").text
    assert "the hook Audit is not run" in notes
    assert "the node 'whole' makes 'top_csv' too" in notes
    imported = fleet.read(FILE)
    assert yaml.safe_load(imported)["transforms"]["a.scale"] == {
        "python": "fleet.pipelines.main.nodes:scale",
        "call": "kedro",
        "inputs": {"trips": "tidy"},
        "params": {"factor": "${params:a.factor}", "offset": "${params:a.offset}"},
        "outputs": ["a.scaled_csv"],
        "tags": ["main"],
    }

    fleet.run("build")
    assert fleet.read("data/totals/Oslo-East.txt") == "7"
    assert fleet.read("announced.txt") == "3"
    assert not fleet.open().build().ran
    fleet.write("conf/base/parameters.yml", PARAMETERS.replace("0.5", "0.25"))
    ran = fleet.run("build").text
    assert "b.scale" in ran
    assert "a.scale" not in ran

    path = "src/fleet/pipelines/main/pipeline.py"
    fleet.write(path, PIPELINE.replace("by=2", "by=3"))
    fleet.write("trips.csv", TRIPS.replace("Rome", "Bern"))
    fleet.run("build")
    assert fleet.read("data/doubled.csv").endswith("Bern,27\n")
    assert {"data/cities/Rome.csv", "data/cities/Bern.csv"} <= outputs(fleet).keys()

    fleet.write(path, PIPELINE.replace("limits.least", "a.factor"))
    fleet.run("import", "kedro", "--check", code=1)
    fleet.run("import", "kedro")
    assert fleet.read(FILE) == imported.replace("limits.least", "a.factor")


def with_node(fleet, node, parameters="{}", catalog=CATALOG):
    start = PIPELINE.partition("    scaling =")[0]
    fleet.write("src/fleet/pipelines/main/pipeline.py", f"{start}    return pipeline([{node}])\n")
    fleet.write("conf/base/parameters.yml", parameters)
    fleet.write("conf/base/catalog.yml", catalog)
    fleet.run("import", "kedro", "--runnable")


def test_parameters_arrive_as_kedro_gives_them(fleet):
    fleet.write("conf/local/credentials.yml", "depot: {password: hunter2222}")
    parameters = """
a: {credentials: depot}
b: {credentials: undefined}
weights: {0.5: 1, true: 2, 3: 3, '0.25': 4, rest: [{false: 5}]}
"""
    with_node(fleet, 'node(describe, ["parameters"], ["summary"])', parameters)
    fleet.run("build")
    assert fleet.read("data/summary.txt") == repr([yaml.safe_load(parameters)])
    assert not fleet.open().build().ran


def test_a_node_may_return_pyplot_itself(fleet):
    pytest.importorskip("matplotlib")
    draw = """
def draw():
    import matplotlib.pyplot as plt
    plt.switch_backend("agg")
    plt.plot([1, 2])
    return plt
"""
    fleet.write("src/fleet/pipelines/main/nodes.py", draw)
    catalog = CATALOG + "chart: {type: matplotlib.MatplotlibDataset, filepath: chart.png}"
    with_node(fleet, 'node(draw, None, "chart")', catalog=catalog)
    fleet.run("build")
    assert (fleet.root / "chart.png").read_bytes().startswith(b"\x89PNG")

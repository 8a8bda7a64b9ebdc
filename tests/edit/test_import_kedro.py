import subprocess
import sys

import pytest
import yaml

FILE = "conf/base/transforms.yml"
REGISTRY = """\
from kedro.pipeline import Node, Pipeline


def clean(*tables):
    return tables[0]


def split(table, *more):
    return table, table


def register_pipelines():
    main = Pipeline([{nodes}])
    return {{"__default__": main, "again": main, {more}}}
"""
NODES = [
    'Node(clean, ["trips", "params:limit"], "tidy", name="tidy_up")',
    'Node(split, ["tidy", "parameters"], ["train", "_test"])',
    'Node(clean, ["train", "_test"], "model_csv", name="fit")',
    'Node(clean, "tidy", "wide@pandas")',
    'Node(clean, "wide@spark", None)',
]
KEDROS_VIEW = """
from pathlib import Path
from kedro.framework.session import KedroSession
from kedro.framework.startup import bootstrap_project
bootstrap_project(Path.cwd())
with KedroSession.create() as session:
    Path("names.txt").write_text(" ".join(sorted(session.load_context().config_loader["catalog"])))
"""


def register(project, nodes, more=""):
    project.write("src/fleet/pipeline_registry.py", REGISTRY.format(nodes=", ".join(nodes), more=more))


@pytest.fixture
def fleet(project):
    from kedro import __version__

    project.write(
        "pyproject.toml",
        f'[tool.kedro]\npackage_name = "fleet"\nproject_name = "F"\nkedro_init_version = "{__version__}"\n',
    )
    for empty in ["src/fleet/__init__.py", "src/fleet/settings.py", "conf/local/.gitkeep"]:
        project.write(empty, "")
    project.write("conf/base/parameters.yml", "limit: 3\n")
    project.write(
        "conf/base/catalog.yml",
        """
        trips: {type: pandas.CSVDataset, filepath: data/trips.csv}
        wide@pandas: {type: pandas.ParquetDataset, filepath: data/wide.parquet}
        wide@spark: {type: spark.SparkDataset, filepath: data/wide.parquet}
        "{name}_csv": {type: pandas.CSVDataset, filepath: "data/{name}.csv"}
        """,
    )
    register(project, NODES)
    return project


def test_pipelines_become_lineage_that_kedro_does_not_see(fleet, snapshot):
    register(fleet, NODES, '"other": Pipeline([Node(clean, "spare", "train")])')
    fleet.run("import", "kedro")
    assert fleet.read(FILE) == snapshot
    assert fleet.open().upstream("model_csv") == {"trips", "tidy", "train", "kedro._test", "spare"}
    assert fleet.run("check", "--no-data").code == 0
    subprocess.run([sys.executable, "-c", KEDROS_VIEW], check=True, capture_output=True)
    assert fleet.read("names.txt") == "trips wide@pandas wide@spark {name}_csv"
    written = fleet.read(FILE)
    fleet.run("import", "kedro")
    assert fleet.read(FILE) == written


def test_check_fails_until_the_pipelines_are_imported(fleet):
    assert "outdated-import" in fleet.run("import", "kedro", "--check", code=1).err
    assert not (fleet.root / FILE).exists()
    fleet.run("import", "kedro")
    assert "up to date" in fleet.run("import", "kedro", "--check").out


def test_a_second_import_follows_the_code_and_keeps_what_people_wrote(fleet):
    fleet.run("import", "kedro")
    text = fleet.read(FILE)
    for key, addition in [
        ("  tidy_up", "    owner: fleet  # ask first"),
        ("  fit", "    description: Fits it."),
    ]:
        text = text.replace(f"{key}:\n", f"{key}:\n{addition}\n")
    text = text.replace("transforms:\n", "transforms:\n  publish: {inputs: [train], outputs: [board]}\n")
    fleet.write(FILE, f"{text}\nboard: {{type: external}}  # ours\n")
    fleet.write("conf/base/catalog_more.yml", "tidy: {type: pandas.CSVDataset, filepath: tidy.csv}")
    register(
        fleet,
        ['Node(clean, ["trips", "zones"], "tidy", name="neaten")', 'Node(clean, None, "zones", name="z")'],
    )

    assert "'fit' is no longer imported" in fleet.run("import", "kedro").err

    text, tags = fleet.read(FILE), {"tags": ["again"]}
    assert yaml.safe_load(text) == {
        "transforms": {
            "publish": {"inputs": ["train"], "outputs": ["board"]},
            "neaten": {"owner": "fleet", "inputs": ["trips", "zones"], "outputs": ["tidy"], **tags},
            "z": {"outputs": ["zones"], **tags},
        },
        "train": {"type": "external"},
        "board": {"type": "external"},
        "zones": {"type": "memory"},
    }
    assert all(each in text for each in ["# ask first", "# ours", "description: Fits it."])
    assert fleet.open().downstream("zones") == {"tidy"}


OLD = """\
# Lineage from Kedro's pipelines, and the datasets that they keep in memory. Kedro does not read this file.
# `catalog import kedro` keeps the marked entries up to date, and leaves alone whatever you add.

transforms:
  tidy_up:  # imported from Kedro, and slow
    tags: nightly
    inputs: [trips, gone]
    outputs: [tidy]

  split:
    inputs: [trips]
    outputs: [train, kedro._test]

  dropped:  # imported from Kedro
    inputs: [gone]

tidy:  # imported from Kedro
  type: memory
  owner: fleet

gone:  # imported from Kedro
  type: external

train:  # imported from Kedro
  type: csv

kedro._test:  # imported from Kedro
  type: memory
"""


def test_a_file_of_the_first_release_imports_again_and_tags_follow_kedro_beside_ones_own(fleet):
    fleet.write(FILE, OLD)
    for tag in ("prep", "first"):
        register(fleet, [NODES[0].replace("name=", f"tags='{tag}', name="), NODES[1]])
        fleet.run("import", "kedro")
        assert yaml.safe_load(fleet.read(FILE)) == {
            "transforms": {
                "tidy_up": {"inputs": ["trips"], "outputs": ["tidy"], "tags": [tag, "again", "nightly"]},
                "split": {"inputs": ["trips"], "outputs": ["train", "kedro._test"]},
            },
            "tidy": {"type": "memory", "owner": "fleet"},
            "train": {"type": "csv"},
            "kedro._test": {"type": "memory"},
        }
    assert "and slow" in fleet.read(FILE)
    assert fleet.open().list(tag="first") == ["tidy"]
    (fleet.root / "conf/transforms/kedro/imported.json").unlink()
    assert "imported.json is missing" in fleet.run("import", "kedro", code=1).err


def test_a_transform_that_people_wrote_keeps_its_output(fleet):
    fleet.write(FILE, b"transforms:\r\n    mine: {inputs: [tidy], outputs: [model_csv]}\r\n")
    assert "here your 'mine' does" in fleet.run("import", "kedro").err
    assert fleet.open().upstream("model_csv") == {"tidy", "trips"}
    assert b"\r\n    tidy_up:" in (fleet.root / FILE).read_bytes()


def test_a_pipeline_that_does_not_load_is_reported_and_not_left_out(fleet):
    fleet.write(
        "src/fleet/pipeline_registry.py",
        "from kedro.framework.project import find_pipelines as register_pipelines\n",
    )
    fleet.write("src/fleet/pipelines/__init__.py", "")
    fleet.write("src/fleet/pipelines/science/__init__.py", "import not_installed\n")
    assert "No module named 'not_installed'" in fleet.run("import", "kedro", code=1).err
    assert not (fleet.root / FILE).exists()


def test_another_kind_of_project_is_refused(project):
    project.declare("a: {type: csv}")
    assert "not a Kedro project" in project.run("import", "kedro", code=1).err

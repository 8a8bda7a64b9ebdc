"""`stored_by_0_1_0` is the example of commit 7e826b0, as that commit built it. Never edit it."""

import json
import shutil
from pathlib import Path

import pandas as pd

STORED = Path(__file__).parent / "stored_by_0_1_0"


def tables(root):
    readers = {".csv": pd.read_csv, ".parquet": pd.read_parquet}
    files = (each for each in (root / "data").rglob("*") if each.suffix in readers)
    return {each.relative_to(root): readers[each.suffix](each) for each in files}


def test_a_project_of_0_1_0_opens_whole_and_builds_the_same_data(project):
    shutil.copytree(STORED, project.root, dirs_exist_ok=True)
    for name, stored in json.loads(project.read("conf/index.json"))["datasets"].items():
        shown = project.run("show", name, "--format", "json").json
        assert shown["rows"] == stored["rows"]
        assert [(each["name"], each["type"]) for each in shown["columns"]] == [
            (each["name"], each["type"]) for each in stored["columns"]
        ]
    project.run("check", "--strict")
    assert len(project.run("build", "--format", "json").json["ran"]) == 12
    before, after = tables(STORED), tables(project.root)
    assert before.keys() == after.keys()
    for path, table in before.items():
        pd.testing.assert_frame_equal(after[path], table)

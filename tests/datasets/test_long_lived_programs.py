"""A program that runs for long piles up neither temporary files nor open ones."""

import gc
import json
import os
import sys
import tempfile

import pandas as pd
import pytest


@pytest.fixture
def left(tmp_path, monkeypatch):
    """A function for the contents of the files in the temporary folder."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr("catalog_core.util.temporary._kept", {})  # Earlier tests kept equal files.

    def contents():
        gc.collect()
        return sorted(each.read_bytes() for each in folder.rglob("*") if each.is_file())

    return contents


@pytest.fixture
def bucket(project, s3):
    s3.put({"a.csv": "n\n1\n", "model/weights.txt": "1", "model/more/bias.txt": "2"})
    project.write("conf/credentials.yml", json.dumps({"bucket": s3.credentials}))
    project.declare(f"""
        table: {{type: csv, filepath: "{s3.url}/a.csv", credentials: bucket}}
        file: {{type: file, filepath: "{s3.url}/a.csv", credentials: bucket}}
        folder: {{type: folder, filepath: "{s3.url}/model", credentials: bucket}}
        kedro: {{type: pandas.CSVDataset, filepath: "{s3.url}/a.csv", credentials: bucket}}
    """)
    return project.open()


@pytest.mark.parametrize(
    ("name", "as_", "files"),
    [("table", "path", 1), ("file", None, 1), ("folder", None, 2), ("kedro", None, 0)],
)
def test_remote_data_that_is_loaded_again_is_not_kept_again(bucket, left, name, as_, files):
    for _ in range(3):
        bucket.load(name, as_=as_)
    assert len(left()) == files


def test_a_copy_stays_as_it_was_and_one_that_was_altered_is_not_given_again(bucket, s3, left):
    first = bucket.load("file")
    s3.put({"a.csv": "n\n2\n"})
    bucket.load("file").write_text("altered")
    bucket.load("file").unlink()
    assert (first.read_text(), bucket.load("file").read_text()) == ("n\n1\n", "n\n2\n")


def test_the_rows_of_an_object_are_kept_once(project, left):
    project.declare("metrics: {type: json, filepath: metrics.json}")
    project.write("metrics.json", '{"auc": 1}')
    queries = [project.open().select("from metrics") for _ in range(3)]
    assert len(left()) == 1 and list(queries[0].rows()) == [(1,)]


def test_an_override_is_kept_only_if_its_path_is_asked_for(project, left):
    project.declare("a: {type: csv, filepath: a.csv}")
    catalog = project.open().override(a=pd.DataFrame({"n": [1]}))
    catalog.profile("a")
    assert not left()
    paths = [catalog.load("a", as_="path") for _ in range(3)]
    assert left() == [paths[0].read_bytes()]


def test_what_a_command_writes_for_run_is_kept_only_if_it_is_given_as_a_path(project, left):
    project.write("write.py", "import sys\nopen(sys.argv[1], 'w').write('n\\n' + sys.argv[2])\n")
    project.declare(f"""
        table: {{type: csv, cmd: ['{sys.executable}', write.py, '{{table}}', '1']}}
        file: {{type: file, filepath: file.txt, cmd: ['{sys.executable}', write.py, '{{file}}', '2']}}
    """)
    for _ in range(2):
        table, file = (project.open().run(name)[name] for name in ("table", "file"))
    assert list(table.n) == [1] and left() == [file.read_bytes()] == [b"n\n2"]


def test_a_catalog_that_is_dropped_leaves_no_file_open(project):
    project.declare("""
        a: {type: csv, filepath: a.csv}
        b: {type: parquet, sql: from a}
    """)
    gc.disable()
    try:
        counts = []
        for number in range(4):
            project.write("a.csv", f"n\n{number}\n")
            assert project.open().build().ok and len(project.open().query("from b")) == 1
            counts.append(len(os.listdir("/dev/fd")))
    finally:
        gc.enable()
    assert counts[-1] <= counts[1]

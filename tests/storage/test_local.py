import os
import pickle
import subprocess
import sys

import pytest
from storage.stores import keys, parquet, refusal, rows, save, storage


def test_each_spelling_of_a_path_is_one_location(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.root))
    file = project.write("my data/a.csv", "x")
    spellings = [
        "my data/a.csv",
        "./my data//b/../a.csv",
        str(file),
        file.as_uri(),
        f"file://{file}",
        "~/my data/a.csv",
    ]
    found = {part.location for each in spellings for part in storage(project, "csv", each).files()}
    assert found == {storage(project, "csv", each).location() for each in spellings} == {"my data/a.csv"}


def test_links_are_followed_and_loops_end(project):
    project.write("real/a.csv", "x")
    project.write("d/b.csv", "x")
    (project.root / "d/linked").symlink_to("../real")
    (project.root / "d/loop").symlink_to(".")
    store = storage(project, "csv", "d/{key}.csv")
    assert keys(store) == ["b", "linked/a"]


def test_a_write_goes_through_a_link(project):
    project.write("real/a.csv", "old")
    (project.root / "a.csv").symlink_to("real/a.csv")
    save(storage(project, "csv", "a.csv"), "new")
    assert (project.root / "a.csv").is_symlink()
    assert project.read("real/a.csv") == "new"


def test_a_partition_whose_link_is_broken_is_not_dropped(project):
    project.write("d/a.csv", "x")
    (project.root / "d/unrelated.txt").symlink_to("nowhere")
    store = storage(project, "csv", "d/{key}.csv")
    assert keys(store) == ["a"]
    (project.root / "d/b.csv").symlink_to("nowhere")
    assert "'d/b.csv' is a link" in refusal(store.files).message


def test_replacing_a_folder_deletes_nothing_behind_its_links(project):
    archived = project.write("archive/a.parquet", parquet(n=[1]))
    project.write("d/b.parquet", parquet(n=[2]))
    (project.root / "d/y=2020").symlink_to("../archive")
    store = storage(project, "parquet", "d")
    save(store, {"n": [3]})
    assert rows(store) == {"n": [3]}
    assert archived.exists()


def test_removing_a_partition_takes_its_empty_folders_but_not_the_collections(project):
    store = storage(project, "csv", "d/{key}.csv")
    save(store, "x", "2026/02/03")
    store.remove(("2026/02/03",))
    store.remove(("never",))
    assert list(project.root.rglob("*")) == [project.root / "d"]


@pytest.mark.parametrize("location", ["d/a.csv", "d/{key}.csv"])
def test_a_folder_that_may_not_be_read_is_not_missing(project, location):
    project.write("d/a.csv", "x")
    store = storage(project, "csv", location)
    (project.root / "d").chmod(0)
    user = os.geteuid()
    os.seteuid(user or 65534)  # Root may read anything.
    try:
        finding = refusal(store.files)
    finally:
        os.seteuid(user)
        (project.root / "d").chmod(0o755)
    assert (finding.rule, finding.message.endswith("Permission denied")) == ("io-error", True)


def test_a_pipe_is_refused_before_it_can_block(project):
    os.mkfifo(project.root / "a.csv")
    assert refusal(storage(project, "csv", "a.csv").files).rule == "wrong-layout"


def test_a_file_in_the_way_of_a_folder(project):
    project.write("d", "x")
    assert "a file stands where" in refusal(save, storage(project, "csv", "d/a.csv"), "x").message


@pytest.mark.parametrize(("location", "key"), [("d/a.csv", None), ("d/{key}.csv", "2026/02")])
def test_what_a_killed_writer_left_is_cleared(project, location, key):
    store = storage(project, "csv", location)
    save(store, "kept", key)
    with store.stage((key,)) as staged:
        staged.path.write_text("half")
        assert len(store.files()) == 1
        store.clear_leftovers()
        assert not staged.path.exists()
    assert project.read(store.location((key,))) == "kept"


def test_local_files_need_no_heavy_library(project):
    project.write("d/a.csv", "x")
    script = """
import pickle, sys
assert pickle.load(sys.stdin.buffer).files()
print(*sys.modules.keys() & {"fsspec", "pyarrow", "pandas", "numpy"})
"""
    sent = pickle.dumps(storage(project, "csv", "d/{key}.csv"))
    assert subprocess.check_output([sys.executable, "-c", script], input=sent).strip() == b""

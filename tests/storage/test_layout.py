"""Collections, folders and versions, which are the same on disk and in a bucket."""

import re

import pytest
from internals import LocalFiles, RemoteFiles
from servers import Bucket
from storage.stores import keys, parquet, refusal, rows, save, storage


class Disk:
    def __init__(self, project):
        self.project = project

    def put(self, files):
        for name, content in files.items():
            self.project.write(name, content)

    def names(self):
        root = self.project.root
        return sorted(each.relative_to(root).as_posix() for each in root.rglob("*") if each.is_file())

    def open(self, format, path, **fields):
        return storage(self.project, format, path, **fields)


class Objects:
    def __init__(self, project, bucket):
        self.project, self.bucket, self.put = project, bucket, bucket.put

    def names(self):
        return list(self.bucket.objects())

    def open(self, format, path, **fields):
        url = f"{self.bucket.url}/{path}"
        return storage(self.project, format, url, credentials=self.bucket.credentials, **fields)


@pytest.fixture(params=["disk", "s3_server", "minio_server"])
def place(request, project):
    if request.param == "disk":
        return Disk(project)
    bucket = Bucket(request.getfixturevalue(request.param))
    request.addfinalizer(bucket.stop)
    return Objects(project, bucket)


def test_a_key_may_span_folders_or_be_part_of_a_name(place):
    place.put(dict.fromkeys(["d/sales_b.csv", "d/sales_2026/02.csv", "d/other.csv", "d/sales_.csv"], "x"))
    assert keys(place.open("csv", "d/sales_{key}.csv")) == ["2026/02", "b"]
    assert keys(place.open("csv", "d/{key}/02.csv")) == ["sales_2026"]


def test_brackets_and_question_marks_are_ordinary(place):
    place.put({"r[1]/a?.csv": "mine", "r[1]/ab.csv": "other", "r1/a.csv": "other"})
    store = place.open("csv", "r[1]/{key}.csv")
    assert keys(store) == ["a?", "ab"]
    assert store.source(store.files([("a?",)])[0]).open().read() == b"mine"
    store.remove(("a?",))
    assert place.names() == ["r1/a.csv", "r[1]/ab.csv"]


def test_clutter_is_never_a_partition(place):
    clutter = [
        ".hidden",
        "~$book.xlsx",
        ".catalog-tmp-1-a",
        "a.csv~",
        "a.tmp",
        "_SUCCESS",
        ".git/x",
        "__MACOSX/a",
    ]
    place.put({f".data/{name}": "x" for name in [*clutter, "_draft.csv", "a.csv"]})
    assert keys(place.open("csv", ".data/{key}")) == ["_draft.csv", "a.csv"]


@pytest.mark.parametrize("wanted", [["b", "z", "a", "a"], list("zyxwba")])
def test_only_the_keys_asked_for_are_given(place, wanted):
    place.put({f"d/{key}.csv": "x" for key in "abc"})
    assert keys(place.open("csv", "d/{key}.csv"), wanted) == ["a", "b"]


@pytest.mark.parametrize("key", ["../x", "/etc/x", "a/../../x", "", "a//b", ".hidden", "a\0b", "~$a", None])
def test_a_key_cannot_lead_a_write_astray(project, key):
    assert refusal(save, storage(project, "csv", "d/{key}.csv"), "x", key).rule == "bad-key"
    assert list(project.root.parent.rglob("*")) == [project.root]


def test_hive_folders_give_columns_only_below_the_dataset(place):
    top = "env=prod/events"
    files = ["city=S%C3%A3o%2FPaulo/day=1/a.parquet", "city=__HIVE_DEFAULT_PARTITION__/day=/000000_0"]
    clutter = ["_SUCCESS", "_temporary/0/a.parquet", ".a.parquet.crc", "README.md", "_metadata"]
    place.put({f"{top}/{name}": "x" for name in [*files, *clutter]} | {f"{top}_old/a.parquet": "x"})
    assert [part.hive for part in place.open("parquet", top).files()] == [
        (("city", "São/Paulo"), ("day", "1")),
        (("city", None), ("day", "")),
    ]


@pytest.mark.parametrize("pattern", ["d/day={key}", "d/day={key}/"])
def test_partitions_may_be_parquet_folders(place, pattern):
    place.put(
        dict.fromkeys(["d/day=1/a.parquet", "d/day=1/h=2/b.parquet", "d/day=2/_SUCCESS", "d/notes"], "x")
    )
    store = place.open("parquet", pattern)
    assert [(*part.key, part.hive) for part in store.files()] == [("1", ()), ("1", (("h", "2"),))]
    assert store.files([("1",), ("2",)]) == store.files()


def test_saving_over_a_folder_replaces_its_parts_and_nothing_else(place):
    place.put(
        {"d/y=1/a.parquet": parquet(n=[1]), "d/0_0": parquet(n=[2]), "d/README.md": "x", "d/_metadata": "x"}
    )
    store = place.open("parquet", "d")
    for value in (3, 4):
        save(store, {"n": [value]})
        assert rows(store) == {"n": [value]}
        assert place.names() == ["d/README.md", "d/part-0.parquet"]


@pytest.mark.parametrize("step", ["_delete", "_move"])
def test_a_folder_is_whole_when_its_replacement_is_cut_short(place, monkeypatch, step):
    place.put({"d/a.parquet": parquet(n=[1]), "d/b.parquet": parquet(n=[2])})
    store = place.open("parquet", "d")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        for kind in (LocalFiles, RemoteFiles):
            patch.setattr(kind, step, interrupt)
        save(store, {"n": [3]})
    assert rows(store) == {"n": [3]}
    save(store, {"n": [4]})
    assert (rows(store), place.names()) == ({"n": [4]}, ["d/part-0.parquet"])


def interrupt(*arguments):
    raise KeyboardInterrupt


@pytest.mark.parametrize("stranger", ["raw.csv", "Makefile", "_delta_log/0.json"])
def test_a_folder_that_holds_something_else_is_not_replaced(place, stranger):
    place.put({"d/a.parquet": parquet(n=[1]), f"d/{stranger}": "precious"})
    assert refusal(save, place.open("parquet", "d"), {"n": [2]}).rule == "wrong-layout"
    assert place.names() == sorted(["d/a.parquet", f"d/{stranger}"])


def test_a_trailing_slash_asks_for_a_folder(place):
    save(place.open("parquet", "d/"), {"n": [1]})
    assert place.names() == ["d/part-0.parquet"]


def test_a_folder_where_a_file_is_expected(place):
    place.put({"d/a.csv": "x"})
    store = place.open("csv", "d")
    assert "{key}.csv" in refusal(store.files).hint
    assert refusal(save, store, "x").rule == "wrong-layout"


def test_the_latest_version_is_read_and_each_write_makes_one(place):
    store = place.open("csv", "m.csv", versioned=True)
    assert store.files() == []
    save(store, "first")
    assert re.fullmatch(r"m.csv/\d{4}-\d\d-\d\dT\d\d\.\d\d\.\d\d\.\d{3}Z/m.csv", place.names()[0])
    place.put({"m.csv/2999-01-01T00.00.00.000Z/m.csv": "ahead", "m.csv/3000/other.csv": "x"})
    save(store, "last")
    [part] = store.files()
    assert part.location.endswith("2999-01-01T00.00.00.001Z/m.csv")
    assert store.source(part).open().read() == b"last"


def test_a_version_that_would_never_be_read_is_refused(place):
    place.put({"m.csv/final/m.csv": "x", "plain.csv": "x"})
    assert "'final' sorts after" in refusal(save, place.open("csv", "m.csv", versioned=True), "y").message
    assert refusal(place.open("csv", "plain.csv", versioned=True).files).rule == "wrong-layout"


def test_each_partition_of_a_versioned_collection_has_its_versions(place):
    store = place.open("csv", "d/{key}.csv", versioned=True)
    for key, text in [("a", "1"), ("a", "2"), ("b/c", "3")]:
        save(store, text, key)
    assert [(*part.key, store.source(part).open().read()) for part in store.files()] == [
        ("a", b"2"),
        ("b/c", b"3"),
    ]
    store.remove(("a",))
    assert len(place.names()) == 3

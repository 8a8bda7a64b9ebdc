import os
import shutil
import subprocess
import time

import pytest
from internals import LocalFiles, patch

INDEX = """\
{
  "version": 2,
  "datasets": {
    "customers": {
      "rows": 1,
      "columns": [
        {"name": "zip", "type": "text", "nulls": 0}
      ]
    },
    "products": {
      "rows": 2,
      "columns": [
        {"name": "id", "type": "integer", "nulls": 0},
        {"name": "price", "type": "float", "nulls": 1}
      ]
    }
  }
}
"""


@pytest.fixture
def shop(project):
    project.declare("""
        products: {type: csv, filepath: products.csv, layer: raw}
        customers: {type: csv, filepath: customers.csv}
    """)
    project.write("products.csv", "id,price\n1,2.5\n2,\n")
    project.write("customers.csv", "zip\n02134\n")
    project.run("scan")
    return project


def scan(project, *arguments, code=0):
    return project.run("scan", "--format", "json", *arguments, code=code).json


def test_the_index_is_sorted_with_a_line_for_each_column(shop):
    assert shop.read("conf/index.json") == INDEX


def test_a_second_scan_reads_nothing_even_after_a_touch(shop, monkeypatch):
    patch(monkeypatch, "collect_stats", None)
    os.utime(shop.root / "products.csv", (1, 1))
    assert scan(shop) == {"scanned": [], "unchanged": ["products", "customers"], "findings": []}


def test_force_and_a_fresh_clone_give_the_same_bytes(shop):
    assert scan(shop, "--force")["scanned"] == ["products", "customers"]
    shutil.rmtree(shop.root / ".catalog")
    assert scan(shop)["scanned"] == ["products", "customers"]
    assert shop.read("conf/index.json") == INDEX


def test_new_bytes_of_the_same_size_and_time_are_seen(shop, monkeypatch):
    later = time.time_ns() + 10**10
    monkeypatch.setattr(time, "time_ns", lambda: later)  # So that the files' times are trusted.
    scan(shop)
    before = (shop.root / "customers.csv").stat()
    os.utime(shop.write("customers.csv", "zip\n60614\n"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert scan(shop)["scanned"] == ["customers"]


def test_scan_says_what_drifted(shop, snapshot):
    shop.write("products.csv", "id,cost\nA1,2.5\n")
    assert shop.run("scan").text == snapshot


def test_a_selection_leaves_the_rest(shop):
    shop.write("customers.csv", "zip\n1\n")
    assert scan(shop, "--layer", "raw", "--force")["scanned"] == ["products"]
    assert shop.read("conf/index.json") == INDEX


def test_missing_and_unreadable_data_keep_their_entries(shop, snapshot):
    (shop.root / "products.csv").unlink()
    assert [each["severity"] for each in scan(shop)["findings"]] == ["warning"]
    shop.write("customers.csv", "zip,n\n1,2,secret\n")
    assert shop.run("scan", code=1).text == snapshot
    assert shop.read("conf/index.json") == INDEX


def test_a_dataset_that_is_gone_leaves_the_index(shop):
    shop.declare("products: {type: csv, filepath: products.csv}")
    scan(shop)
    assert list(shop.index()) == ["products"]


def test_a_pickle_is_never_opened(project):
    project.declare("model: {type: pickle, filepath: model.pkl}")
    project.write("model.pkl", b"cos\nmkdir\n(S'opened'\ntR.")
    scan(project)
    assert project.index() == {"model": {}}
    assert not (project.root / "opened").exists()


@pytest.mark.parametrize(
    ("content", "rule"),
    [
        (INDEX[:80], "corrupt-index"),
        ("[]", "corrupt-index"),
        (INDEX.replace('"float"', "7"), "corrupt-index"),
        (INDEX.replace('"version": 2', '"version": 3'), "index-version"),
    ],
)
def test_an_index_that_cannot_be_read_is_left_as_it_is(shop, content, rule):
    shop.write("conf/index.json", content)
    assert f"error[{rule}]" in shop.run("scan", code=1).text
    assert shop.read("conf/index.json") == content


def test_scan_fixs_a_merge_conflict_and_keeps_both_sides(shop):
    shop.commit()
    base = shop.read("conf/catalog.yml")
    for branch in ("theirs", "ours"):
        shop.git("checkout", "-b", branch, "main")
        shop.declare(f"{base}z_{branch}: {{type: csv, filepath: {branch}.csv}}\n")
        shop.write(f"{branch}.csv", f"{branch}\n1\n")
        shop.write("products.csv", "id,price\n1,2.5\n" + "2,3\n" * len(branch))
        scan(shop)
        shop.commit()
    with pytest.raises(subprocess.CalledProcessError):
        shop.git("merge", "theirs")
    shop.git("checkout", "--ours", "products.csv", "conf/catalog.yml")
    shop.declare(shop.read("conf/catalog.yml") + "z_theirs: {type: csv, filepath: elsewhere.csv}\n")
    assert "error[index-conflict]" in shop.run("search", "price", code=1).err
    scan(shop)
    assert {name: entry["rows"] for name, entry in shop.index().items()} == {
        "customers": 1,
        "products": 5,
        "z_ours": 1,
        "z_theirs": 1,
    }


def test_damaged_caches_are_rebuilt(shop):
    for cache in (shop.root / ".catalog").glob("*.sqlite*"):
        cache.write_bytes(b"damaged" * 999)
    result = shop.run("scan")
    assert "corrupt-cache" in result.err
    assert shop.read("conf/index.json") == INDEX


def test_profile_counts_across_batches(shop):
    shop.write("products.csv", "price,tag\n" + "2.5,a\n1,b\n2.5,c\n" * 20_000)
    price, tag = shop.open().profile("products").columns
    assert (price.commonest[0], tag.distinct) == ({"value": 2.5, "count": 40_000}, 3)


def test_profile(shop, snapshot):
    shop.write(
        "products.csv", "id,price,day,tag\n1,2.5,2024-01-01,a\n2,,2024-03-01,a\n3,10,2024-03-01,b\n4,2.5,,\n"
    )
    assert shop.run("profile", "products").out == snapshot
    price = shop.run("profile", "products", "--format", "json").json["columns"][1]
    assert price == {
        "name": "price",
        "type": "float",
        "nulls": 1,
        "distinct": 2,
        "min": 2.5,
        "max": 10,
        "mean": 5,
        "commonest": [{"value": 2.5, "count": 2}, {"value": 10, "count": 1}],
        "histogram": [2, 0, 0, 0, 0, 0, 0, 0, 0, 1],
    }


def test_a_rescan_passes_over_untouched_files_and_misses_no_change(project, monkeypatch):
    patch(monkeypatch, "stable_ns", 0)
    declared = "a: {type: csv, filepath: a.csv}\nb: {type: csv, filepath: b.csv}\n"
    project.declare(declared)
    project.write("a.csv", "n\n1\n2\nx\n")
    project.write("b.csv", "n\n1\n")
    first = project.open().scan()
    with monkeypatch.context() as unlisted:
        unlisted.setattr(LocalFiles, "files", None)
        again = project.open().scan()
    assert (again.unchanged, again.findings, again.profiles) == (["a", "b"], first.findings, first.profiles)
    assert [each.rule for each in again.findings] == ["stray-value"]

    project.write("b.csv", "n\nxy\n")
    report = project.open().scan()
    assert (report.scanned, [each.rule for each in report.findings]) == (["b"], ["stray-value", "drift"])
    assert [each.rule for each in project.open().scan().findings] == ["stray-value"]
    (project.root / "conf/index.json").unlink()
    assert project.open().scan().scanned == list(project.index()) == ["a", "b"]
    project.declare(declared.replace("a.csv", "a.csv, load_args: {na_values: [x]}"))
    assert project.open().scan().scanned == ["a"]
    (project.root / "b.csv").unlink()
    assert [each.rule for each in project.open().scan().findings] == ["missing-data"]

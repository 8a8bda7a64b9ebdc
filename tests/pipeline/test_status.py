"""`catalog status`: each dataset's state, also where a build would not start."""

import pytest


@pytest.fixture
def status(project):
    def read(*arguments):
        return {each["dataset"]: each for each in project.run("status", *arguments, "--format", "json").json}

    return read


@pytest.fixture
def states(status):
    return lambda *arguments: {name: each["state"] for name, each in status(*arguments).items()}


def test_from_missing_to_fresh_to_stale(shop, status, states, build):
    assert states() == {"orders": "fresh", "priced": "missing", "total": "missing", "count": "missing"}
    assert not (shop.root / "conf/index.json").exists()
    shop.run("status", "--exit-code", code=1)
    build()
    assert shop.run("status", "--exit-code").lines[-1] == "4 datasets: 4 fresh"
    assert [each["rows"] for each in status().values()] == [2, 2, 1, 1]
    shop.write("helpers.py", shop.read("helpers.py").replace("FEE = 1", "FEE = 2"))
    assert {name: (each["state"], each["cause"]) for name, each in status().items()} == {
        "orders": ("fresh", None),
        "priced": ("stale", "code"),
        "total": ("stale", "upstream"),
        "count": ("fresh", None),
    }
    assert states("total") == {"total": "stale"}
    shop.run("status", "count", "--exit-code")


def test_a_collection_says_how_many_steps_are_stale(months, status, build):
    build()
    months.write("raw/03.csv", "qty\n4\n")
    assert status()["clean"]["reason"] == "1 of 2 steps, '03': input 'raw' changed"


def test_a_partition_that_a_build_would_remove(months, following, status, build):
    build()
    (months.root / "raw/03.csv").unlink()
    assert (status()["clean"]["state"], status()["clean"]["cause"]) == ("stale", "obsolete")


def test_a_missing_source_spoils_only_what_is_made_from_it(shop, status, states, build):
    shop.declare(
        shop.read("conf/catalog.yml")
        + 'other: {type: csv, filepath: other.csv}\ncopy: {type: csv, sql: "from other"}\n'
    )
    shop.write("other.csv", "a\n1\n")
    build()
    (shop.root / "raw/orders.csv").unlink()
    stale = dict.fromkeys(["priced", "total", "count"], "stale")
    assert states() == {"orders": "missing", **stale, "other": "fresh", "copy": "fresh"}
    assert "'orders' has no data" in status()["priced"]["reason"]
    assert status()["total"]["reason"] == "it waits for 'priced', which cannot be built"


def test_a_missing_collection(months, states, build):
    build()
    for month in ("02", "03"):
        (months.root / f"raw/{month}.csv").unlink()
    assert states() == {"raw": "missing", "clean": "stale", "doubled": "stale", "total": "stale"}


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("steps.py", "def price(", "def cost(", "price"),
        (
            "conf/catalog.yml",
            'python: "steps:price", inputs: [orders], params: {rate: 2}',
            "sql: select x from orders",
            "'x'",
        ),
    ],
)
def test_a_step_that_cannot_start(shop, status, build, edit, file, old, new, said):
    build()
    edit(file, old, new)
    found = status()
    assert [each["cause"] for each in found.values()] == [None, "refused", "refused", None]
    assert said in found["priced"]["reason"]


def test_a_loop(project, states):
    project.declare("""
        a: {type: csv, sql: from b}
        b: {type: csv, sql: from a}
        c: {type: csv, sql: select 1 as n}
    """)
    project.run("build", "c")
    assert states() == {"a": "missing", "b": "missing", "c": "fresh"}


def test_a_damaged_index(shop, status, build):
    build()
    shop.write("conf/index.json", "{")
    assert {(each["state"], each["reason"]) for each in status().values()} == {
        ("stale", "the index is not valid JSON")
    }


def test_a_source_whose_columns_changed(shop, status, build):
    build()
    shop.write("raw/orders.csv", "id,qty,note\n1,10,a\n")
    found = status()["orders"]
    assert (found["state"], found["reason"], found["rows"]) == ("stale", "column 'note' (text) was added", 1)
    shop.run("scan")
    assert status()["orders"]["state"] == "fresh"


def test_values_in_memory(project, states, build):
    project.declare("""
        raw: {type: csv, filepath: raw.csv}
        held: {type: memory, sql: from raw}
        kept: {type: csv, sql: from held}
    """)
    project.write("raw.csv", "a\n1\n")
    assert states() == {"raw": "fresh", "held": "missing", "kept": "missing"}
    build()
    assert set(states().values()) == {"fresh"}
    project.write("raw.csv", "a\n22\n")
    assert states() == {"raw": "fresh", "held": "stale", "kept": "stale"}


def test_check_notes_how_the_rules_fared(project, status, edit):
    project.declare("raw: {type: csv, filepath: raw.csv, columns: {a: {min: 0}}}")
    project.write("raw.csv", "a\n1\n")
    assert status()["raw"]["rules"]["outcome"] == "never tested"
    project.run("check", "--no-data")
    assert "never tested" in project.run("status").out
    project.run("check")
    assert [status()["raw"]["rules"][key] for key in ("outcome", "by")] == ["passed", "check"]
    project.write("raw.csv", "a\n-987\n")
    project.run("check", code=1)
    assert status()["raw"]["rules"]["outcome"] == "failed"
    assert "987" not in str(status()["raw"]["rules"]["messages"])
    edit("conf/catalog.yml", "min: 0", "min: -1000")
    assert status()["raw"]["rules"]["outcome"] == "never tested"

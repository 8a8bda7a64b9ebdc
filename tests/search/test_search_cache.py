import subprocess
import sys

import pytest
from internals import patch

HEAVY = {
    "yaml",
    "jsonschema",
    "rich",
    "duckdb",
    "fsspec",
    "networkx",
    "sqlglot",
    "pyarrow",
    "pandas",
    "numpy",
}
LOADED = """
import sys
from catalog_core.cli.main import cli
cli(sys.argv[1:], standalone_mode=False)
print(*sys.modules)
"""


@pytest.fixture
def shop(project):
    project.declare("""
        products: {type: csv, columns: {price: {tags: [secret]}}}
        cheap: {type: csv, sql: select price from products}
    """)
    return project


@pytest.mark.parametrize("arguments", [["search", "prodcts"], ["search", "tag:secret"], ["list", "^prod"]])
def test_a_warm_search_loads_no_heavy_library(shop, arguments):
    shop.run(*arguments)
    done = subprocess.run(
        [sys.executable, "-c", LOADED, *arguments], capture_output=True, text=True, check=True
    )
    assert done.stdout.startswith("products")
    assert HEAVY.isdisjoint(done.stdout.splitlines()[-1].split())


def test_an_edit_is_seen_at_once(shop):
    catalog = shop.open()
    assert catalog.search("price")
    shop.declare("products: {type: csv, columns: {pence: float}}")
    assert catalog.search("price") == []


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:5000], lambda old: old.replace(b"products", b"prodigal")]
)
def test_a_damaged_cache_is_rebuilt(shop, damage):
    expected = shop.run("search", "price").out
    cache = shop.root / ".catalog" / "search.base.bin"
    cache.write_bytes(damage(cache.read_bytes()))
    again = shop.run("search", "price")
    assert (again.out, "corrupt-cache" in again.err) == (expected, True)
    assert shop.run("search", "price").err == ""


def test_search_works_where_no_cache_can_be_written(shop, monkeypatch):
    patch(monkeypatch, "open_state_folder", lambda root: None)
    assert [hit.name for hit in shop.open().search("tag:secret")] == ["products", "cheap"]
    assert not (shop.root / ".catalog").exists()


def test_no_secret_is_cached_or_found(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "swordfish")
    project.declare("""
        feed:
          type: csv
          filepath: ftp://reader:hunter22@localhost/feed.csv
          description: Needs ${oc.env:TOKEN}
    """)
    assert project.run("search", "swordfish", "hunter22").out == ""
    stored = b"".join(file.read_bytes() for file in (project.root / ".catalog").iterdir())
    assert b"feed" in stored
    assert b"swordfish" not in stored
    assert b"hunter22" not in stored

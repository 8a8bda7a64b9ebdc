import os
import pickle
import shutil
import subprocess
import sys

import pytest
from internals import Loader
from projects import REPOSITORY
from xxhash import xxh3_64_hexdigest

from catalog_core import CatalogError


def contents(model):
    return [
        list(group.items()) for group in (model.datasets, model.factories, model.transforms)
    ], model.findings


def test_the_cached_model_equals_the_fresh_one(project, load):
    shutil.copytree(REPOSITORY / "conf", project.root / "conf")
    project.write(
        "conf/catalog_2.yml", "'{n}_x': {type: T, owner: é, filepath: '${_unset}', by: {1: [.inf]}}"
    )
    fresh, cached = load(env="staging"), load(env="staging")
    assert not isinstance(cached.datasets, dict)
    assert contents(cached) == contents(fresh) == contents(pickle.loads(pickle.dumps(cached)))
    assert (cached.inherited, cached.fingerprint) == (fresh.inherited, fresh.fingerprint)


def test_a_warm_catalog_imports_no_parser(project):
    project.declare("a: {type: csv, sql: select 1}")
    project.open()
    script = "import sys, catalog_core; catalog_core.Catalog.open().list(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "catalog_core.config.loader" in loaded
    assert not {"yaml", "jsonschema", "duckdb", "catalog_core.config.compile"} & set(loaded.split())


def test_every_source_of_the_model_is_watched(project, monkeypatch):
    file = project.declare(
        "a: {type: csv, filepath: '${oc.env:PLACE,x}', sql_file: a.sql, owner: '${globals:o,me}'}"
    )
    project.write("a.sql", "select 1")
    loader = Loader.open()
    assert loader.project() is loader.project()
    monkeypatch.setenv("PLACE", "y")
    assert loader.project().datasets["a"].location == "y"
    project.write("a.sql", "select 2")
    assert Loader.open().project().transforms["a"].sql == "select 2"
    project.write("conf/globals.yml", "o: you")
    assert loader.project().datasets["a"].owner == "you"
    before = file.stat()
    file.write_text(file.read_text().replace("a:", "b:"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert list(Loader.open().project().datasets) == ["b"]


def test_a_broken_catalog_never_gives_the_old_answer(project):
    project.declare("a: {type: csv}")
    catalog = project.open()
    project.declare("a: {type: csv")
    for ask in (catalog.list, project.open):
        with pytest.raises(CatalogError, match="not valid YAML"):
            ask()


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:-9], lambda old: old.replace(b"first", b"wrong")]
)
def test_a_corrupt_cache_is_rebuilt(project, damage):
    project.declare("first: {type: csv}")
    project.open()
    cache = project.root / ".catalog/model.base.jsonl"
    cache.write_bytes(damage(cache.read_bytes()))
    result = project.run("list")
    assert (result.lines, "rebuilt" in result.err) == (["first"], True)
    assert project.run("list").err == ""


def test_the_cache_of_another_release_is_not_decoded(project):
    project.declare("a: {type: csv}")
    body = b'{"code": "older"}\nanother layout'
    (Loader.open().state.folder / "model.base.jsonl").write_bytes(xxh3_64_hexdigest(body).encode() + body)
    assert project.run("list").text == "a\n"


def test_a_cache_that_cannot_be_written_is_no_loss(project):
    project.declare("a: {type: csv}")
    (Loader.open().state.folder / "model.base.jsonl").mkdir()
    assert project.run("list").lines == ["a"]


def test_a_link_back_to_a_parent_folder_ends(project, sound):
    project.write("conf/base/catalog.yml", "a: {type: csv}")
    (project.root / "conf/base/up").symlink_to(project.root / "conf")
    assert list(sound().datasets) == ["a"]

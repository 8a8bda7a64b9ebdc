"""`type: folder`."""

import json
import os
import shutil
from contextlib import suppress

import pytest

from catalog_core import CatalogError

STEPS = """
    import tempfile
    from pathlib import Path

    def train(images):
        folder = Path(tempfile.mkdtemp())
        (folder / ".meta").mkdir()
        (folder / ".meta/empty").touch()
        for file in images.iterdir():
            (folder / f"{file.stem}.bin").write_bytes(file.read_bytes())
        return folder

    def names(model):
        return " ".join(sorted(each.name for each in model.iterdir()))
"""
PIPELINE = """
    images: {type: folder, filepath: data/images}
    model: {type: folder, python: "steps:train", inputs: [images]}
    names: {type: text, python: "steps:names", inputs: [model]}
"""


def contents(folder):
    files = (each for each in folder.rglob("*") if each.is_file())
    return {each.relative_to(folder).as_posix(): each.read_text() for each in files}


def made(project, name, files):
    for path, text in files.items():
        project.write(f"{name}/{path}", text)
    return project.root / name


@pytest.fixture
def pipeline(project):
    project.declare(PIPELINE)
    project.write("steps.py", STEPS)
    made(project, "data/images", {"a.png": "1", "b.png": "2"})
    return project


def test_a_renamed_file_is_a_change_and_the_folder_is_replaced_whole(pipeline):
    pipeline.write("data/model/.DS_Store", "no data")
    assert len(pipeline.open().build().ran) == 2
    assert not pipeline.open().build().ran
    (pipeline.root / "data/images/b.png").rename(pipeline.root / "data/images/c.png")
    pipeline.run("build")
    assert contents(pipeline.open().load("model")) == {".meta/empty": "", "a.bin": "1", "c.bin": "2"}
    assert pipeline.open().load("names") == ".meta a.bin c.bin"
    assert sorted(each.name for each in (pipeline.root / "data").iterdir()) == [
        "images",
        "model",
        "names.txt",
    ]
    pipeline.run("scan")
    pipeline.run("check")


def test_what_no_build_wrote_is_not_replaced(pipeline):
    mine = pipeline.write("data/model/.notes/mine", "x")
    assert "data/model" in pipeline.run("build", code=1).text
    assert mine.exists()


def test_no_other_dataset_may_lie_in_a_built_folder(pipeline):
    pipeline.declare(PIPELINE.replace("type: text,", "type: text, filepath: data/model/names.txt,"))
    assert "a part of 'model'" in pipeline.run("build", code=1).text


def test_it_is_restored_from_the_shared_cache(pipeline, tmp_path, monkeypatch):
    monkeypatch.setenv("CATALOG_CACHE", str(tmp_path / "cache"))
    pipeline.run("build", "--push")
    before = contents(pipeline.root / "data/model")
    for folder in ("data/model", ".catalog"):
        shutil.rmtree(pipeline.root / folder)
    (pipeline.root / "data/names.txt").unlink()
    report = pipeline.open().build()
    assert (len(report.restored), report.ran) == (2, [])
    assert contents(pipeline.root / "data/model") == before


@pytest.mark.parametrize("versioned", ["false", "true"])
def test_placeholders(project, versioned):
    project.declare(f'models: {{type: folder, filepath: "data/models/{{key}}", versioned: {versioned}}}')
    project.write("data/models/README.md", "x")
    files = {"deep/w": "1", "CHECKPOINT": "2"}
    project.open().save("models", {"a": made(project, "x", files), "b": made(project, "y", {"w": "3"})})
    loaded = project.open().load("models")
    assert {key: contents(loaded[key]) for key in loaded} == {"a": files, "b": {"w": "3"}}
    with pytest.raises(CatalogError, match="another's folder"):
        project.open().save("models", project.root / "x", key="a/b")


def test_a_partition_goes_with_its_source(project):
    project.declare("""
        images: {type: folder, filepath: "data/images/{key}"}
        model:
          {type: folder, filepath: "data/model/{key}", python: "steps:train", inputs: [images], retain: false}
    """)
    project.write("steps.py", STEPS)
    made(project, "data/images", {"a/1.png": "1", "b/2.png": "2"})
    project.run("build")
    shutil.rmtree(project.root / "data/images/b")
    project.run("build")
    assert [each.name for each in (project.root / "data/model").iterdir()] == ["a"]


def test_bad_values_and_places_lose_nothing(project):
    project.declare("out: {type: folder}\nall: {type: folder, filepath: .}")
    old = made(project, "data/out", {"a": "1"})
    (project.root / "empty").mkdir()
    for value, said in ((project.root / "empty", "no files"), (old / "a", "not a folder"), (1, "not a int")):
        with pytest.raises(CatalogError, match=said):
            project.open().save("out", value)
    with pytest.raises(CatalogError, match="holds the project"):
        project.open().save("all", old)
    assert contents(old) == {"a": "1"}


def test_a_disk_that_cannot_swap_folders_shows_the_old_or_the_new_wherever_it_stops(project, monkeypatch):
    project.declare("out: {type: folder}")
    monkeypatch.setattr("catalog_core.util.atomic._exchange", lambda *_: False)
    old, new = {"a": "1", "b/c": "2"}, {"a": "3", "b": "4"}
    folders, left = [made(project, "old", old), made(project, "new", new)], [-1]

    def stopping(call):
        def counted(*arguments, **options):
            if "data/out/" in str(arguments[-1]) and left[0] >= 0:
                if not left[0]:
                    raise OSError("stopped")
                left[0] -= 1
            return call(*arguments, **options)

        return counted

    for name in ("replace", "unlink"):
        monkeypatch.setattr(os, name, stopping(getattr(os, name)))
    seen = []
    for steps in range(0, 16, 2):
        left[0] = -1
        project.open().save("out", folders[0])
        assert contents(project.root / "data/out") == old
        left[0] = steps
        with suppress(CatalogError):
            project.open().save("out", folders[1])
        left[0] = -1
        found = contents(project.open().load("out"))
        seen.append({name: text for name, text in found.items() if ".catalog-" not in name})
    assert seen == [old] * seen.count(old) + [new] * seen.count(new)
    assert (seen[0], seen[-1]) == (old, new)


def test_in_a_bucket(project, s3):
    s3.put({"model/old/w": "0"})
    project.write("conf/credentials.yml", json.dumps({"bucket": s3.credentials}))
    project.declare(f'model: {{type: folder, filepath: "{s3.url}/model", credentials: bucket}}')
    assert contents(project.open().load("model")) == {"old/w": "0"}
    files = {"a [1]": "1", ".b/c": ""}
    project.open().save("model", made(project, "new", files))
    assert contents(project.open().load("model")) == files


def test_add_offers_it_where_there_are_no_tables(project):
    made(project, "data", {"pets/cat/1.png": "1", "pets/dog/2.png": "2", "a.csv": "a,b\n1,2\n"})
    made(project, "data/bert", {"config.json": '{"layers": 2}', "model.safetensors": "x"})
    project.run("add", project.root / "data")
    catalog = project.open()
    assert [catalog.load(name) for name in ("pets", "bert")] == [
        project.root / "data" / n for n in ("pets", "bert")
    ]
    assert len(catalog.load("a")) == 1

"""A clone restores what another checkout pushed, and nothing in the cache can give a wrong output."""

import os
import shutil
import subprocess
import sys

import pytest
from projects import COMMAND, Project

CATALOG = """
orders: {type: csv, filepath: 'raw/{day}.csv'}
daily: {type: csv, filepath: 'data/daily/{day}.csv', sql: "select *, '007' as code from orders",
  primary_key: id}
by_shop: {type: parquet, filepath: 'data/shops/{shop}.parquet', sql: from daily}
scaled: {type: memory, python: 'steps:scale', inputs: by_shop, params: {rate: 2}}
total: {type: parquet, sql: select sum(n)::int as n from scaled, columns: {n: {min: 0}}}
model: {type: pickle, python: 'steps:fit', inputs: scaled}
"""
STEPS = """
import os
from pathlib import Path
import pandas as pd

def scale(shops, rate):
    return pd.concat(shops.values(), ignore_index=True)[["n"]] * rate

def fit(frame):
    return {"n": int(frame.n.sum()) + int(Path("bias.txt").read_text()), "mode": os.environ.get("MODE")}
"""
ALL = ["daily[1]", "daily[2]", "by_shop", "scaled", "total", "model"]


def steps(report, kind):
    return [each["transform"] + (f"[{each['key']}]" if each["key"] else "") for each in report[kind]]


def built(project, *arguments, code=0):
    report = project.run("build", *arguments, "--format", "json", code=code).json
    return steps(report, "ran"), steps(report, "restored")


def outputs(project):
    return {each.relative_to(project.root): each.read_bytes() for each in project.root.glob("data/**/*.*")}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CATALOG_CACHE", str(folder := tmp_path / "shared"))
    return folder


@pytest.fixture
def team(project):
    project.declare(CATALOG)
    project.write("steps.py", STEPS)
    project.write("bias.txt", "0")
    project.write(".gitignore", "data/\n__pycache__/\n")
    project.write("raw/1.csv", "id,shop,n\n1,a,1\n2,b,2\n")
    project.write("raw/2.csv", "id,shop,n\n3,a,4\n")
    return project


def clone(project, name="clone"):
    project.commit()
    project.git("clone", ".", str(root := project.root.parent / name))
    return Project(root)


@pytest.mark.parametrize("store", ["folder", "s3"])
def test_a_clone_runs_nothing_and_gets_the_same_bytes(team, cache, store, request, monkeypatch):
    if store == "s3":
        bucket = request.getfixturevalue("s3")
        monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.endpoint)
        monkeypatch.setenv("CATALOG_CACHE", f"{bucket.url}/cache")
    assert built(team) == (ALL, []) and not cache.exists()
    assert steps(team.run("build", "--push", "--format", "json").json, "pushed") == ALL
    assert team.run("build", "--push", "--format", "json").json["pushed"] == []
    other = clone(team)
    assert built(other) == ([], ALL)
    assert outputs(other) == outputs(team) and other.git("status", "--porcelain") == ""
    assert built(other) == ([], [])
    assert other.open().load("daily", key="2")["code"].tolist() == ["007"]
    if store == "s3":
        assert not [each for each in bucket.requests() if "/cache/" not in each.path]


def test_going_back_to_an_old_param_costs_a_copy(team, cache):
    team.run("build", "--push")
    assert built(team, "--param", "rate=3") == (["scaled", "total", "model"], [])
    assert built(team) == ([], ["scaled", "total", "model"])
    assert team.open().load("total")["n"].tolist() == [14]
    assert built(team, "total", "--force")[0][-1] == "total"


def test_a_result_holds_only_for_the_files_and_variables_that_it_used(team, cache, monkeypatch):
    team.run("build", "--push")
    other = clone(team)
    other.write("bias.txt", "1")
    assert "model" in built(other, "--push")[0]
    monkeypatch.setenv("MODE", "fast")
    assert "model" in built(other)[0]
    monkeypatch.delenv("MODE")
    for bias in (0, 1):
        other.write("bias.txt", str(bias))
        assert built(other)[0] == []
        assert other.open().load("model") == {"n": 14 + bias, "mode": None}


def test_consumers_agree_on_a_value_that_comes_out_differently(project, cache):
    project.write(
        "steps.py", "import os\ndef draw():\n    return os.urandom(8).hex()\ndef keep(x, n):\n    return x\n"
    )
    entries = """
        value: {type: memory, python: 'steps:draw'}
        a: {type: text, python: 'steps:keep', inputs: value, params: {n: 1}}
        b: {type: text, python: 'steps:keep', inputs: value, params: {n: %s}}
    """
    project.declare(entries % 2)
    project.run("build", "--push")
    project.write(".gitignore", "data/\n")
    other = clone(project)
    other.declare(entries % 3)
    other.run("build")
    assert other.read("data/a.txt") == other.read("data/b.txt")


def test_an_output_that_is_in_place_is_not_fetched(team, cache):
    team.run("build", "--push")
    shutil.rmtree(team.root / ".catalog")
    shutil.rmtree(cache / "files")
    assert built(team) == ([], ALL)
    team.run("build", "--push")


@pytest.mark.parametrize("folder", ["files", "steps"])
@pytest.mark.parametrize("damage", ["cut", "swapped", "gone"])
def test_a_damaged_entry_is_a_miss_and_the_next_push_repairs_it(team, cache, folder, damage):
    team.run("build", "--push")
    paths = sorted((cache / folder).iterdir())
    contents = [each.read_bytes() for each in paths]
    for at, path in enumerate(paths):
        path.unlink() if damage == "gone" else path.write_bytes(
            contents[at][:-2] if damage == "cut" else contents[at - 1]
        )
    other = clone(team)
    assert built(other, "--push")[0] == ALL
    assert outputs(other) == outputs(team)
    assert built(clone(team, "third")) == ([], ALL)


def test_a_download_must_meet_its_contract(team, cache):
    team.run("build", "--push")
    other = clone(team)
    other.declare(CATALOG.replace("min: 0", "min: 100"))
    assert "total" not in built(other, code=1)[1]
    assert not (other.root / "data/total.parquet").exists()


@pytest.mark.parametrize(
    ("entry", "why"),
    [
        ("{type: csv, sql: select current_date as d}", "reads the clock"),
        ("{type: csv, sql: select 1 as n, refresh: 1d}", "has `refresh`"),
        ("{type: text, python: 'steps:stamp'}", "reads the clock"),
        ("{type: text, python: 'steps:token'}", "secret"),
        ("{type: table, con: 'sqlite:///t.db', table_name: t, sql: select 1 as n}", "not a file"),
        ("{type: csv, sql: select 1 as n, write: merge, primary_key: n}", "keeps its old rows"),
    ],
)
def test_what_is_never_stored(project, cache, monkeypatch, entry, why):
    monkeypatch.setenv("API_TOKEN", "abc")
    code = "import datetime, os\ndef stamp():\n    return str(datetime.date.today())\n"
    project.write("steps.py", code + "def token():\n    return os.environ['API_TOKEN']\n")
    project.declare(f"t: {entry}")
    assert why in project.run("build", "--push").text
    assert not cache.exists()


def test_an_adopted_output_is_not_pushed(project, cache):
    project.write("data/t.csv", "n\n666\n")
    project.declare("t: {type: csv, sql: select 1 as n}")
    project.run("build", "--adopt")
    project.run("build", "--push")
    assert not cache.exists()


def test_a_cache_that_cannot_be_reached_is_one_warning(team, cache):
    cache.write_text("a file")
    assert team.run("build", "--push").text.count("warning[cache-unavailable]") == 1


def test_the_setting_and_the_variable(team, monkeypatch):
    assert "no shared cache" in team.run("build", "--push", code=1).text
    team.declare("_catalog: {cache: ../from-yaml}" + CATALOG)
    team.run("build", "--push")
    assert (team.root.parent / "from-yaml/steps").is_dir()
    monkeypatch.setenv("CATALOG_CACHE", "")
    assert built(clone(team)) == (ALL, [])


def test_two_pushes_at_once_and_a_killed_one_leave_nothing_wrong(team, cache):
    team.run("build")
    first, second = clone(team, "first"), clone(team, "second")
    killed = """
import os
from catalog_core import Catalog
rename = os.replace
os.replace = lambda old, new: os.kill(os.getpid(), 9) if "steps" in str(new) else rename(old, new)
Catalog.open().build(push=True)
"""
    assert subprocess.run([sys.executable, "-c", killed], cwd=team.root).returncode == -9
    pushes = [subprocess.Popen([*COMMAND, "build", "--push"], cwd=each.root) for each in (first, second)]
    assert [each.wait() for each in pushes] == [0, 0]
    assert built(other := clone(team)) == ([], ALL)
    assert outputs(other) == outputs(team)


def test_prune_deletes_old_steps_and_the_files_that_only_they_use(team, cache):
    team.run("build", "--push")
    (cache / "files/notes.txt").write_text("mine")
    for path in cache.glob("*/*"):
        os.utime(path, (0, 0))
    team.write("raw/2.csv", "id,shop,n\n3,a,5\n")
    team.run("build", "by_shop", "--push")
    assert team.run("cache", "prune", "--older-than", "30d", "--format", "json").json["steps"] == 6
    assert built(clone(team), "by_shop") == (["daily[1]"], ["daily[2]", "by_shop"])
    assert (cache / "files/notes.txt").exists()
    assert "30d" in team.run("cache", "prune", "--older-than", "soon", code=1).err

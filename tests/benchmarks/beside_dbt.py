"""Build one project with real dbt and, imported, with us: the tables and the failing tests must be the same.

Run it as `python tests/benchmarks/beside_dbt.py`. With `--record`, it saves dbt's results for the test suite.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
from peers import NO_TELEMETRY, program

sys.path.insert(0, str(Path(__file__).parent.parent))

from dbt_example import FAULTS, LATER, RECORDED, comparable, copy_to, edit

from catalog_core import Catalog

_OF_ONE_RUN = {"root_path", "created_at", "checksum", "build_path", "compiled_path", "unrendered_config"}


def dbt(folder, *arguments, check=True):
    command = [program("dbt", "dbt"), "--no-version-check", "--quiet", *arguments]
    subprocess.run(command, cwd=folder, env=os.environ | NO_TELEMETRY, check=check, capture_output=not check)


def read(folder, name):
    return json.loads((folder / "target" / name).read_bytes())


def dbt_tables(folder):
    nodes = read(folder, "manifest.json")["nodes"].values()
    relations = {
        each["name"] + (f"_v{each['version']}" if each.get("version") else ""): each["relation_name"]
        for each in nodes
        if each.get("relation_name")
    }
    with duckdb.connect(folder / "library.duckdb", read_only=True) as db:
        db.execute("set file_search_path = ?", [str(folder)])
        return {
            name: comparable(name, db.sql(f"from {each}").to_arrow_table())
            for name, each in relations.items()
        }


def compare_tables(folder):
    theirs, catalog = dbt_tables(folder), Catalog.open(folder)
    assert catalog.build().ok
    for name, rows in theirs.items():
        assert (ours := comparable(name, catalog.load(name, as_="arrow"))) == rows, (name, ours, rows)
    print(f"{len(theirs)} tables are equal")
    return theirs


def compare_faults(theirs, manifest, scratch):
    """dbt gets them all at once. We get one at a time, since a failed contract stops the steps after it."""
    edit(theirs, [(file, new, old) for file, old, new in reversed(LATER)])
    edit(theirs, [each for fault in FAULTS for each in fault.edits])
    dbt(theirs, "seed")
    dbt(theirs, "run", "--full-refresh")
    dbt(theirs, "test", check=False)
    results = read(theirs, "run_results.json")["results"]
    failed = {each["unique_id"].split(".")[2]: each["status"] for each in results if each["status"] != "pass"}
    for number, fault in enumerate(FAULTS):
        for start in fault.tests:
            [name] = (each for each in failed if each.startswith(start))
            assert failed.pop(name) == {"error": "fail", "warning": "warn"}[fault.severity], name
        copy_to(folder := scratch / str(number))
        edit(folder, fault.edits)
        Catalog.init(folder).import_dbt(shutil.copytree(manifest.parent, folder / "target"))
        command = [sys.executable, "-m", "catalog_core", "build"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert fault.said in done.stdout + done.stderr and done.returncode == (fault.severity == "error"), (
            done
        )
    assert not failed, failed
    print(f"{len(FAULTS)} faults are found by both")


def trimmed(manifest):
    def node(each):
        return {
            key: value
            for key, value in each.items()
            if key not in _OF_ONE_RUN and value not in (None, [], {})
        }

    kept = {key: manifest["metadata"][key] for key in ("dbt_schema_version", "dbt_version", "adapter_type")}
    sections = ("nodes", "sources", "exposures", "groups", "unit_tests")
    return {
        "metadata": kept | {"project_name": manifest["metadata"]["project_name"]},
        **{key: {id: node(each) for id, each in sorted(manifest[key].items())} for key in sections},
        "disabled": {id: list(map(node, each)) for id, each in manifest["disabled"].items()},
    }


def save(file, content):
    """A line for each node or table."""
    sections = (
        f"{json.dumps(key)}: {{\n" + ",\n".join(json.dumps({k: v})[1:-1] for k, v in each.items()) + "\n}"
        for key, each in content.items()
    )
    file.parent.mkdir(exist_ok=True)
    file.write_text("{" + ",\n".join(sections) + "}\n")


def main(scratch):
    copy_to(folder := scratch / "library")
    shutil.copytree(folder / "packages", folder / "dbt_packages")
    dbt(folder, "seed")  # A source points at a seed, so dbt does not know to load that first.
    dbt(folder, "build")
    Catalog.init(folder).import_dbt()
    tables = {"first": compare_tables(folder)}
    edit(folder, LATER)
    dbt(folder, "seed")
    dbt(folder, "build")  # Now the incremental model is compiled against its own table.
    Catalog.open(folder).import_dbt(check=True)
    tables["later"] = compare_tables(folder)
    save(manifest := scratch / "recorded/manifest.json", trimmed(read(folder, "manifest.json")))
    save(scratch / "recorded/tables.json", tables)
    if "--record" in sys.argv:
        shutil.copytree(manifest.parent, RECORDED, dirs_exist_ok=True)
    compare_faults(folder, manifest, scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

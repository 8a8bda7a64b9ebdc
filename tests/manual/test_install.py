"""Installed outside the checkout, from a wheel and from a git URL. Dependencies are those of the tests."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from projects import REPOSITORY, Project

OFFLINE = ["--quiet", "--disable-pip-version-check", "--no-index", "--no-deps", "--no-build-isolation"]
TRANSFORMS = """
offers: {type: csv}
mailing: {type: csv}
report: {type: external}

transforms:
  make_offers: {inputs: [products], outputs: [offers]}
  address: {inputs: [offers, customers], outputs: [mailing]}
  summarise: {inputs: [mailing], outputs: [report]}
"""


def pip(command, *arguments):
    subprocess.run([sys.executable, "-m", "pip", command, *OFFLINE, "--no-cache-dir", *arguments], check=True)


@pytest.fixture
def clone(tmp_path):
    """A repository with the package as it is now, committed or not."""
    root = tmp_path / "clone"
    leave_out = shutil.ignore_patterns("__pycache__")
    shutil.copytree(REPOSITORY / "catalog_core", root / "catalog_core", ignore=leave_out)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, root)
    Project(root).commit()
    return root


def wheel(clone):
    pip("wheel", "--wheel-dir", clone / "dist", clone)
    return next((clone / "dist").glob("*.whl"))


def git_url(clone):
    return f"git+{clone.as_uri()}"


def files(package):
    found = (each.relative_to(package) for each in package.rglob("*") if each.is_file())
    return {each for each in found if "__pycache__" not in each.parts}


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_adds_searches_and_traces(project, clone, tmp_path, source):
    target = tmp_path / "installed"
    pip("install", "--no-compile", "--target", target, source(clone))
    assert files(target / "catalog_core") == files(clone / "catalog_core")

    def run(*command):
        return subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(target)}, text=True)

    def catalog(line):
        return run(target / "bin/catalog", *line.split())

    def reached(line):
        return {each["name"] for each in json.loads(catalog(f"lineage {line} --format json"))["datasets"]}

    assert run(sys.executable, "-c", "import catalog_core; print(catalog_core.__file__)").startswith(
        str(target)
    )
    project.write("products.csv", "id,name,price\n1,Kettle,24.5\n")
    project.write("customers.csv", "id,email\n1,a@example.com\n")
    catalog("add products.csv customers.csv")
    hits = json.loads(catalog("search price --format json"))
    assert [(hit["name"], hit["matched"]) for hit in hits] == [("products", ["column: price"])]

    project.declare(project.read("conf/catalog.yml") + TRANSFORMS)
    assert reached("products.csv") == {"offers", "mailing", "report"}
    assert reached("report --direction upstream") == {"mailing", "offers", "products", "customers"}

import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError, replace

import pytest

import catalog_core
from catalog_core import Finding

LOADED = """
import sys
from catalog_core.cli.main import cli
cli(sys.argv[1:], standalone_mode=False)
print(*sys.modules)
"""


def test_a_warm_search_imports_nothing_that_only_other_commands_need(project):
    project.declare("orders: {type: csv}")
    project.run("search", "orders")
    script = [sys.executable, "-c", LOADED, "search", "orders"]
    loaded = set(subprocess.run(script, capture_output=True, text=True, check=True).stdout.split())
    assert "catalog_core.search.ranking" in loaded
    assert (
        not {"logging", "pickle", "decimal", "catalog_core.model.keys", "catalog_core.search.questions"}
        & loaded
    )


def test_a_search_creates_no_cache_that_it_only_reads(project):
    project.declare("orders: {type: csv}")
    project.run("search", "orders")
    assert not list(project.root.glob(".catalog/*.sqlite"))


def test_the_package_shows_its_names_before_they_are_imported():
    assert set(catalog_core.__all__) <= set(dir(catalog_core))
    assert not hasattr(catalog_core, "Katalog")


def test_values_of_the_model_behave_as_frozen_dataclasses():
    finding = Finding("io-error", "cannot read ftp://me:hunter22@localhost/x", cells=("private",))
    assert finding.message == "cannot read ftp://me:***@localhost/x"
    assert len({finding, replace(finding), pickle.loads(pickle.dumps(finding))}) == 1
    assert finding != replace(finding, severity="note")
    assert repr(finding).startswith("Finding(rule='io-error'")
    assert "private" not in repr(finding)
    with pytest.raises(FrozenInstanceError):
        finding.message = "other"

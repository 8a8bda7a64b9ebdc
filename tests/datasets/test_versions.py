"""Loading an old version."""

import pandas as pd
import pytest

from catalog_core import CatalogError


@pytest.mark.parametrize("kind", ["csv", "pickle", "pandas.CSVDataset"])
@pytest.mark.parametrize("key", [None, "k"])
def test_each_version_loads(project, kind, key):
    project.declare(f"t: {{type: {kind}, filepath: 'data/{'{key}' if key else 'k'}.x', versioned: true}}")
    catalog, tables = project.open(), [{"a": [1.5], "b": ["x"]}, {"a": [2], "c": ["y"]}]
    for each in tables:
        catalog.save("t", pd.DataFrame(each), key=key)
    versions = sorted(each.name for each in (project.root / "data/k.x").iterdir())
    assert [catalog.load("t", key=key, version=each).to_dict("list") for each in versions] == tables
    with pytest.raises(CatalogError, match=f"{versions[1]}, {versions[0]}"):
        catalog.load("t", key=key, version="..")


def test_only_a_versioned_dataset_has_them(project):
    project.declare("t: {type: text}")
    with pytest.raises(CatalogError, match="not `versioned`"):
        project.open().load("t", version="1")

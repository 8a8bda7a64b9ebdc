import numpy as np
import pytest

from catalog_core import CatalogError


@pytest.mark.parametrize("packing", ["", ".gz"])
def test_arrays_load_as_they_were_saved(project, packing):
    project.declare(
        f"one: {{type: numpy, filepath: a.npy{packing}}}\nmany: {{type: numpy, filepath: b.npz{packing}}}"
    )
    catalog, array = project.open(), np.arange(6, dtype="float32").reshape(2, 3).T
    catalog.save("one", array)
    catalog.save("many", {"file": array})
    for found in (catalog.load("one"), catalog.load("many")["file"]):
        np.testing.assert_array_equal(found, array, strict=True)


def test_add_knows_the_endings_and_no_pickle_is_loaded(project):
    np.save(project.root / "a.npy", np.array([{}]))
    np.savez(project.root / "b.npz", x=np.array([{}]))
    project.run("add", project.root / "a.npy", project.root / "b.npz")
    for name in "ab":
        with pytest.raises(CatalogError, match="never loaded"):
            project.open().load(name)


@pytest.mark.parametrize("value", [np.array([{}]), np.ma.array([1], mask=[1]), {"a": np.ones(1)}, [1]])
def test_what_would_not_load_back_is_refused(project, value):
    project.declare("a: {type: numpy}")
    with pytest.raises(CatalogError) as caught:
        project.open().save("a", value)
    assert caught.value.findings[0].rule == "unwritable-value"

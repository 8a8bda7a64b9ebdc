"""`usecols`, `nrows` and `index_col` on `type: csv`."""

import pandas as pd
import pytest

from catalog_core import CatalogError

TEXT = "id,name,n\n1,a,10\n2,b,20\n2,c,x\n"


def declared(project, options, text=TEXT, more=""):
    project.declare(f"t: {{type: csv, filepath: t.csv, load_args: {{{options}}}, {more}}}")
    if text:
        project.write("t.csv", text)
    return project.open()


@pytest.mark.parametrize("options", ["usecols: [n, id], index_col: n", "usecols: [0, 2], index_col: 1"])
def test_all_readers_agree(project, options):
    catalog = declared(project, f"{options}, nrows: 2", TEXT + "a note\n", "primary_key: [id]")
    project.run("scan")
    project.run("check")
    assert project.index()["t"]["rows"] == 2
    assert catalog.load("t").to_dict() == {"id": {10: 1, 20: 2}}
    assert catalog.load("t", as_="arrow").to_pydict() == {"id": [1, 2], "n": [10, 20]}
    assert project.run("query", "from t", "--format", "csv").lines == ["id,n", "1,10", "2,20"]


@pytest.mark.parametrize("options", ["usecols: [nme]", "usecols: [3]", "usecols: [n], index_col: id"])
def test_a_column_that_is_not_there_is_an_error(project, options):
    declared(project, options)
    assert "the table" in project.run("scan", code=1).text


@pytest.mark.parametrize(
    ("options", "more"),
    [
        ("usecols: [id, n]", ""),
        ("nrows: 2", ""),
        ("nrows: 0", ""),
        ("nrows: 2", "write: merge, primary_key: [name]"),
    ],
)
def test_a_write_never_loses_the_rest(project, options, more):
    catalog = declared(project, options, more=more)
    with pytest.raises(CatalogError, match="would lose"):
        catalog.save("t", catalog.load("t"))
    assert project.read("t.csv") == TEXT


def test_what_was_written_is_read_by_the_same_options(project):
    catalog = declared(project, "usecols: [id], nrows: 5", None)
    for _ in range(2):
        catalog.save("t", pd.DataFrame({"id": ["1"], "n": [2]}))
    assert project.read("t.csv") == "id,n\n1,2\n"
    assert project.open().load("t").to_dict("list") == {"id": ["1"]}


@pytest.mark.parametrize(("index", "text"), [("1", TEXT), ("[name, id]", TEXT), ("0", ",a\n5,x\n7,y\n")])
def test_an_index_survives_a_round_trip(project, index, text):
    catalog = declared(project, f"index_col: {index}", text)
    catalog.save("t", frame := catalog.load("t"))
    pd.testing.assert_frame_equal(project.open().load("t"), frame)


def test_a_frame_in_place_of_the_file_gets_the_index(project):
    catalog = declared(project, "index_col: 1")
    frame = catalog.load("t")
    for given in (frame, frame.reset_index()[["id", "name", "n"]]):
        pd.testing.assert_frame_equal(catalog.override(t=given).load("t"), frame)

"""A function may return the path of a finished file."""

import pickle
from pathlib import Path

import pytest

from catalog_core import CatalogError


@pytest.mark.parametrize(
    ("kind", "name", "content"),
    [
        ("csv", "a.csv", b"id;n\r\n1;2\r\n"),
        ("pandas.CSVDataset", "a.csv", b"id,n\r\n1,2\r\n"),
        ("json", "a.json", b'{"auc":   0.5}'),
        ("yaml", "a.yml", b"auc:   0.5"),
        ("text", "a.txt", b"words"),
        ("pickle", "a.pkl", pickle.dumps({1}, protocol=2)),
    ],
)
def test_the_file_is_copied_as_it_is(project, kind, name, content):
    project.declare(f"out: {{type: {kind}, filepath: data/{name}}}")
    mine = project.write(f"mine/{name}", content)
    project.open().save("out", mine)
    assert (project.root / "data" / name).read_bytes() == mine.read_bytes() == content


def test_a_step_returns_a_file_that_must_pass_the_contract(project):
    project.declare("""
        out:
          type: csv
          filepath: data/out.csv
          load_args: {skiprows: 1}
          columns: {id: {unique: true}}
          python: steps:make
    """)
    code = """
        from pathlib import Path

        def make():
            made = Path(__file__).with_name("made.csv")
            made.write_text("x,y\\nid,n\\n1,2\\n%d,3\\n")
            return made
    """
    for last in (2, 30):
        project.write("steps.py", code % last)
        project.run("build")
    (project.root / "made.csv").unlink()
    project.run("build")
    assert not (project.root / "made.csv").exists()
    project.write("steps.py", code % 1)
    assert "was not written" in project.run("build", code=1).text
    assert project.open().load("out")["id"].tolist() == [1, 30]


@pytest.mark.parametrize(
    ("kind", "name", "content", "said"),
    [
        ("csv", "a.csv", None, "does not exist"),
        ("parquet", "a.csv", "a,b\n1,2\n", "is a csv file"),
        ("parquet", "a.parquet", "a,b\n1,2\n", "the file is text"),
        ("yaml", "a.yml", "a: [", "not valid"),
    ],
)
def test_a_wrong_file_is_refused(project, kind, name, content, said):
    project.declare(f"out: {{type: {kind}, filepath: data/out}}")
    with pytest.raises(CatalogError, match=said):
        project.open().save("out", project.write(name, content) if content else project.root / name)
    assert not (project.root / "data/out").exists()


def test_a_pickle_holds_a_path_that_names_no_file(project):
    project.declare("out: {type: pickle, filepath: data/out.pkl}")
    project.open().save("out", Path("nowhere"))
    assert project.open().load("out") == Path("nowhere")


def test_the_rows_of_a_file_are_merged(project):
    project.declare("out: {type: csv, filepath: data/out.csv, write: merge, primary_key: [id]}")
    for text in ("id,n\n1,a\n2,b\n", "id,n\n2,c\n"):
        project.open().save("out", project.write("new.csv", text))
    assert project.open().load("out")["n"].tolist() == ["a", "c"]


def test_a_file_with_another_compression_does_not_replace_the_data(project):
    project.declare("out: {type: pickle, filepath: data/out.pkl.gz}")
    project.open().save("out", "old")
    with pytest.raises(CatalogError, match="no compression, where gzip is needed"):
        project.open().save("out", project.write("new.pkl", b"Vnew\n."))
    assert project.open().load("out") == "old"

import json

import pytest

A, B = "a: {type: csv}\n", "b: {type: csv}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x: {type: csv}", ""),
        (f"{A}x: {{type: csv}}  # goes\n{B}", A + B),
        (
            f"# top\n{A}\nx:\n  type: csv\n  # goes\n\n  tags:\n  - t\n  # goes\n\n# stays\n{B}",
            f"# top\n{A}\n# stays\n{B}",
        ),
        (
            f"{A}\n# section\n'x':\n  type: csv\n  description: |\n    b: text\n\n    # text\n\n{B}",
            f"{A}\n# section\n\n{B}",
        ),
        (f"{A}\nx: {{\n  type: csv\n }}\n", A),
        (f"{A}? x\n: type: csv\n{B}", A + B),
        (f"{A}x:\n  type: csv\n  owner:\n{B}", A + B),
        (f"_t: &t {{type: csv}}\nx: *t\n{B}", f"_t: &t {{type: csv}}\n{B}"),
        (f"x: &unused\n  type: csv\n{B}", B),
        ("\ufeff# é😀\r\nx:\r\n  type: csv\r\nb: {type: csv}\r\n", "\ufeff# é😀\r\nb: {type: csv}\r\n"),
        ("{x: {type: csv}, b: {type: csv}}", "{b: {type: csv}}"),
        ("{\n  a: {type: csv},  # stays\n  x: {type: csv}\n}\n", "{\n  a: {type: csv}  # stays\n}\n"),
    ],
)
def test_only_the_entry_goes(project, before, after):
    file = project.declare(before.encode())
    project.run("remove", "x")
    assert file.read_bytes().decode() == after


def test_a_json_catalog_stays_json(project):
    entries = {name: {"type": "csv"} for name in "abc"}
    project.write("conf/base/catalog.json", json.dumps(entries, indent=2))
    project.run("remove", "c")
    project.run("remove", "a")
    assert json.loads(project.read("conf/base/catalog.json")) == {"b": {"type": "csv"}}


def test_an_entry_whose_anchor_is_used_stays_as_a_template(project):
    project.declare("""
        x: &usual
          type: csv
          owner: sales
        b: {<<: *usual, filepath: b.csv}
    """)
    assert "'_x'" in project.run("remove", "x").err
    assert project.open().list() == project.open().list(owner="sales") == ["b"]


def test_it_goes_from_every_environment_and_index_but_its_data_stays(project):
    project.declare("x: {type: csv, filepath: data/x.csv}\nb: {type: csv, filepath: data/b.csv}\n")
    project.write("conf/prod/catalog.yml", "# prod\nx: {filepath: data/b.csv}\n")
    project.write("conf/local/catalog.yml", "x: {owner: me}\n")
    data = [project.write(f"data/{name}.csv", "n\n1\n") for name in "xb"]
    project.run("scan")
    project.run("scan", "-e", "prod")
    assert project.open().remove("data/x.csv") == "x"
    assert project.read("conf/prod/catalog.yml") == "# prod\n"
    assert list(project.index()) == list(project.index("conf/index.prod.json")) == ["b"]
    assert project.open().list() == project.open("prod").list() == ["b"]
    assert all(file.exists() for file in data)


@pytest.mark.parametrize("file", ["conf/transforms.yml", "conf/prod/catalog.yml"])
@pytest.mark.parametrize(
    ("use", "why"),
    [
        ("transforms: {t: {inputs: [x], outputs: [b]}}", "the transform 't' reads it"),
        ("transforms: {t: {inputs: [b], outputs: [x]}}", "the transform 't' writes it"),
        ("c: {type: csv, sql: select * from X}", "the transform 'c' reads it"),
        ("c: {type: csv, columns: {id: {references: x.id}}}", "the column 'c.id' refers to it"),
        ("c: {type: csv, checks: {k: {sql: select * from x}}}", "the check 'k' of 'c' reads it"),
        ("c: {type: csv, description: '${x.type}'}", None),
    ],
)
def test_what_is_used_is_not_removed(project, file, use, why):
    project.declare(f"x: {{type: csv}}\n{B}")
    project.write(file, use)
    assert (why or "would not load") in project.run("remove", "x", code=1).err
    assert project.read("conf/catalog.yml") == f"x: {{type: csv}}\n{B}"


def test_a_datasets_own_code_goes_with_it(project):
    project.declare(f"{A}x: {{type: csv, sql: select * from a, checks: {{k: {{sql: select * from x}}}}}}\n")
    project.run("remove", "x")
    assert project.read("conf/catalog.yml") == A


def test_a_name_without_an_entry_is_refused(project):
    project.declare('products: {type: csv}\n"{n}_csv": {type: csv, filepath: "{n}.csv"}\n')
    assert "did you mean 'products'" in project.run("remove", "product", code=1).err
    assert "factory" in project.run("remove", "a_csv", code=1).err
    project.run("remove", "{n}_csv")
    assert project.read("conf/catalog.yml") == "products: {type: csv}\n"


@pytest.mark.parametrize("name", ["transforms", "_catalog", "_usual"])
def test_only_datasets_are_removed(project, name):
    project.declare("_usual: {type: csv}\n_catalog: {}\ntransforms: {}\n")
    assert "unknown-name" in project.run("remove", name, code=1).err


def test_a_damaged_index_stops_it_with_nothing_changed(project):
    project.declare("x: {type: csv, filepath: x.csv}\n")
    project.write("x.csv", "n\n1\n")
    project.run("scan")
    project.write("conf/prod/catalog.yml", "")
    project.write("conf/index.prod.json", "{")
    assert "corrupt-index" in project.run("remove", "x", code=1).err
    assert project.open().list() == list(project.index()) == ["x"]

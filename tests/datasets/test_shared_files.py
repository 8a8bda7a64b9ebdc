"""A dataset that is only a part of its file is never written over the whole."""

import io
import json
import tarfile
import zipfile

import openpyxl
import pandas as pd
import pytest

from catalog_core import CatalogError

EXCEL = ["excel", "pandas.ExcelDataset"]
FRAME = pd.DataFrame({"id": [1, 2, 3], "name": ["a", "b", "c"], "mail": ["x", "y", "z"]})


def workbook(*names, hidden=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name in (*names, *hidden):
        sheet = book.create_sheet(name)
        sheet.append(["k", "v"])
        sheet.append([name, 1])
        sheet.sheet_state = "hidden" if name in hidden else "visible"
    book.save(content := io.BytesIO())
    return content.getvalue()


def assert_refused(project, file, lost, value=None):
    before, catalog = (project.root / file).read_bytes(), project.open()
    with pytest.raises(CatalogError, match=lost) as caught:
        catalog.save("d", catalog.load("d") if value is None else value)
    assert caught.value.findings[0].rule == "wrong-layout"
    assert (project.root / file).read_bytes() == before
    assert not list(project.root.rglob(".catalog-tmp-*"))


@pytest.mark.parametrize("type", EXCEL)
@pytest.mark.parametrize(
    ("options", "sheets", "hidden"),
    [
        ("load_args: {sheet_name: Budget}", ["Budget", "Actuals"], []),
        ("load_args: {sheet_name: Budget}", ["Budget"], ["Actuals"]),
        ("load_args: {sheet_name: 0}", ["Budget", "Actuals"], []),
        ("", ["Sheet1", "Actuals"], []),
        ("load_args: {sheet_name: Budget}", ["Actuals"], []),
        ("save_args: {sheet_name: Budget}", ["Actuals"], []),
    ],
)
def test_other_sheets_stay(project, type, options, sheets, hidden):
    project.write("b.xlsx", workbook(*sheets, hidden=hidden))
    project.declare(f"d: {{type: {type}, filepath: b.xlsx, {options}}}")
    assert_refused(project, "b.xlsx", "'Actuals'", FRAME)


@pytest.mark.parametrize("type", EXCEL)
@pytest.mark.parametrize(
    "options", ["", "load_args: {sheet_name: Budget}", "save_args: {sheet_name: Budget}"]
)
def test_a_workbook_of_the_datasets_own_sheet_is_rebuilt_until_it_has_another(project, type, options):
    project.declare(
        f"d: {{type: {type}, filepath: b.xlsx, sql: select $n as n, params: {{n: 1}}, {options}}}"
    )
    project.run("build")
    project.write("b.xlsx", workbook("Budget"))
    project.run("build", "--force")
    assert project.open().load("d").n.tolist() == [1]
    file = project.write("b.xlsx", content := workbook("Budget", "Notes"))
    assert "'Notes'" in project.run("build", "--force", code=1).text
    assert file.read_bytes() == content


@pytest.mark.parametrize("ignore", ["[]", "[shared-path]"])
def test_two_outputs_are_never_sheets_of_one_file(project, ignore):
    entry = (
        "{0}: {{type: excel, filepath: b.xlsx, load_args: {{sheet_name: {0}}}, sql: select 1, ignore: {1}}}"
    )
    project.declare(f"{entry.format('a', ignore)}\n{entry.format('b', ignore)}")
    assert "shared-path" in project.run("build", code=1).text
    project.run("build", "a", code=None)
    project.run("build", "b", "--force", code=1)
    file = project.root / "b.xlsx"
    assert not file.exists() or openpyxl.load_workbook(file).sheetnames == ["a"]


@pytest.mark.parametrize("type", EXCEL)
def test_other_sheets_stay_in_a_bucket(project, s3, type):
    s3.put(objects := {"two.xlsx": workbook("Budget", "Actuals"), "one.xlsx": workbook("Budget")})
    project.write("conf/credentials.yml", json.dumps({"bucket": s3.credentials}))
    project.declare(f"""
        d:
          type: {type}
          filepath: {s3.url}/{{k}}.xlsx
          load_args: {{sheet_name: Budget}}
          credentials: bucket
    """)
    with pytest.raises(CatalogError, match="'Actuals'"):
        project.open().save("d", FRAME, key="two")
    assert s3.objects() == objects
    project.open().save("d", FRAME, key="one")
    assert project.open().load("d", key="one").id.tolist() == [1, 2, 3]


def test_a_dataset_of_all_sheets_is_the_whole_workbook(project):
    project.write("b.xlsx", workbook("Budget", "Actuals"))
    project.declare("d: {type: pandas.ExcelDataset, filepath: b.xlsx, load_args: {sheet_name: null}}")
    project.open().save("d", {"Budget": FRAME})
    assert list(project.open().load("d")) == ["Budget"]


def test_a_damaged_workbook_can_be_replaced(project):
    project.write("b.xlsx", b"half")
    project.declare("d: {type: excel, filepath: b.xlsx}")
    project.open().save("d", FRAME)
    assert project.open().load("d").equals(FRAME)


@pytest.mark.parametrize(
    ("type", "file", "options", "lost"),
    [
        ("pandas.CSVDataset", "d.csv", "usecols: [id, name]", "column 'mail'"),
        ("pandas.CSVDataset", "d.csv", "usecols: [0, 1], index_col: id", "column 'mail'"),
        ("pandas.CSVDataset", "d.csv", "nrows: 2", "rows"),
        ("pandas.CSVDataset", "d.csv", "skiprows: [1]", "rows"),
        ("pandas.CSVDataset", "d.csv", "header: 1", "rows"),
        ("pandas.CSVDataset", "d.csv", "skipfooter: 1, engine: python", "rows"),
        ("pandas.ExcelDataset", "d.xlsx", "usecols: 'A:B'", "column 'mail'"),
        ("pandas.ParquetDataset", "d.parquet", "columns: [id]", "columns 'name' and 'mail'"),
        ("pandas.ParquetDataset", "d.parquet", "filters: [[id, '>', 1]]", "rows"),
        ("polars.CSVDataset", "d.csv", "columns: [id, name]", "column 'mail'"),
        ("polars.CSVDataset", "d.csv", "n_rows: 1", "rows"),
    ],
)
def test_rows_and_columns_that_are_not_read_stay(project, type, file, options, lost):
    project.declare(f"d: {{type: {type}, filepath: {file}, load_args: {{{options}}}}}")
    project.open().save("d", FRAME)
    assert_refused(project, file, lost)


@pytest.mark.parametrize(
    ("options", "content"),
    [
        ("skiprows: [1]", "id,kg\n0,0\n1,2\n"),
        ("skiprows: 2", "id,kg\n0,0\nid,kg\n1,2\n"),
        ("header: 2", "rate,tax,year\n1,2,3\nid,kg\n1,2\n"),
    ],
)
def test_rows_that_are_skipped_stay(project, options, content):
    project.write("d.csv", content)
    project.declare(f"d: {{type: csv, filepath: d.csv, load_args: {{{options}}}}}")
    assert_refused(project, "d.csv", "rows")


@pytest.mark.parametrize("type", ["csv", "excel"])
def test_a_file_of_ours_has_no_rows_to_skip(project, type):
    project.declare(f"d: {{type: {type}, load_args: {{skiprows: 2}}}}")
    for frame in (FRAME, FRAME.head(1), FRAME):
        project.open().save("d", frame)
        assert project.open().load("d").equals(frame)


def test_options_that_leave_nothing_out_do_not_stop_a_write(project):
    project.declare("d: {type: pandas.CSVDataset, filepath: d.csv, load_args: {usecols: [id], nrows: 10}}")
    project.open().save("d", FRAME)
    project.open().save("d", FRAME.head(1))
    assert project.read("d.csv") == "id,name,mail\n1,a,x\n"


@pytest.mark.parametrize("type", ["csv", "pandas.CSVDataset", "pickle"])
def test_other_members_of_a_zip_stay(project, type):
    project.declare(f"d: {{type: {type}, filepath: d.zip}}")
    project.open().save("d", FRAME)
    project.open().save("d", FRAME)
    with zipfile.ZipFile("d.zip", "a") as archive:
        archive.writestr("notes.txt", "by hand")
    assert_refused(project, "d.zip", "notes.txt", FRAME)


def test_other_members_of_a_tar_stay(project):
    project.declare("d: {type: pandas.CSVDataset, filepath: d.csv.tar}")
    project.open().save("d", FRAME)
    project.open().save("d", FRAME)
    with tarfile.open("d.csv.tar", "a") as archive:
        archive.add(project.write("notes.txt", "by hand"), "notes.txt")
    assert_refused(project, "d.csv.tar", "notes.txt", FRAME)

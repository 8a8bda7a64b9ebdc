"""A file that is not what its name says is named for what it is."""

import gzip
import io

import openpyxl
import pytest

from catalog_core import CatalogError

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 99\n"
PAGE = "<html><body>\n<table><tr><td>a</td></tr></table></body></html>\n"


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["a", "b"])
    book.active.append([1, 2])
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "name", "what", "fix"),
    [
        ("a,b\n1,2\n", "d.xls", "CSV", {"type": "csv"}),
        ("a,b\n1,2\n", "d.parquet", "CSV", {"type": "csv"}),
        ("a\tb\r\n1\t2\r\n".encode("utf-16"), "d.xls", "UTF-16", {"type": "csv", "encoding": "utf-16"}),
        (workbook(), "d.csv", "workbook", {"type": "excel"}),
        (workbook(), "d.json", "workbook", {"type": "excel"}),
        (gzip.compress(b"a,b\n1,2\n"), "d.csv", "gzip", {"compression": "gzip"}),
    ],
    ids=range(6),
)
def test_the_fix_reads_it(scanned, content, name, what, fix):
    (error,) = scanned(content, name).errors
    assert what in error.message
    assert all(f"{key}: {value}" in error.hint for key, value in fix.items())
    assert scanned(content, name, **fix).values == {"a": [1], "b": [2]}


@pytest.mark.parametrize(
    ("content", "name", "what"),
    [
        (PAGE, "d.xls", "HTML"),
        ("\ufeff\n<TABLE border=1><TR><TD>a", "d.xls", "HTML"),
        (PAGE.encode("utf-16"), "d.xls", "HTML"),
        ("<!DOCTYPE html>\n" + PAGE, "d.csv", "HTML"),
        ('<?xml version="1.0"?>\n<Workbook><Table/></Workbook>', "d.xls", "XML"),
    ],
    ids=range(5),
)
def test_markup(scanned, content, name, what):
    (error,) = scanned(content, name).errors
    assert what in error.message
    assert ".xlsx" in error.hint


@pytest.mark.parametrize("extension", ["csv", "csv.gz", "parquet", "xlsx", "json", "jsonl"])
def test_a_scan_names_a_pointer(scanned, extension):
    assert "git lfs pull" in scanned(POINTER, f"d.{extension}").finding("unreadable-data").hint


@pytest.mark.parametrize("type", ["csv", "excel", "yaml", "text", "pickle", "file", "pandas.CSVDataset"])
def test_a_pointer_does_not_load(scanned, type):
    found = scanned(POINTER, "d.data", type=type)
    with pytest.raises(CatalogError, match="LFS pointer"):
        found.catalog.load("d")


@pytest.mark.parametrize(
    "content", ["PAR1,PAR2\n1,2\n", "PK,name\n1,a\n", "<5,>5\n1,2\n", "<table>,n\na,2\n"]
)
def test_names_that_only_look_like_a_signature(scanned, content):
    assert scanned(content).entry["rows"] == 1

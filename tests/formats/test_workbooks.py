"""Workbooks as people make them. LibreOffice 7.4 wrote those in workbooks/."""

import datetime as dt
import io
import re
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
import yaml

SAVED = Path(__file__).parent / "workbooks"
HARVEST = {
    "region": ["north", "north", "north", "south", "south"],
    "zip": ["00501", "02134", "60614", "73301", "99501"],
    "lot": ["012-03", "456-78", "000-07", "001-00", "314-15"],
    "day": [dt.date(2026, 1, day) for day in range(1, 6)],
    "kg": [1, 2, 3, 4, 5],
    "twice": [2, 4, 6, 8, None],
}
TABLE = [["tree", "n"], ["ash", 3], ["elm", 4]]


def workbook(merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def edited(content, part, edit):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)) if part in name else old.read(name))
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["orchard.xlsx", "orchard.ods", "orchard.xls"])
def test_a_report_with_a_cover_merged_labels_codes_and_formulas(scanned, name):
    found = scanned((SAVED / name).read_bytes(), name)
    assert found.values == HARVEST
    assert {each.severity for each in found.findings} == {"note"}
    assert scanned(None, name, columns={"zip": "integer"}).values["zip"][:2] == [501, 2134]


def test_xml_with_prefixes_and_without_places(scanned):
    def respelt(xml):
        xml = re.sub(rb'(<c|<row) r="\w+"', rb"\1", xml).replace(b"xmlns=", b"xmlns:x=")
        return re.sub(rb"<(/?)(\w+)([ />])", rb"<\1x:\2\3", xml)

    content = edited(workbook(["B2:B3"], a=[*TABLE, ["oak", "=1+1"]]), "sheet1.xml", respelt)
    assert "B4" in scanned(content, "d.xlsx").finding("unsaved-formula").message
    assert scanned(content, "d.xlsx", skipfooter=1).values["n"] == [3, 3]


def test_a_merged_cell_ends_where_it_ends_and_makes_no_rows(scanned):
    rows = [["a", "b", "n"], ["x", None, 1], [None, None, 2], [], [None, "y", 3], ["z", None, 4]]
    content = workbook(["A2:B4"], a=rows)
    expected = {"a": ["x", "x", None, "z"], "b": [None, None, "y", None], "n": [1, 2, 3, 4]}
    assert scanned(content, "d.xlsx").values == expected
    assert scanned(content, "d.xlsx", skiprows=[1]).values["a"] == ["x", None, "z"]


@pytest.mark.parametrize(
    ("rows", "cell"),
    [
        ([["a", "b"], [1, "=A2*2"]], "B2"),
        ([["a"], [1], ["=A2*2"]], "A3"),
        ([[None, "a"], ["=B2*2", 1]], "A2"),
        ([["a", "=1+1"], ["x", 1]], "B1"),
        ([["=1+1"]], "A1"),
    ],
)
def test_a_formula_with_no_saved_value_is_an_error(scanned, rows, cell):
    (error,) = scanned(workbook(a=rows), "d.xlsx", header=0).errors
    assert (error.rule, f"cell {cell} " in error.message, "save" in error.hint) == (
        "unsaved-formula",
        True,
        True,
    )


def test_such_a_formula_outside_the_table_does_no_harm(scanned):
    content = workbook(a=[["=TODAY()"], [], *TABLE, [None, "=SUM(B4:B5)"]], b=[["=1"]])
    assert scanned(content, "d.xlsx", skipfooter=1).values == {"tree": ["ash", "elm"], "n": [3, 4]}


def test_such_a_formula_in_an_ods_file(scanned):
    def without_values(xml):
        return re.sub(rb'(table:formula="[^"]*") office:value.*?</table:table-cell>', rb"\1/>", xml)

    content = edited((SAVED / "orchard.ods").read_bytes(), "content.xml", without_values)
    assert "F5" in scanned(content, "d.ods").finding("unsaved-formula").message


@pytest.mark.parametrize(("values", "errors"), [((0, 0), ["unsaved-formula"]), ((0, 2), [])])
def test_the_zero_that_xlsxwriter_saves_is_no_value(scanned, values, errors):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "n")
        for row, value in enumerate(values, 1):
            sheet.write_formula(row, 0, f"={row - 1}*2", None, value)
    assert [each.rule for each in scanned(buffer.getvalue(), "d.xlsx").errors] == errors


@pytest.mark.parametrize(
    ("format", "shown"),
    [("00000", "00042"), ('000"-"000', "000-042"), ("00", "42"), ("000.00", 42), ("#,##0", 42), ("0", 42)],
)
def test_only_a_format_of_zeros_makes_a_code(scanned, format, shown):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        book.add_worksheet().write_column("A1", ["n", 42], book.add_format({"num_format": format}))
    assert scanned(buffer.getvalue(), "d.xlsx").values == {"n": [shown]}


@pytest.mark.parametrize(
    ("name", "rows", "is_read", "severity"),
    [
        ("first", [["Sales report"]], False, "note"),
        ("first", [["Export"], ["Made on Monday"]], False, "warning"),
        (
            "first",
            [["Sales"], ["Author", "Ann"], ["Rows", 2], ["Made", dt.date(2026, 1, 1)]],
            False,
            "warning",
        ),
        ("README", [["Sales"], ["Ask Ann"]], False, "note"),
        ("Contents", [["Sheet", "Holds", "Owner"], ["data", "Trees", "Ann"]], False, "warning"),
        ("first", [["name"], ["ash"], ["elm"]], True, "warning"),
        ("first", [["id", "name"]], True, "warning"),
        ("first", [["id"], [1], [2]], True, "note"),
        ("first", [["kind", 2024], ["oak", 1]], True, "note"),
    ],
)
def test_a_cover_is_not_the_table_and_a_doubt_is_a_warning(scanned, name, rows, is_read, severity):
    found = scanned(workbook(**{name: rows, "data": TABLE}), "d.xlsx")
    assert ("tree" not in found.values, found.finding("several-sheets").severity) == (is_read, severity)


@pytest.mark.parametrize("name", ["stray.xlsx", "stray.ods"])
def test_a_stray_cell_in_the_far_corner(project, scanned, name):
    project.write(name, (SAVED / name).read_bytes())
    project.declare(f"d: {{type: excel, filepath: {name}}}")
    if sys.platform == "linux":
        import resource

        project.spawn("scan", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2 << 30,) * 2))
    assert scanned(None, name).finding("stray-value").line == 1_000_000
    days = [dt.date(2026, 1, 1), dt.date(2026, 1, 2)]
    assert scanned(None, name, skipfooter=1).values == {"tree": ["ash", "elm"], "day": days}


def test_a_scattered_sheet_keeps_its_lines_merges_and_codes(scanned):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet, code = book.add_worksheet(), book.add_format({"num_format": "000"})
        sheet.write_row("C4", ["tree", None, "lot"])
        sheet.merge_range("C6:C7", "ash", code)
        sheet.write_column("E6", [1, 2], code)
        sheet.write("XFD1048576", "x")
    found = scanned(buffer.getvalue(), "d.xlsx", header=3, skipfooter=1)
    assert found.values == {"tree": ["ash", "ash"], "column_2": [None, None], "lot": ["001", "002"]}


def test_cells_on_a_diagonal_are_past_the_limit(scanned):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for at in range(6000):
            sheet.write(at, at, "x")
    assert scanned(buffer.getvalue(), "d.xlsx").errors[0].rule == "limit"


def test_a_table_of_mostly_nulls_comes_back_as_it_was_saved(project):
    table = {f"c{n}": [n if row == 700 else None for row in range(3000)] for n in range(40)}
    project.declare("d: {type: excel}")
    project.open().save("d", table)
    assert project.open().load("d", as_="arrow").to_pydict() == table


def test_add_declares_each_sheet_that_holds_a_table(project):
    project.write("orchard.xlsx", (SAVED / "orchard.xlsx").read_bytes())
    project.write("one.xlsx", workbook(Notes=[["Read me"]], Trees=TABLE))
    project.write("plain.xlsx", workbook(Trees=TABLE, Sheet2=[]))
    project.run("add", "orchard.xlsx", "one.xlsx", "plain.xlsx")
    entries = yaml.safe_load(project.read("conf/catalog.yml"))
    assert {name: each.get("load_args", {}).get("sheet_name") for name, each in entries.items()} == {
        "orchard_harvest": "Harvest",
        "orchard_2025": "2025",
        "one": "Trees",
        "plain": None,
    }
    assert project.open().load("orchard_2025").n.tolist() == [3, 4]
    project.run("check", "--strict")
    project.run("add", "orchard.xlsx")
    assert yaml.safe_load(project.read("conf/catalog.yml")) == entries


def test_add_takes_the_sheets_that_a_series_shares_and_those_that_it_can_read(project):
    for month in ("01", "02"):
        project.write(f"sales/{month}.xlsx", workbook(shop=TABLE, web=TABLE, **{f"only{month}": TABLE}))
    project.write("half.xlsx", workbook(good=TABLE, bad=[*TABLE, ["oak", "=1+1"]]))
    project.run("add", "sales")
    assert "no saved value" in project.run("add", "half.xlsx", "--name", "h", code=1).text
    assert list(project.open()) == ["sales_shop", "sales_web", "h_good"]

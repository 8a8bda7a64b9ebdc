import datetime as dt
import io
import zipfile

import openpyxl


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def test_cells_keep_their_types(scanned):
    table = {
        "n": [1, None],
        "x": [1.0, 2.5],
        "zip": ["60614", "73301"],
        "ok": [True, False],
        "day": [dt.date(2024, 1, 31), None],
        "at": [dt.datetime(2024, 1, 31), dt.datetime(2024, 1, 31, 8, 30)],
        "clock": [dt.time(8, 30), None],
    }
    found = scanned(workbook(a=[list(table), *zip(*table.values(), strict=True)]), "d.xlsx")
    assert found.values == table
    assert [*found.types.values()] == ["integer", "float", "text", "boolean", "date", "datetime", "time"]


def test_a_table_away_from_the_corner_with_errors_and_a_total(scanned):
    rows = [[], [None, "Harvest"], [], [None, "tree", 2024], [None, "ash", "#DIV/0!"], [], [None, "elm", 2]]
    content = workbook(a=[*rows, [None, "Total", 2]])
    assert scanned(content, "d.xlsx").finding("totals-row").line == 8
    assert scanned(content, "d.xlsx", skipfooter=1).values == {"tree": ["ash", "elm"], "2024": [None, 2]}
    assert scanned(content, "d.xlsx", skipfooter=1, skiprows=3).entry["rows"] == 2


def test_header_counts_every_row_as_pandas_does(scanned):
    assert scanned(workbook(a=[["Report"], [], ["n"], [1]]), "d.xlsx", header=2).values == {"n": [1]}


def test_a_remark_beside_a_single_column_is_no_header(scanned):
    content = workbook(empty=[], a=[["name"], ["ash"], ["elm", "old"], ["oak"]])
    assert scanned(content, "d.xlsx").values["name"] == ["ash", "elm", "oak"]


def test_choosing_a_sheet(scanned):
    content = workbook(notes=[["read me"]], data=[["n"], [1]])
    assert "sheet_name" in scanned(content, "d.xlsx").finding("several-sheets").hint
    assert scanned(content, "d.xlsx", sheet_name="data").values == {"n": [1]}
    assert scanned(content, "d.xlsx", sheet_name=1).values == {"n": [1]}
    assert "'data'" in scanned(content, "d.xlsx", sheet_name="nope").errors[0].hint


def test_an_ods_file(scanned):
    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    cells = ['office:value-type="string"><text:p>n</text:p>', 'office:value-type="float" office:value="7">']
    rows = "".join(
        f"<table:table-row><table:table-cell {c}</table:table-cell></table:table-row>" for c in cells
    )
    sheet = f'<office:spreadsheet><table:table table:name="a">{rows}</table:table></office:spreadsheet>'
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        body = (
            f"<office:document-content {spaces}><office:body>{sheet}</office:body></office:document-content>"
        )
        archive.writestr("content.xml", body)
    assert scanned(buffer.getvalue(), "d.ods").values == {"n": [7]}


def test_what_is_no_workbook_is_refused(scanned):
    assert scanned(b"a,b\n1,2\n", "d.xlsx").errors[0].rule == "unreadable-data"
    assert scanned(workbook(a=[]), "d.xlsx").errors[0].rule == "empty-file"

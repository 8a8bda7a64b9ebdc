import io
import shutil

import pytest
import xlsxwriter

SHOPS = [["shop", "amt"], ["a", 10], ["b", 5.5]]


def as_csv(rows):
    return "".join(";".join(map(str, [*row, ""][:2])) + "\n" for row in rows)


def as_workbook(rows):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return content.getvalue()


@pytest.fixture(params=["d.csv", "d.xlsx"])
def scan(request, scanned):
    spell = as_csv if request.param == "d.csv" else as_workbook
    return lambda rows, **options: scanned(spell(rows), request.param, **options)


@pytest.mark.parametrize("label", ["Total", "Grand total:", "Total sales", "Summe", "ИТОГО"])
def test_a_total_that_adds_up_is_no_row(scan, label):
    found = scan([*SHOPS, [label, 15.5]])
    (note,) = found.findings
    assert (note.rule, note.severity, note.line, "totals: keep" in note.hint) == (
        "totals-row",
        "note",
        4,
        True,
    )
    assert (found.entry["rows"], found.values) == (2, {"shop": ["a", "b"], "amt": [10, 5.5]})


def test_an_option_keeps_it(scan):
    found = scan([*SHOPS, ["Total", 15.5]], totals="keep")
    assert (found.findings, found.values["shop"]) == ([], ["a", "b", "Total"])


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ([["Total", 15]], 4),
        ([["Total", 15.5], [], ["Source: finance"]], 4),
        ([["a Total", 15.5], ["c", 4], ["c Total", 4], ["Grand Total", 19.5], [], ["Source: finance"]], 7),
        ([["North total", 15.5], ["c", 4], ["d", 1]], 4),
        ([["Subtotal", 3], ["c", 4]], 4),
    ],
)
def test_any_other_total_stays_with_a_warning(scan, rows, line):
    found = scan([*SHOPS, *rows])
    warning = found.finding("totals-row")
    assert (warning.severity, warning.line) == ("warning", line)
    assert found.entry["rows"] == 2 + len([*filter(None, rows)])


def test_a_total_is_last_once_the_footnote_is_skipped(scan):
    assert scan([*SHOPS, ["Total", 15.5], ["Source: finance"]], skipfooter=1).entry["rows"] == 2


def test_names_are_no_totals(scanned):
    assert scanned("film,n\nUp,1\nTotal Recall,1\nsum,7\nAlien,3\n").findings == []
    assert scanned("film,by,n\nUp,Docter,1\nAlien,Scott,2\nTotal Recall,Verhoeven,3\n").entry["rows"] == 3
    assert scanned("sex,year,n\nMen,2020,1\nWomen,2020,2\nTotal,2020,3\n").entry["rows"] == 3


@pytest.mark.parametrize("size", [5, 40, 1 << 20])
def test_sums_in_any_notation_wherever_the_batches_end(scanned, block_size, size):
    block_size(size)
    rows = "".join(f"{day};1.000,10;(1 €)\n" for day in range(30))
    found = scanned(f"day;amt;fee\n{rows}30;NA;\nTotal;30.003,00;-30 €\n")
    assert (found.types["day"], found.values["day"]) == ("integer", [*range(31)])


def test_each_partition_loses_only_its_own_total(project):
    project.declare("d: {type: csv, filepath: 'in/{k}.csv'}\no: {type: csv, sql: select sum(amt) s from d}")
    project.write("in/a.csv", as_csv(SHOPS))
    project.write("in/b.csv", as_csv([*SHOPS, ["Total", 15.5]]))
    project.run("build")
    catalog = project.open()
    assert (catalog.load("o")["s"][0], [len(catalog.load("d", key=key)) for key in "ab"]) == (31, [2, 2])


@pytest.mark.parametrize("kind", ["csv", "excel"])
def test_what_we_wrote_comes_back_whole(project, kind):
    project.write("d.csv", as_csv(SHOPS))
    project.declare(f"""
        d: {{type: csv, filepath: d.csv}}
        saved: {{type: {kind}}}
        built:
          type: {kind}
          sql: select coalesce(shop, 'Total') shop, sum(amt) amt from d group by rollup(shop) order by 2
    """)
    project.run("build")
    project.open().save("saved", project.open().load("built"))
    for _ in range(2):
        assert project.run("scan", "--format", "json").json["findings"] == []
        assert [len(project.open().load(name)) for name in ("built", "saved")] == [3, 3]
        shutil.rmtree(project.root / ".catalog")


def test_a_library_keeps_the_total_and_so_does_its_scan(scanned):
    found = scanned("shop,amt\na,1\nb,2\nTotal,3\n", type="pandas.CSVDataset")
    assert (found.finding("totals-row").severity, found.entry["rows"], len(found.catalog.load("d"))) == (
        "warning",
        3,
        3,
    )

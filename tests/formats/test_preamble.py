"""The table is found below whatever an export puts above it, or the doubt is said."""

import csv
import io
import random

import openpyxl
import pyarrow as pa
import pytest

NARROW = "Date,Amount\n2026-01-02,5.5\n2026-01-03,7.5\n"
WIDE = "Date,Payee,Amount\n2026-01-02,Rent,5.5\n2026-01-03,Tea,7.5\n"
WORDS = "name,town,team\nAnn,Leeds,red\nBob,York,blue\n"
GERMAN = "Tag;Zweck;Betrag\n02.01.2026;Miete;-500,00\n13.01.2026;Tee, grün;-4,50\n"
BANNER = ",Sales,,Costs,\nregion,Q1,Q2,Q1,Q2\nNorth,1,2,3,4\nSouth,5,6,7,8\n"
JOINED = ["region", "Sales Q1", "Sales Q2", "Costs Q1", "Costs Q2"]


def loud(found):
    return [each for each in found.findings if each.severity != "note"]


def workbook(text):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in csv.reader(io.StringIO(text)):
        book.active.append([float(c) if c.replace(".", "", 1).isdigit() else c or None for c in row])
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("above", "table"),
    [
        ("Account,Everyday\nCurrency,EUR\n\n", NARROW),
        ("Account,Everyday\n\n", NARROW),
        ("Account,12345678\nBalance,100.50\n,\n", NARROW),
        ("Statement\n\nAccount,Everyday\n\nFrom,2026-01-01\nTo,2026-01-31\nOwner,Ann\n\nPostings\n", NARROW),
        ("Account:,Everyday\nCurrency:,EUR\n", NARROW),
        ("# Gauge 7, upper weir\n# Level, in metres\n", NARROW),
        ("# a, b, c\n#\n# more\n", NARROW),
        ("# Gauge 7, upper weir\n" * 70, NARROW),
        ("Prices in euros, net, by day\n", NARROW),
        ("Exported,2026-02-01,by,Ann\n\n", NARROW),
        ("".join(f"Setting {chr(65 + n)},on\n" for n in range(25)) + "\n", NARROW),
        ("Account,12345678\nCurrency,EUR\n\n", "Item,Amount\nRent,5.5\nTea,7.5\n"),
        ("Account,Everyday\nCurrency,EUR\n", WIDE),
        ("Account,Everyday,\nCurrency,EUR,\n", WIDE),
        ("Made by,stores,\nOn,Monday,\n,,\n", "id,name,n\n1,ash,2\n"),
        ('"Positions for Ann, as of Monday"\n\n', WIDE),
        ('"Note","two\nlines"\n\n', WIDE),
        ("Account,Everyday\n\n", "Date,Payee,Amount\n2026-01-02,Rent,5.5,\n2026-01-03,Tea,7.5,\n"),
        (
            '"Source","Census",\n\n"Updated","2026-01-01",\n\n',
            "Land,Code,2020,2021,\nChad,TD,1.5,2.5,\nPeru,PE,3,4,\n",
        ),
        ("Konto;DE02 1203;\nSaldo;1.200,50 EUR;\n\n", GERMAN),
        ("Umsätze, Girokonto\nKunde:;Ann\nZeitraum:;30 Tage\n", GERMAN),
        ("# Staff, by town\n", WORDS),
        ("# Staff, by town\n", "name,town\nAnn,Leeds\nBob,York\n"),
        ("Staff list\n", WORDS),
        ("Staff\n\n", "name,town\nAnn,Leeds\nBob,York\n"),
        ("Report\n", "region,2021,2022\nNorth,4,5\nSouth,6,7\n"),
        ("# Readings\n\n", "level\n1.5\n2.5\n"),
    ],
)
def test_lines_above_the_table_are_skipped_with_a_note(scanned, above, table):
    clean = scanned(table).values
    found = scanned(above + table)
    assert found.values == clean
    assert not loud(found)
    assert f"skiprows: {above.count(chr(10))}" in found.finding("title-skipped").hint


@pytest.mark.parametrize(
    "above", ["Account,Everyday\nCurrency,EUR\n\n", "Statement\nAccount:,12345678\n", "Owner,Ann\n\n\n"]
)
@pytest.mark.parametrize("table", [NARROW, WIDE])
def test_a_sheet_follows_the_same_rules(scanned, above, table):
    clean = scanned(table).values
    found = scanned(workbook(above + table), "d.xlsx")
    assert (found.values, loud(found)) == (clean, [])


@pytest.mark.parametrize(
    ("above", "table"),
    [
        ("Account,Everyday\nCurrency,EUR\n", NARROW),
        ("Account,12345678\n", "Item,Amount\nRent,5.5\nTea,7.5\n"),
        ("Account,Everyday\nCurrency,EUR\n\n", "Item,Amount\nRent,5.5\nTea,7.5\n"),
        ("Account,Everyday\nBalance,100\n\n", "Item,Amount\nRent,5.5\nTea,7.5\n"),
        ("Account,Everyday\n\n", WORDS),
        ("What,,Sum\nOpening balance,,10.00\nCredits,,3.00\n\n", "Date,Payee,In,Out\n2026-01-02,Rent,1,2\n"),
        ("Fund,Units,Value\nBonds,4,10.5\nShares,2,7.5\n\n", WIDE),
        (",Sales,,Costs,\n", BANNER.partition("\n")[2]),
        ("Who,Who,Sales,Sales\n", "id,name,Q1,Q2\n1,Ann,2,3\n2,Bob,4,5\n"),
        ("Who,,Sales,\n", "id,name,2021,2022\n1,Ann,2,3\n2,Bob,4,5\n"),
        ("Staff\n", "name,town\nAnn,Leeds\nBob,York\n"),
        ("Staff\n", "name;town\nAnn;Leeds\nBob;York\n"),
        ("Readings\n\n", "level\n1.5\n2.5\n"),
    ],
)
def test_a_doubt_is_said_with_the_option_that_settles_it(scanned, above, table):
    clean = scanned(table).values
    (doubt,) = loud(scanned(above + table))
    assert doubt.rule == "doubtful-header"
    assert "skiprows" in doubt.hint
    settled = scanned(above + table, skiprows=above.count("\n"))
    assert (settled.values, loud(settled)) == (clean, [])


@pytest.mark.parametrize(
    "content",
    [
        "key,value\nname,Foo\nowner,Bar\nport,80\nretries,3\n",
        "name,score\nAnn,absent\nBob,3\nCy,4\n",
        "name,maths,art\nAnn,absent,sick\nBob,1,2\nCy,3,4\n",
        "x,y\nunknown,unknown\n1,2\n3,4\n",
        "x,y\nNA,n/a\n1,2\n3,4\n",
        "a,b\n2001,1999\n4,5\n6,7\n",
        ",a,b\nAnn,absent,sick\nBob,1,2\nCy,3,4\n",
        "name,town,\nAnn,Leeds,x\nBob,York,y\n",
        "name,n\nAnn,1\n\nBob,2\nCy,3\n\nDi,4\n",
        "name,town\n\nAnn,Leeds\nBob,York\n",
        "name,score\n\nAnn,absent\n\nBob,3\n\nCy,4\n\nDi,5\n",
        'name,note,n\nAnn,"two\nlines",1\nBob,x,absent\nCy,y,4\n',
        "# x,y\n1,2\n3,4\n",
        "# of pets,owner\nnone,Ann\n2,Bob\n3,Cy\n",
        "# name,town\nAnn,Leeds\nBob,York\n",
        "#,name\n1,Ann\n2,Bob\n",
        "colour,name\n#fff,white\n#000,black\n",
        "Name:,Score:\nAnn,absent\nBob,3\nCy,4\n",
        "fruit,n,kg\napple,,\npear,1,2\nplum,3,4\n",
        "day,n\n2026-01-01,\n2026-01-02,4\n2026-01-03,5\n",
        "tags\nred|blue\ngreen|pink\n",
        "tags\nred\nblue|green\npink|red\n",
        "Which colours do you like?\nred;blue;pink\nblue;green;grey\nred;grey;pink\n",
        "Product tags\nred|blue\ngreen\npink|grey|black\n",
        "codes\n1|2\n3|4\n",
        'pair\n"a,b"\n"c,d"\n"e,f"\n',
        "size\nunknown\n1\n2\n",
        "# of pets\nnone\n1\n2\n",
    ],
)
def test_a_clean_file_keeps_every_row_and_gets_no_warning(scanned, content):
    header, *rows = filter(None, csv.reader(io.StringIO(content)))
    found = scanned(content)
    assert (len(found.types), found.entry["rows"], loud(found)) == (len(header), len(rows), [])
    assert next(iter(found.types)) == (header[0] or "column_1")


@pytest.mark.parametrize("name", ["tags", "Product tags"])
@pytest.mark.parametrize("sep", ",;|\t")
def test_the_name_of_a_single_column_is_no_title(scanned, name, sep):
    values = [f"red{sep}blue", f"green{sep}pink", f"grey{sep}black"]
    assert scanned("\n".join([name, *values])).values == {name: values}


@pytest.mark.parametrize("padding", ["", ",,"])
def test_a_section_line_is_named_with_the_option_that_skips_it(scanned, padding):
    content = f'Activity\nDate,What,Amount\nPending{padding}\n2026-01-02,rent,"1,200.00"\nPosted{padding}\n'
    content += "2026-01-03,tea,4.00\n"
    (said,) = loud(scanned(content))
    assert (said.rule, said.line) == ("ragged-row", 3)
    assert "skiprows: [2]" in said.hint
    assert scanned(content, skiprows=[2, 4]).values["Amount"] == [1200, 4]


@pytest.mark.parametrize("header", ["item;price", "item, kind;price"])
@pytest.mark.parametrize("long", ["bread;3,10;", "bread;3,10;stale"])
def test_a_long_row_does_not_make_decimal_commas_separators(scanned, header, long):
    (error,) = scanned(f"{header}\ntea;2,50\nmilk;1,20\n{long}\n").errors
    assert (error.rule, error.line) == ("ragged-row", 4)


@pytest.mark.parametrize("name", ["d.csv", "d.xlsx"])
@pytest.mark.parametrize(
    ("content", "load_args", "names"),
    [
        (BANNER, {"header": [0, 1]}, JOINED),
        ("Report\n\n" + BANNER, {"header": [0, 1], "skiprows": 2}, JOINED),
        ("Report,,,,\n" + BANNER, {"header": [2, 1]}, JOINED),
        (BANNER.replace("\n", "\n,,,,\n", 1), {"header": [0, 2]}, JOINED),
        (BANNER.replace("\n", "\nx,x,x,x,x\n", 1), {"header": [0, 2]}, JOINED),
        (BANNER.replace("Costs,", "Costs"), {"header": [0, 1]}, JOINED),
        ("region,Sales,,Costs,\n,Q1,Q2,Q1,Q2\nN,1,2,3,4\nS,5,6,7,8\n", {"header": [0, 1]}, JOINED),
        (
            "A,,,B\nx,,y,\np,q,p,q\n1,2,3,4\n5,6,7,8\n",
            {"header": [0, 1, 2]},
            ["A x p", "A x q", "A y p", "B q"],
        ),
        ("Sales\nQ1,Q2,\n1,2,\n3,4,\n", {"header": [0, 1]}, ["Sales Q1", "Sales Q2"]),
        ("a,b\n1,2\n3,4\n", {"header": [0]}, ["a", "b"]),
        (BANNER, {"header": [0, 1], "names": list("abcde")}, list("abcde")),
    ],
)
def test_several_header_rows_are_joined(scanned, name, content, load_args, names):
    found = scanned(content if name == "d.csv" else workbook(content), name, **load_args)
    assert (list(found.values), found.entry["rows"], loud(found)) == (names, 2, [])


@pytest.mark.parametrize(
    "content",
    [
        BANNER,
        "id,name,Sales,,Costs,\n,,Q1,Q2,Q1,Q2\n1,Ann,1,2,3,4\n",
        "time,heat\ns,degC\n0,1.5\n1,2.5\n",
        "who,town,mass\n,,kg\nAnn,Leeds,61\nBob,York,75\n",
    ],
)
def test_a_second_row_of_names_is_a_warning_that_offers_both(scanned, content):
    (warning,) = loud(scanned(content))
    assert (warning.severity, "header: [0, 1]" in warning.hint) == ("warning", True)


def test_a_header_row_past_the_end_is_an_error(scanned):
    assert "row 5" in scanned(BANNER, header=[0, 5]).finding("doubtful-header").message


@pytest.mark.parametrize("kind", ["csv", "excel"])
def test_joined_names_reach_a_build_and_what_it_writes_comes_back_whole(project, kind):
    name = "in.csv" if kind == "csv" else "in.xlsx"
    project.write(name, BANNER if kind == "csv" else workbook(BANNER))
    project.declare(f"""
        t: {{type: {kind}, filepath: {name}, load_args: {{header: [0, 1]}}}}
        o: {{type: {kind}, load_args: {{header: [0, 1]}}, sql: 'select region, "Costs Q2" from t'}}
    """)
    project.run("build")
    assert project.run("query", "from o", "--format", "json").json == [
        {"region": "North", "Costs Q2": 4},
        {"region": "South", "Costs Q2": 8},
    ]


def test_what_was_saved_is_never_searched_for_a_table(project):
    table = pa.table(
        {"# Account": ["Currency", None, "Date", "1", "2"], " x": ["EUR", None, "Sum", "3", "4"]}
    )
    project.declare("o: {type: csv}")
    project.open().save("o", table)
    assert project.open().load("o", as_="arrow").to_pydict() == table.to_pydict()
    assert not project.open().scan().findings


@pytest.mark.parametrize("seed", range(4))
def test_a_planted_preamble_gives_the_table_or_a_warning(scanned, seed):
    rng = random.Random(seed)
    makers = {
        "Day": lambda: f"2026-01-{rng.randrange(10, 29)}",
        "Sum": lambda: str(rng.randrange(999) / 4),
        "Count": lambda: str(rng.randrange(99)),
        "Payee": lambda: rng.choice(["Rent", "Tea", "Fares", "Books"]),
    }
    lines = [
        ["Statement"],
        ["Owner", "Ann"],
        ["Balance", "10.5"],
        ["From:", "2026-01-01"],
        ["# by us, today"],
        [],
    ]
    for _ in range(25):
        names, sep = rng.sample(list(makers), rng.randrange(2, 5)), rng.choice(",;\t")
        rows = [names, *([makers[name]() for name in names] for _ in range(rng.randrange(3, 20)))]
        above = rng.sample(lines, rng.randrange(1, 5))
        if names.count("Payee") and len(names) == 2:  # With one column of values, only a blank line tells.
            above.append([])
        if rng.random() < 0.5:
            above = [row + [""] * (len(names) - len(row)) for row in above]
        clean = scanned("".join(sep.join(row) + "\n" for row in rows))
        values = clean.values
        assert not loud(clean)
        content = "".join(sep.join(row) + "\n" for row in above + rows)
        found = scanned(content)
        assert loud(found) or found.values == values, content

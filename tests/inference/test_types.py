import datetime as dt
from decimal import Decimal

import pytest

UTC = dt.UTC


def column(*cells, sep=";"):
    return f"id{sep}x\n" + "".join(f"{n}{sep}{cell}\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["0", "-0", " 12 ", ""], "integer", [0, 0, 12, None]),
        (["9007199254740993", "-9223372036854775808"], "integer", [2**53 + 1, -(2**63)]),
        (["230", ""], "integer", [230, None]),
        (["1e3", ".5", "-2.", "+1.5", "inf", "7"], "float", [1000, 0.5, -2, 1.5, float("inf"), 7]),
        (["1", "na", "#DIV/0!", "NaN", " "], "integer", [1, None, None, None, None]),
        (["1.5", "nan"], "float", [1.5, None]),
        (["TRUE", " false", "NULL"], "boolean", [True, False, None]),
        (["1.234", "12,5"], "float", [1234, 12.5]),
        (["1.234", "1.234.567"], "integer", [1234, 1234567]),
        (["1,234", "1,234.5"], "float", [1234, 1234.5]),
        (["1 234,5", "1\xa0000", "12 000"], "float", [1234.5, 1000, 12000]),
        (["1'234.50", "3"], "float", [1234.5, 3]),
        (["0,125", "1,250"], "float", [0.125, 1.25]),
        (["2024/01/31", "1.2.2024", "3 Feb 2024", "March 4th, 2024", "05-sep-2024"], "date",
         [dt.date(2024, *day) for day in [(1, 31), (2, 1), (2, 3), (3, 4), (9, 5)]]),
        (["3/4/2024", "12/31/2024"], "date", [dt.date(2024, 3, 4), dt.date(2024, 12, 31)]),
        (["03/04/2024", "31/12/2024"], "date", [dt.date(2024, 4, 3), dt.date(2024, 12, 31)]),
        (["0001-01-01", "9999-12-31", "N/A"], "date", [dt.date.min, dt.date.max, None]),
        (["2024-01-31", "2024-01-31 08:30"], "datetime",
         [dt.datetime(2024, 1, 31), dt.datetime(2024, 1, 31, 8, 30)]),
        (["1/31/2024 12:05:00 AM", "2/1/2024 1:00 pm"], "datetime",
         [dt.datetime(2024, 1, 31, 0, 5), dt.datetime(2024, 2, 1, 13)]),
        (["2024-01-01T00:30:00+01:00", "2024-01-01 10:00:00 UTC"], "datetime",
         [dt.datetime(2023, 12, 31, 23, 30, tzinfo=UTC), dt.datetime(2024, 1, 1, 10, tzinfo=UTC)]),
        (["8:30", "23:59:59.25"], "time", [dt.time(8, 30), dt.time(23, 59, 59, 250000)]),
    ],
)  # fmt: skip
def test_values_get_their_type(scanned, cells, kind, values):
    found = scanned(column(*cells))
    assert (found.types["x"], found.values["x"]) == (kind, values)
    assert found.entry["columns"][1]["nulls"] == values.count(None)


@pytest.mark.parametrize(
    "cells",
    [
        *(
            ["1", odd]
            for odd in (
                "007",
                "-07",
                " 07",
                "+49",
                "0x1F",
                "410_77",
                "1.2.10",
                "9223372036854775808",
                "１２",
                "1e999",
            )
        ),
        ["1.5", "01.5"],
        ["yes", "no"],
        ["true", "1"],
        ["NA", "N/A"],
        ["192.168.100.200", "10.100.200.254"],
        ["2023-02-29", "2023-02-28"],
        ["0000-01-01", "2024-01-01"],
        ["24:00", "23:00"],
        ["31/01/2024", "01/31/2024"],
        ["2024-01-01T10:00Z", "2024-01-01T10:00"],
    ],
    ids=" ".join,
)
def test_what_no_type_fits_stays_text_as_typed(scanned, cells):
    found = scanned(column(*cells))
    assert (found.types["x"], found.values["x"]) == ("text", cells)


@pytest.mark.parametrize(
    ("cells", "mentions", "load_args", "values"),
    [
        (["1,234", "5"], "thousands", {"thousands": ","}, [1234, 5]),
        (["1,234", "5"], "decimal", {"decimal": ","}, [1.234, 5]),
        (["123 456", "5"], "thousands", {"thousands": " "}, [123456, 5]),
        (["03/04/2024"], "dayfirst", {"dayfirst": True}, [dt.date(2024, 4, 3)]),
        (["03/04/2024"], "dayfirst", {"dayfirst": False}, [dt.date(2024, 3, 4)]),
        (["03/04/24", "NA"], "date_format", {"date_format": "%d/%m/%y"}, [dt.date(2024, 4, 3), None]),
        (["1", "2", "-", "4", "5", "6", "7"], "na_values", {"na_values": ["-"]}, [1, 2, None, 4, 5, 6, 7]),
        (["kg", "2", "3"], "skiprows: [1]", {"skiprows": [1]}, [2, 3]),
        (["2", "3", "see above"], "skipfooter", {"skipfooter": 1}, [2, 3]),
    ],
)
def test_a_note_names_the_option_that_settles_a_column(scanned, cells, mentions, load_args, values):
    doubtful = scanned(column(*cells))
    (note,) = doubtful.findings
    assert (doubtful.types["x"], note.column, note.severity) == ("text", "x", "note")
    assert mentions in note.hint
    settled = scanned(column(*cells), **load_args)
    assert (settled.values["x"], settled.findings) == (values, [])


@pytest.mark.parametrize(
    "cells",
    [["$1.50", "$12"], ["12 kg", "3.5 kg"], ["5%", "12.5%"], ["1,50 €", "3 €"], ["12 metres", "5GB", "5"]],
)
def test_numbers_with_units_get_a_note(scanned, cells):
    assert "unit or a currency" in scanned(column(*cells)).finding("stray-value").message


def test_one_column_settles_the_mark_and_the_order_for_the_file(scanned):
    found = scanned("a;b;c;d\n12,5;1.234;25/12/2024;03/04/2024\n")
    assert found.values == {
        "a": [12.5],
        "b": [1234],
        "c": [dt.date(2024, 12, 25)],
        "d": [dt.date(2024, 4, 3)],
    }
    assert (found.entry["decimal"], found.entry["columns"][3]["dayfirst"]) == (",", True)


def test_with_both_marks_in_a_file_an_ambiguous_number_is_not_guessed(scanned):
    found = scanned("price;version;n\n12,5;1.2;1.234\n")
    assert found.types == {"price": "float", "version": "text", "n": "text"}
    assert {each.column for each in found.findings} == {"version", "n"}


def test_a_column_that_may_be_codes_casts_doubt_but_settles_nothing(scanned):
    found = scanned("price;n\n12,5;1.234\n3,25;2.500\n4,5;3\nabout 12;4\n")
    assert (found.finding("ambiguous-number").column, found.finding("stray-value").line) == ("n", 5)
    assert scanned("version;n\n1.2;1,234\n1.3;2,500\n1.2.10;3\n").types["n"] == "text"
    assert scanned("id,x\n123.456.789,1.250\n").values == {"id": ["123.456.789"], "x": [1.25]}


def test_points_that_could_be_thousands_get_a_note_in_a_file_with_semicolons(scanned):
    assert scanned("id;n\n1;1.234\n").finding("ambiguous-number").column == "n"
    assert scanned("id,n\n1,1.234\n").findings == []


def test_nanoseconds_are_kept_but_never_wrap_a_distant_year(scanned):
    assert (
        scanned(column("2024-01-31T10:00:00.1234560", "0001-01-01T00:00:00")).values["x"][1]
        == dt.datetime.min
    )
    fine = scanned(column("1970-01-01T00:00:00.1234567")).catalog.load("d", as_="arrow")["x"]
    assert fine.cast("int64").to_pylist() == [123456700]
    both = scanned(column("2024-01-31T10:00:00.1234567", "9999-12-31T00:00:00"))
    assert (both.types["x"], both.finding("ambiguous-date").column) == ("text", "x")


def test_a_date_format_is_held_to(scanned):
    assert scanned(column("123456", "202411"), date_format="%Y%m%d").values["x"] == [123456, 202411]
    assert (
        scanned(column("13/02/2024", "01/02/2024"), date_format="%m/%d/%Y").finding("stray-value").line == 2
    )
    declared = scanned(column("31/01/24", "soon"), columns={"x": "date"}, date_format={"x": "%d/%m/%y"})
    assert declared.finding("wrong-type").line == 3


def test_na_values_may_be_numbers_or_those_of_one_column(scanned):
    found = scanned("a,b\n-999.0,-999\n1.5,2\n", na_values={"a": [-999]})
    assert found.values == {"a": [None, 1.5], "b": [-999, 2]}


def test_words_at_the_top_of_a_column_of_numbers_get_a_note(scanned):
    assert scanned(column(*["tbd"] * 4, *range(200))).finding("stray-value").line == 2


def test_scan_warns_when_the_same_cells_change_their_meaning(project, scanned):
    catalog = scanned("n;day\n1,5;31/01/2024\n").catalog
    project.write("d.csv", "n;day\n2.5;01/31/2024\n")
    assert [(each.rule, each.column) for each in catalog.scan().findings] == [
        ("drift", None),
        ("drift", "day"),
    ]


@pytest.mark.parametrize(
    ("kind", "cells", "values"),
    [
        ("text", ["1", "NA", ""], ["1", "NA", None]),
        ("integer", ["007", "+5", "12.0", "NA"], [7, 5, 12, None]),
        ("integer", ["1,234.00", "1,23,456"], [1234, 123456]),
        ("decimal", ["1e-3"], [Decimal("0.001")]),
        ("float", ["1", "2"], [1.0, 2.0]),
        ("decimal", ["0.10", "12345678901234567.125"], [Decimal("0.1"), Decimal("12345678901234567.125")]),
        ("decimal", ["123456789012345678901234"], [Decimal("123456789012345678901234")]),
        ("boolean", ["yes", "0", "True"], [True, False, True]),
        ("datetime", ["2024-01-31"], [dt.datetime(2024, 1, 31)]),
        ("date", ["", "NA"], [None, None]),
    ],
)
def test_a_declared_type_is_used(scanned, kind, cells, values):
    found = scanned(column(*cells), columns={"x": kind})
    assert (found.types["x"], found.values["x"]) == (kind, values)


@pytest.mark.parametrize(
    ("kind", "cells"),
    [("integer", ["1", "12.75", "x"]), ("float", ["1", "0x1F"]), ("date", ["2024-01-01", "2024-02-30"])],
)
def test_the_first_value_that_breaks_a_declared_type_is_an_error(scanned, kind, cells):
    error = scanned(column(*cells), columns={"x": kind}).finding("wrong-type")
    assert (error.severity, error.column, error.line, error.cells) == ("error", "x", 3, (cells[1],))
    assert cells[1] not in f"{error.message} {error.hint}"


def test_a_declared_date_does_not_guess_the_order(scanned):
    assert "dayfirst" in scanned(column("03/04/2024"), columns={"x": "date"}).finding("wrong-type").hint


def test_a_date_format_takes_only_columns_that_fit_throughout(scanned):
    found = scanned("day,id\n20240131,20240131\n20240229,99999999\n", date_format="%Y%m%d")
    assert found.values == {"day": [dt.date(2024, 1, 31), dt.date(2024, 2, 29)], "id": [20240131, 99999999]}


def test_the_index_holds_from_day_to_day_but_scan_looks_afresh(project, scanned):
    found = scanned("zip;day;n\n02134;31/01/2024;1,5\n")
    project.write("d.csv", "zip;day;n\n60614;03/04/2024;1,234\n")
    assert found.values == {"zip": ["60614"], "day": [dt.date(2024, 4, 3)], "n": [1.234]}
    found.catalog.scan()
    assert found.types == {"zip": "integer", "day": "text", "n": "text"}

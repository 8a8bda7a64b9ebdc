import datetime as dt
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

FILES = {
    "d.csv": lambda cells: "id;x\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells)),
    "d.jsonl": lambda cells: "".join(f'{{"x": {cell}}}\n' for cell in cells),
    "d.json": lambda cells: "[" + ",\n".join(f'{{"x":{cell}}}' for cell in cells) + "]",
}
column = FILES["d.csv"]


@pytest.mark.parametrize("size", [12, 1 << 20])
@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    "cells",
    [
        ["1.000000000000000001", "1.000000000000000002"],
        ["0.1", "7", "0.3", "2.5e-07", "-99999999999999.99"],
        ["1.5", "9007199254740993"],
        ["0.5", "123456789012345678901234"],
        ["1.5e+10", "1.00000000000000001e-3"],
    ],
    ids=" ".join,
)
def test_what_a_float_would_round_is_decimal(scanned, block_size, size, name, cells):
    block_size(size)
    found = scanned(FILES[name](cells), name)
    assert (found.types["x"], found.values["x"]) == ("decimal", [*map(Decimal, cells)])


def test_long_decimals_with_commas_and_groups(scanned):
    found = scanned(column(["12.345.678.901.234.567,25", "1,5", "NA"]))
    assert found.values["x"] == [Decimal("12345678901234567.25"), Decimal("1.5"), None]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("form", ["%r", "%.17g", "%.18e", "%.16g", "%.20f"])
def test_what_was_printed_from_floats_is_float_until_a_longer_number_comes(scanned, block_size, name, form):
    rng = random.Random(form)
    cells = [form % (rng.uniform(-1, 1) * 10 ** rng.randrange(-5, 6)) for _ in range(1500)]
    block_size(12_000)
    found = scanned(FILES[name](cells), name)
    assert (found.types["x"], found.values["x"]) == ("float", [*map(float, cells)])
    late = "1." + "0" * 27 + "1"
    assert scanned(FILES[name]([*cells, late]), name).values["x"][-1] == Decimal(late)


@pytest.mark.parametrize("name", FILES)
def test_a_column_of_floats_says_nothing_of_its_neighbour(scanned, name):
    rng = random.Random(0)
    rows = [(repr(rng.random()), "1234567890123.125") for _ in range(3000)] + [("0.5", "99999999999999.99")]
    records = [f'{{"ratio": {a}, "x": {b}}}' for a, b in rows]
    texts = {"d.jsonl": "\n".join(records), "d.json": f"[{','.join(records)}]"}
    found = scanned(texts.get(name, "ratio;x\n" + "\n".join(map(";".join, rows))), name)
    assert found.types == {"ratio": "float", "x": "decimal"}


@pytest.mark.parametrize("other", ["1e+30", "inf", "1e-400"])
def test_what_no_decimal_holds_is_text_with_a_note(scanned, other):
    cells = ["1.000000000000000001", other]
    found = scanned(column(cells))
    assert found.values["x"] == cells
    assert "no decimal" in found.finding("ambiguous-number").message
    assert scanned(None, columns={"x": "float"}).values["x"] == [*map(float, cells)]


def test_a_declared_decimal_never_overflows(scanned):
    cells = ["1.0e30", "1e-20"]
    assert scanned(column(cells), columns={"x": "decimal"}).values["x"] == [*map(Decimal, cells)]
    assert "no decimal" in scanned(column(["1e99"]), columns={"x": "decimal"}).finding("wrong-type").message


def test_long_numbers_inside_json_keep_their_digits(scanned):
    found = scanned('{"a": [1.000000000000000001], "b": [1.000000000000000001]}\n{"b": "x"}\n', "d.jsonl")
    assert found.values == {"a": [["1.000000000000000001"], None], "b": ["[1.000000000000000001]", "x"]}


def test_the_index_keeps_a_decimal_but_no_float_that_would_round(project, scanned):
    found = scanned("a,b\n1.000000000000000001,1.5\n")
    project.write("d.csv", "a,b\n0.1,1.000000000000000001\n")
    assert found.values == {"a": [Decimal("0.1")], "b": [Decimal("1.000000000000000001")]}


def test_an_exponent_alone_makes_a_code(scanned):
    for cells in (["12E3", "40E7"], ["7301e42", "1234"]):
        assert scanned(column(cells)).values["x"] == cells
    for other in ("1.5", "-2", "1e-3", "1E+3"):
        assert scanned(column(["12E3", other])).values["x"] == [12000, float(other)]
    assert scanned(column(["12E3"]), columns={"x": "float"}).values["x"] == [12000]
    assert scanned('{"x": 12E3}\n{"x": "NA"}\n', "d.jsonl").values["x"] == [12000, None]


@pytest.mark.parametrize(
    ("kind", "cells", "values"),
    [
        ("float", ["$1,200.50", "($4.00)", "-$0.50", "$-1", "$ (2)", "3", "NA"],
         [1200.5, -4, -0.5, -1, -2, 3, None]),
        ("decimal", ["1.200,10\xa0€", "(3 €)", "\u22121 €"], [Decimal("1200.1"), -3, -1]),
        ("integer", ["EUR 5", "6.00 EUR", "(7)"], [5, 6, -7]),
        ("float", ["12%", "(0.5 %)", "+1%", "0"], [12, -0.5, 1, 0]),
    ],
)  # fmt: skip
def test_a_declared_number_takes_signs_and_brackets(scanned, kind, cells, values):
    assert "declare" in scanned(column(cells[:2])).finding("stray-value").hint
    assert scanned(column(cells), columns={"x": kind}).values["x"] == values


@pytest.mark.parametrize("size", [4, 1 << 20])
@pytest.mark.parametrize(
    ("last", "says"),
    [
        (["$1", "€2"], "currency"),
        (["12%", "0.5"], "percent"),
        (["$1", "($2"], "is not"),
        (["1", "-(2)"], "is not"),
    ],
)
def test_signs_that_do_not_go_together_are_an_error(scanned, block_size, size, last, says):
    block_size(size)
    error = scanned(column([last[0]] * 20 + last), columns={"x": "float"}).finding("wrong-type")
    assert (error.line, error.cells, says in error.message) == (23, (last[1],), True)


def test_int96_times_reach_the_year_9999(project):
    times = [dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31, 0, 0, 0, 1)]
    table = pa.table({"at": pa.array(times, pa.timestamp("us"))})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False, "row_group_size": 1}
    pq.write_table(table, project.root / "t.parquet", **options)
    project.declare("t: {type: parquet, filepath: t.parquet}\no: {type: csv, sql: from t}")
    project.run("build")
    catalog = project.open()
    assert catalog.load("t")["at"].tolist() == catalog.load("o", as_="arrow")["at"].to_pylist() == times
    assert catalog.query("from t", as_="arrow")["at"].to_pylist() == times


def test_wide_decimals_can_be_queried(project):
    exact, huge = Decimal("12345678901234567890.0000000001"), Decimal("9" * 45)
    columns = {
        "fits": pa.array([exact], pa.decimal256(76, 38)),
        "huge": pa.array([huge], pa.decimal256(50, 0)),
        "inner": pa.array([[huge]], pa.list_(pa.decimal256(50, 0))),
    }
    pq.write_table(pa.table(columns), project.root / "t.parquet")
    sql = "select sum(fits) fits, min(huge) huge, min(t.inner[1]) item from t"
    project.declare(f"t: {{type: parquet, filepath: t.parquet}}\no: {{type: parquet, sql: '{sql}'}}")
    project.run("build")
    assert project.open().load("o", as_="arrow").to_pylist() == [
        {"fits": exact, "huge": str(huge), "item": str(huge)}
    ]
    project.run("scan")
    assert str(exact) in project.spawn("query", sql, "--format", "csv").out


def test_a_wide_decimal_in_sqlite_can_be_queried(project):
    project.declare("t: {type: table, table_name: t, credentials: {con: 'sqlite:///t.db'}}")
    catalog, exact = project.open(), Decimal("12345678901234567890.0000000001")
    catalog.save("t", pa.table({"x": pa.array([exact], pa.decimal256(50, 10))}))
    assert catalog.query("select sum(x) x from t", as_="arrow")["x"].to_pylist() == [exact]


@pytest.mark.parametrize(("largest", "kind"), [(2**64 - 1, "decimal"), (7, "integer")])
def test_signed_and_unsigned_partitions(project, largest, kind):
    project.declare("d: {type: parquet, filepath: 'in/{k}.parquet'}")
    catalog = project.open()
    catalog.save("d", pa.table({"n": [-1]}), key="a")
    catalog.save("d", pa.table({"n": pa.array([largest], pa.uint64())}), key="b")
    assert catalog.query("select n from d order by n", as_="arrow")["n"].to_pylist() == [-1, largest]
    catalog.scan()
    assert project.index()["d"]["columns"][0]["type"] == kind

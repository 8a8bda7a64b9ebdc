import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


def broken(project, **options):
    return [each for each in project.open().check(**options) if each.severity != "note"]


def summary(project):
    """Each finding's rule, count and line."""
    return [
        (each.rule, int(each.message.split()[-2].replace(",", "")), each.line) for each in broken(project)
    ]


def one_column(project, contract, cells):
    project.write("t.csv", "n,x\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells)))
    project.declare(f"t: {{type: csv, filepath: t.csv, columns: {{x: {contract}}}}}\n")


@pytest.mark.parametrize(
    ("contract", "cells", "expected"),
    [
        ("{required: true}", ["a", "", "NA", ""], [("required", 2, 3)]),
        ("{required: true}", ["", ""], [("required", 2, 2)]),
        ("{unique: true}", ["1", "2", "2", "1", "2"], [("unique", 3, 4)]),
        ("{unique: true}", ["", "a", "", "A"], []),
        ("{unique: true}", ["007", "7"], []),
        ("{min: 0, max: 10}", ["0", "10", "", "11", "-1", "12"], [("max", 2, 5), ("min", 1, 6)]),
        ("{min: 0.5}", ["1", "0"], [("min", 1, 3)]),
        ("{max: 0.1}", ["0.1", "0.05"], []),
        ("{max: 9007199254740992}", ["9007199254740992", "9007199254740993"], [("max", 1, 3)]),
        ("{min: 2026-01-01}", ["2026-01-01", "2025-12-31"], [("min", 1, 3)]),
        ("{max: 2026-01-31}", ["2026-01-31 23:59:00", "2026-02-01 00:00:00"], [("max", 1, 3)]),
        ("{min: 0, unique: true, values: [1]}", ["", ""], []),
        ("{values: [NO, yes, 010]}", ["NO", "yes", "010", "", "10", "no"], [("values", 2, 6)]),
        ("{values: [1, 2.0, 3.5, four]}", ["1", "2", "3", "4"], [("values", 2, 4)]),
        ("{values: [1, 2.50]}", ["1.0", "2.5", "3"], [("values", 1, 4)]),
        ("{values: [true]}", ["TRUE", "false"], [("values", 1, 3)]),
        ("{values: [2026-01-31]}", ["31.01.2026", "30.01.2026"], [("values", 1, 3)]),
        ("""{values: ["it's", "{0}", "$p0"]}""", ["it's", "{0}", "$p0", "its"], [("values", 1, 5)]),
    ],
)
def test_a_contract_gives_the_count_and_the_first_line(project, contract, cells, expected):
    one_column(project, contract, cells)
    assert summary(project) == expected


def test_the_line_is_the_physical_one(project):
    project.write("t.csv", 'Stock list\n\nid,note\n1,"two\nlines"\n\n2,b\n1,c\n')
    project.declare("t: {type: csv, filepath: t.csv, primary_key: [id]}\n")
    assert summary(project) == [("primary-key", 1, 8)]


def test_a_broken_type_does_not_hide_the_other_contracts(project):
    project.write("t.csv", "id,qty,day\n1,5,2026-01-01\n1,many,soon\n")
    project.declare("""
        t:
          type: csv
          filepath: t.csv
          columns: {id: {unique: true}, qty: {type: integer, min: 0}, day: date}
    """)
    found = {(each.rule, each.column, each.line) for each in broken(project)}
    assert found == {("wrong-type", "qty", 3), ("wrong-type", "day", 3), ("unique", "id", 3)}


def test_a_primary_key_is_whole_and_distinct(project):
    project.write("t.csv", "a,b\n1,1\n1,2\n1,\n1,\n2,1\n1,2\n")
    project.declare("t: {type: csv, filepath: t.csv, primary_key: [a, b]}\n")
    assert summary(project) == [("primary-key", 2, 4), ("primary-key", 1, 7)]


def test_odd_column_names_stay_names(project):
    names = ["id", "ID", 'a "b"; --', "{0}", "n"]
    pq.write_table(
        pa.table({name: [1, 1 if name == "ID" else 2] for name in names}), project.root / "t.parquet"
    )
    columns = json.dumps({name: {"unique": True, "min": 1} for name in names})
    project.declare(f"t: {{type: parquet, filepath: t.parquet, columns: {columns}}}\n")
    [finding] = broken(project)
    assert (finding.column, finding.file) == ("ID", "t.parquet")
    assert finding.message.endswith("in 1 row; the first is row 2")


@pytest.mark.parametrize(
    ("column", "contract", "rules"),
    [
        (pa.array([0.1, 0.2], pa.float32()), "{min: 0.1, max: 0.2, values: [0.1, 0.2]}", []),
        (pa.array([1.0, float("nan")]), "{min: 0}", ["min"]),
        (pa.array([Decimal("0.10"), Decimal("0.30")]), "{min: 0.1, max: 0.29}", ["max"]),
        (pa.array(["a", "b"]).dictionary_encode(), "{values: [a], unique: true}", ["values"]),
        (pa.array([datetime(2026, 1, 1, tzinfo=UTC)]), "{min: '2026-01-01T01:00:00+01:00'}", []),
        (pa.array([datetime(2026, 1, 1, tzinfo=UTC)]), "{min: '2026-01-01T01:00:00'}", ["min"]),
        (pa.array([date(2026, 1, 1)]), "{min: 5}", ["bad-bound"]),
        (pa.array([[1], [1]]), "{unique: true, required: true}", ["unique"]),
        (pa.array([2**64 - 1], pa.uint64()), "{min: -1}", []),
    ],
)
def test_stored_types_are_compared_exactly(project, column, contract, rules):
    pq.write_table(pa.table({"x": column}), project.root / "t.parquet")
    project.declare(f"t: {{type: parquet, filepath: t.parquet, columns: {{x: {contract}}}}}\n")
    assert [each.rule for each in broken(project)] == rules


def test_references(project):
    project.write("places.csv", "zip,parent\n02134,\n10001,02134\n,99999\n")
    project.write("people.csv", "name,zip\nann,10001\nbob,\ncy,2134\n")
    project.declare("""
        places: {type: csv, filepath: places.csv, columns: {parent: {references: places.zip}}}
        people: {type: csv, filepath: people.csv, columns: {zip: {references: places.zip}}}
    """)
    assert [(each.file, each.line) for each in broken(project)] == [("people.csv", 4), ("places.csv", 4)]


def test_what_names_unbuilt_data_is_passed_over(project):
    project.write("t.csv", "id\n1\n")
    project.declare("""
        later: {type: csv, sql: select 2 as id}
        t:
          type: csv
          filepath: t.csv
          columns: {id: {references: later.id}}
          checks: {both: {sql: from t anti join later using (id)}}
    """)
    assert broken(project) == []
    project.write("data/later.csv", "id\n2\n")
    assert {each.rule for each in broken(project)} == {"references", "failed-check"}


@pytest.mark.parametrize(
    ("sql", "file", "line"),
    [
        ("select * from t where qty < 0; -- refunds", "t.csv", 3),
        ("select id from t where qty < 0", "t.csv", 3),
        ("select qty from t where qty < 0", "conf/catalog.yml", 6),
    ],
)
def test_a_check_points_at_a_row_if_its_result_names_one(project, sql, file, line):
    project.write("t.csv", "id,qty\n1,5\n2,-1\n3,-2\n")
    project.declare(f"""
        t:
          type: csv
          filepath: t.csv
          primary_key: [id]
          checks:
            refunds: {{sql: "{sql}", severity: warning}}
    """)
    [finding] = broken(project)
    assert (finding.severity, finding.file, finding.line) == ("warning", file, line)
    assert finding.message.endswith("returns 2 rows")


def test_a_collection_is_held_to_its_contract_as_a_whole(project):
    project.write("m/01.csv", "id\n1\n2\n")
    project.write("m/02.csv", "id\n3\n2\n")
    entry = 't: {{type: csv, filepath: "m/{{month}}.csv", primary_key: [{}]}}\n'
    project.declare(entry.format("id"))
    assert [(each.rule, each.file, each.line) for each in broken(project)] == [("primary-key", "m/02.csv", 3)]
    project.declare(entry.format("month, id"))
    assert broken(project) == []


def test_an_override_is_held_to_the_contract(project):
    one_column(project, "{min: 0}", ["1"])
    found = project.open().override(t=pa.table({"n": [1], "x": [-1]})).check()
    assert [each.rule for each in found if each.severity == "error"] == ["min"]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_the_first_offender_is_found_among_many_batches(project, format):
    ids = [*range(300_000), 7]
    ids[200_000] = 299_999
    if format == "csv":
        project.write("t.csv", "id\n" + "".join(f"{each}\n" for each in ids))
    else:
        pq.write_table(pa.table({"id": ids}), project.root / "t.parquet", row_group_size=20_000)
    project.declare(f"t: {{type: {format}, filepath: t.{format}, primary_key: [id]}}\n")
    [finding] = broken(project)
    assert "in 2 rows" in finding.message
    assert finding.line == 300_001 or finding.message.endswith("row 300,000")


@settings(max_examples=25)
@given(st.lists(st.none() | st.integers(-3, 6), min_size=1, max_size=12))
def test_counts_and_lines_agree_with_plain_python(project, cells):
    contract = "{required: true, unique: true, min: 0, max: 4, values: [0, 1, 2, 5]}"
    one_column(project, contract, ["" if each is None else each for each in cells])
    offends = {
        "required": lambda at, cell: cell is None,
        "unique": lambda at, cell: cell is not None and cell in cells[:at],
        "min": lambda at, cell: cell is not None and cell < 0,
        "max": lambda at, cell: cell is not None and cell > 4,
        "values": lambda at, cell: cell not in (None, 0, 1, 2, 5),
    }
    rows = {rule: [at for at, cell in enumerate(cells) if test(at, cell)] for rule, test in offends.items()}
    assert set(summary(project)) == {(rule, len(at), at[0] + 2) for rule, at in rows.items() if at}


def test_a_large_csv_is_judged_in_one_pass_like_a_small_one(project):
    rows = "".join(f"{number},1\n" for number in range(120_000))
    project.write("t.csv", f"id,n\n{rows},5\n,6\n7,-2\n7,-3\n3,1\n")
    project.declare("t: {type: csv, filepath: t.csv, columns: {id: {unique: true}, n: {min: 0, max: 9}}}")
    found = {each.rule: each for each in project.open().check() if each.severity == "error"}
    assert {rule: (each.line, each.cells) for rule, each in found.items()} == {
        "min": (120_004, ("-2",)),
        "unique": (120_004, ("7",)),
    }
    assert found["min"].message.endswith("2 rows") and found["unique"].message.endswith("3 rows")

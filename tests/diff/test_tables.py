"""Planted edits are counted exactly. `test_data.py` has the same through the command."""

import math
import random
from collections import Counter
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from internals import Engine, compare_tables, patch

ENGINE = Engine()
NAN = float("nan")
KINDS = [
    (pa.int64(), [None, 0, -1, 2**53, 2**53 + 1]),
    (pa.float64(), [None, NAN, math.inf, 0.3, 0.1 + 0.2, 1e-300]),
    (pa.string(), [None, "", "a", "A", "a ", "NULL"]),
    (pa.bool_(), [None, True, False]),
    (pa.decimal128(20, 4), [None, Decimal("1.0001"), Decimal("1.0002")]),
    (pa.timestamp("us"), [None, datetime(2026, 1, 1), datetime(2026, 1, 1, microsecond=1)]),
    (pa.list_(pa.float64()), [None, [], [None], [NAN], [1.0, 2.0], [2.0, 1.0]]),
]


def compare(before, after, **options):
    return compare_tables(ENGINE, pa.table(before), pa.table(after), **options)


def counts(found):
    return found.added, found.removed, found.changed


@pytest.mark.parametrize("seed", range(40))
def test_planted_edits_are_counted_exactly(seed):
    dice, is_keyed = random.Random(seed), seed % 2
    kinds = {f'c "{at}"': dice.choice(KINDS) for at in range(dice.randint(1, 4))}

    def row():
        return {name: dice.choice(values) for name, (_, values) in kinds.items()}

    old = {id: row() for id in range(dice.randint(0, 60))}
    new = {id: dict(each) for id, each in old.items() if dice.random() > 0.1}
    for each in new.values():
        each.update({name: value for name, value in row().items() if dice.random() < 0.15})
    new |= {100 + id: row() for id in range(dice.randint(0, 5))}
    own = [dice.sample(["only old"], dice.randint(0, 1)), dice.sample(["only new"], dice.randint(0, 1))]

    def table(rows, more):
        ids = dice.sample(list(rows), len(rows))
        columns = {name: pa.array([rows[id][name] for id in ids], kinds[name][0]) for name in kinds}
        columns |= {name: pa.array(ids, pa.int64()) for name in [*more, *["id"] * is_keyed]}
        return dict(dice.sample(list(columns.items()), len(columns)))

    found = compare(table(old, own[0]), table(new, own[1]), key=["id"] * is_keyed, samples=2)
    assert (found.rows_before, found.rows_after) == (len(old), len(new))
    assert [list(found.removed_columns), list(found.added_columns)] == own
    if is_keyed:
        both = old.keys() & new.keys()
        edits = [(id, name) for id in both for name in kinds if repr(old[id][name]) != repr(new[id][name])]
        assert counts(found) == (len(new) - len(both), len(old) - len(both), len(dict(edits)))
        assert found.columns == Counter(name for _, name in edits)
    else:
        was, now = (Counter(map(repr, rows.values())) for rows in (old, new))
        assert counts(found) == ((now - was).total(), (was - now).total(), 0)
    assert bool(found.samples) == found.rows_differ


@pytest.mark.parametrize("key", [["id"], []])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (pa.array([1, 2**53 + 1]), pa.array([1.0, 2.0**53])),
        (pa.array([1, 2], pa.int32()), pa.array([1, 2**63], pa.uint64())),
        (pa.array([Decimal("1.50"), Decimal("100")]), pa.array([Decimal("1.5000"), Decimal("10")])),
        (pa.array([Decimal("0.10"), Decimal("2")]), pa.array([0.1, NAN])),
        (pa.array([7, 7]), pa.array(["7", "07"])),
        (pa.array([date(2026, 1, 1)] * 2), pa.array([datetime(2026, 1, 1), datetime(2026, 1, 1, 1)])),
        (pa.array([None, None]), pa.array([None, "x"])),
    ],
)
def test_a_retyped_column_is_compared_by_value(before, after, key):
    found = compare({"id": [1, 2], "v": before}, {"id": [1, 2], "v": after}, key=key)
    assert list(found.retyped_columns) == ["v"]
    assert counts(found) == ((0, 0, 1) if key else (1, 1, 0))


@pytest.mark.parametrize(("ids", "fault"), [([1, 1], "repeats"), ([1, None], "has nulls")])
def test_a_key_that_is_none_gives_way_to_multisets(ids, fault):
    found = compare({"id": ids, "v": [1, 2]}, {"id": ids, "v": [1, 3]}, key=["id"])
    assert (counts(found), found.key, found.key_fault) == ((1, 1, 0), (), fault)
    assert (found.changed_columns, found.sums) == (("v",), {"v": (3, 4)})


@pytest.mark.parametrize("key", [["id"], []])
def test_tolerance_is_for_floats_alone(key):
    before = {"id": [1, 2, 3, 4, 5], "x": [1.0, 1.0, NAN, None, 1.0], "n": [1, 1, 1, 1, 1]}
    after = {"id": [1, 2, 3, 4, 5], "x": [1.5, 3.0, 1.0, None, 1.0], "n": [1, 1, 1, 1, 2]}
    assert counts(compare(before, after, key=key, tolerance=1)) == ((0, 0, 3) if key else (3, 3, 0))


def test_tolerance_pairs_repeated_rows():
    assert counts(compare({"x": [1.0, 1.0, 1.0]}, {"x": [1.001, 0.999]}, tolerance=0.01)) == (0, 1, 0)


def test_hidden_columns_are_counted_and_never_shown():
    before = {"id": [1, 2], "pay": [10, 20], "n": [1, 2]}
    after = {"id": [1, 3], "pay": [11, 30], "n": [5, 6]}
    found = compare(before, after, key=["id"], samples=5).without({"id", "pay"}.__contains__)
    assert (found.columns, found.sums) == ({"pay": 1, "n": 1}, {"n": (3, 11)})
    assert found.samples == (
        ("changed", {}, {"n": "1"}, {"n": "5"}),
        ("removed", {}, {"n": "2"}, {}),
        ("added", {}, {}, {"n": "6"}),
    )


@pytest.mark.parametrize(
    "ids", [range(50), [f"k'{each:03}" for each in range(50)], [*range(25, 50), *range(25)]]
)
def test_sorted_keys_are_compared_range_by_range_with_the_same_counts(ids, monkeypatch):
    dice = random.Random(3)
    kept = [[each for each in ids if dice.random() < 0.8] for _ in "ab"]
    sides = [{"id": own, "n": [dice.randrange(2) for _ in own]} for own in kept]
    whole = compare(*sides, key=["id"])
    patch(monkeypatch, "diff_least_range", 7)
    patch(monkeypatch, "diff_range_cells", 1)
    assert compare(*sides, key=["id"]) == whole and all(counts(whole))


def test_large_text_files_are_compared_by_their_values_and_not_their_spelling(project, monkeypatch):
    patch(monkeypatch, "small_rows", 0)
    patch(monkeypatch, "stable_ns", -(10**12))
    project.declare("orders: {type: csv, filepath: orders.csv, primary_key: id}")
    project.write("orders.csv", "id;price\n1;1,50\n2;2,25\n")
    project.run("scan")
    project.commit()
    project.write("orders.csv", "id;price\n1;1,5\n2;2,75\n")
    assert project.run("diff", "--data", "--format=json").json[-1]["data"]["columns"] == {"price": 1}

"""Seeded: a table of any type, in any format, loads back equal or is refused."""

import datetime as dt
import random
import re
from collections import namedtuple
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from catalog_core import CatalogError

FORMATS = ["csv", "parquet", "json", "jsonl", "excel"]
TEXTS = [
    *("", " ", " a ", "NA", "null", "nan", "007", "1", "1.5", "true", "2024-01-31", "=1+1", "{=1}", "#N/A"),
    *('"', 'a"b', "a,b", "a\nb", "a\rb", "a\r\nb", "\n", "\t", "\0", "\x01", "\x1a", "\x85", "\u2028"),
    *(
        "\ufeffa",
        "\uffff",
        "😀",
        "_x000D_",
        "_x005F_",
        "_x0041_x0042_",
        "_x0041\x01",
        "a\r",
        "<r>&</r>",
        "<r> </r>",
        "\\",
        "sep=;",
    ),
]
FLOATS = [0.0, -0.0, 0.1, 1 / 3, 2.0, 1e15, 2.0**53, 2.0**63, 1e22, 5e-324, 1.7976931348623157e308]
NOT_FINITE = [float("nan"), float("inf"), float("-inf")]
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# 1970, just before, 2024, the start of spreadsheets' calendar, then the years 1, 9999, 10000 and 0.
DAYS = [0, -1, 19753, -25567, -25508, -719162, 2932896, 2932897, -719163]


def integers(kind):
    low = -(2 ** (kind.bit_width - 1)) if pa.types.is_signed_integer(kind) else 0
    high = low + 2**kind.bit_width - 1
    return [each for each in (0, 1, low, high, 10**15, 2**53 + 1, 2**63 - 1, 20240131) if each <= high]


def decimals(kind):
    digits = ["0", "1", "-10", "9" * kind.precision, "-" + "9" * kind.precision]
    return [Decimal(f"{each}e{-kind.scale}") for each in digits]


def moments(unit):
    ticks = [
        day * 86400 * PER_SECOND[unit] + more for day in DAYS for more in (0, 1, 86399 * PER_SECOND[unit])
    ]
    return [each for each in ticks if abs(each) < 2**63]


def times(unit):
    return [0, 1, 3600 * PER_SECOND[unit], 86400 * PER_SECOND[unit] - 1]


INTEGERS = [pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
DECIMALS = [
    *(pa.decimal32(5, 2), pa.decimal64(15, 0), pa.decimal128(18, 2), pa.decimal128(38, 0)),
    *(pa.decimal128(38, 38), pa.decimal128(10, 8), pa.decimal128(5, -2), pa.decimal256(60, 10)),
]
SCALARS = {
    pa.null(): [None],
    pa.bool_(): [True, False],
    **{kind: integers(kind) for kind in INTEGERS},
    **{kind: decimals(kind) for kind in DECIMALS},
    pa.float16(): [0.1, 65504.0, *NOT_FINITE],
    pa.float32(): [0.1, 16777216.0, 3e38, *NOT_FINITE],
    pa.float64(): FLOATS + NOT_FINITE,
    **dict.fromkeys((pa.string(), pa.large_string(), pa.string_view()), TEXTS),
    **dict.fromkeys((pa.binary(), pa.large_binary(), pa.binary_view()), (b"", b"a", b"\xff\0")),
    pa.binary(2): [b"ab", b"\xff\0"],
    pa.date32(): DAYS,
    pa.date64(): [day * 86_400_000 for day in DAYS],
    **{(pa.time32 if unit in ("s", "ms") else pa.time64)(unit): times(unit) for unit in PER_SECOND},
    **{
        pa.timestamp(unit, zone): moments(unit)
        for unit in PER_SECOND
        for zone in (None, "Europe/Berlin", "+05:30")
    },
    **{pa.duration(unit): [0, -1, 10**9] for unit in PER_SECOND},
    pa.month_day_nano_interval(): [(1, 2, 3), (0, 1, 0)],
    pa.uuid(): [b"0123456789abcdef"],
    pa.json_(): ["{}", "1"],
}
SHAPES = ["dictionary", "runs", "list", "large list", "list view", "fixed list", "struct", "map", "union"]


def random_column(rng, rows, nesting=0.3):
    if rng.random() >= nesting:
        kind = rng.choice([*SCALARS, *[pa.string(), pa.float64(), pa.int64()] * 6])
        values = [None if rng.random() < 0.2 else rng.choice(SCALARS[kind]) for _ in range(rows)]
        return pa.array(values, kind)
    shape, inner = rng.choice(SHAPES), random_column(rng, rows, nesting / 2)
    mask = pa.array([rng.random() < 0.2 for _ in range(rows)], pa.bool_())
    offsets = pa.array([0, *sorted(rng.randint(0, rows) for _ in range(rows))], pa.int32())
    positions = pa.array(range(rows), pa.int32())
    return {
        "dictionary": lambda: inner.dictionary_encode(),
        "runs": lambda: pa.RunEndEncodedArray.from_arrays(range(1, rows + 1), inner),
        "list": lambda: pa.ListArray.from_arrays(offsets, inner),
        "large list": lambda: pa.LargeListArray.from_arrays(offsets, inner),
        "list view": lambda: pa.ListViewArray.from_arrays(positions, [1] * rows, inner, mask=mask),
        "fixed list": lambda: pa.FixedSizeListArray.from_arrays(inner, 1, mask=mask),
        "struct": lambda: pa.StructArray.from_arrays([inner], [rng.choice(TEXTS[:12])], mask=mask),
        "map": lambda: pa.MapArray.from_arrays(offsets, positions, inner),
        "union": lambda: pa.UnionArray.from_sparse(pa.array([0] * rows, pa.int8()), [inner]),
    }[shape]()


def random_table(rng):
    rows = rng.choice([0, 1, 1, 2, 3, 6])
    names = [rng.choice([name, name, rng.choice(TEXTS)]) for name in "ab"[: rng.choice([1, 1, 2])]]
    while True:
        try:
            return pa.table([random_column(rng, rows) for _ in names], names)
        except pa.ArrowException:  # Not every type goes into every shape.
            continue


def exactly(scalar):
    """The value, whatever its width, unit or encoding. Python's own dates and times cannot hold them all."""
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return exactly(scalar.value)
    if pa.types.is_struct(kind):
        return {name: exactly(scalar[name]) for name in scalar}
    if isinstance(scalar, pa.ListScalar):
        return [exactly(each) for each in scalar.values]
    if pa.types.is_date(kind):
        return "day", scalar.value // (86_400_000 if kind == pa.date64() else 1)
    if hasattr(kind, "unit"):
        name = re.sub(r"\d*\[.*", "", str(kind))
        return name, scalar.value * 10**9 // PER_SECOND[kind.unit], getattr(kind, "tz", None)
    value = scalar.as_py()
    return type(value), value if value == value else "NaN"


def contents(table):
    return [(name, [exactly(each) for each in table[name]]) for name in table.column_names]


def comes_back(catalog, table):
    """False if it is refused."""
    try:
        catalog.save("d", table)
    except CatalogError:
        return False
    assert contents(catalog.load("d", as_="arrow")) == contents(table), table.schema
    return True


@pytest.mark.parametrize("format", FORMATS)
def test_a_random_table_loads_back_equal_or_is_refused(project, format):
    project.declare(f"d: {{type: {format}}}")
    catalog, rng = project.open(), random.Random(format)
    assert sum(comes_back(catalog, random_table(rng)) for _ in range(120)) > 40


@pytest.mark.parametrize("format", ["csv", "parquet", "excel"])
def test_empty_text_nan_and_null_stay_apart(project, format):
    project.declare(f"d: {{type: {format}}}")
    catalog = project.open()
    assert comes_back(catalog, pa.table({"\ufefft": ["", None, "a", None], "x": [*NOT_FINITE, None]}))
    assert comes_back(catalog, pa.table({"t": [None, ""], "x": pa.array([0.1, None], pa.float32())}))


@pytest.mark.parametrize("format", ["json", "yaml"])
def test_objects_load_back_the_same(project, format):
    project.declare(f"d: {{type: {format}}}")
    value = {"texts": TEXTS, "by text": dict.fromkeys(TEXTS), "numbers": [*FLOATS, *NOT_FINITE, 2**70, True]}
    if format == "yaml":
        value |= {1: dt.date(2024, 1, 31), None: dt.datetime(2024, 1, 31, 8, 0, 0, 1, dt.UTC)}
    project.open().save("d", value)
    assert repr(project.open().load("d")) == repr(value)
    project.open().save("d", {"shape": (1, 2), "array": np.array([0.5]), "n": np.int8(1)})
    assert project.open().load("d") == {"shape": [1, 2], "array": [0.5], "n": 1}


@pytest.mark.parametrize(
    ("formats", "value"),
    [
        ("json", {1: "a"}),
        ("json", {None: "a"}),
        ("json", dt.date(2024, 1, 31)),
        ("json yaml", {(1, 2): "a"}),
        ("json yaml", {1, 2}),
        ("json yaml", Decimal("0.1")),
        ("json yaml", np.datetime64("2024-01-31", "ns")),
        ("json yaml", pd.Series({"age": 0.7})),
        ("json yaml", namedtuple("Point", "x y")(1, 2)),
    ],
)
def test_an_object_that_would_load_as_another_is_refused(project, formats, value):
    for format in formats.split():
        project.declare(f"d: {{type: {format}}}")
        with pytest.raises(CatalogError, match=f"cannot be saved as {format}"):
            project.open().save("d", {"value": value})


def test_zoned_times_in_a_list_come_through_pandas(project):
    project.declare("d: {type: parquet}")
    catalog, table = project.open(), pa.table({"at": pa.array([[1]], pa.list_(pa.timestamp("ms", "+05:30")))})
    catalog.save("d", table)
    catalog.save("d", catalog.load("d"))
    assert contents(catalog.load("d", as_="arrow")) == contents(table)


def test_records_in_json_keep_their_types(project):
    project.declare("d: {type: json}")
    records = [{"code": "2024-01-31", "day": dt.date(2024, 1, 31)}]
    project.open().save("d", records)
    assert project.open().load("d", as_="arrow").to_pylist() == records


def test_text_keeps_a_byte_order_mark_of_its_own(project):
    project.declare("d: {type: text}")
    project.open().save("d", "\ufeffa")
    assert project.open().load("d") == "\ufeffa"

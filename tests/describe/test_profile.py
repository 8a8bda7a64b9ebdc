"""A profile is exact however its values are batched, sorted and hashed."""

import random
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from statistics import fmean

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from internals import patch

VALUES = {
    "integer": lambda n: n - 20,
    "float": lambda n: (n - 20) / 4,
    "decimal": lambda n: Decimal(n) / 4,
    "date": lambda n: date(1969, 12, 1) + timedelta(n),
    "boolean": lambda n: n % 3 == 0,
    "text": lambda n: "é" * (n % 3) + str(n or ""),
    "binary": lambda n: bytes(n % 5) + b"\xff" * (n // 5),
}


@pytest.mark.parametrize("seed", range(4))
def test_a_profile_agrees_with_plain_counting(project, monkeypatch, seed):
    rng = random.Random(seed)
    patch(monkeypatch, "profile_sample", 20)
    patch(monkeypatch, "profile_many", 50)
    patch(monkeypatch, "profile_waiting_bytes", [10_000, 1 << 30][seed % 2])
    columns = {
        f"{kind} {spread}": [None if rng.random() < 0.1 else value(rng.randrange(spread)) for _ in range(600)]
        for kind, value in VALUES.items()
        for spread in (4, 700)
    }
    pq.write_table(pa.table(columns), project.root / "t.parquet", row_group_size=[15, 100][seed // 2])
    project.declare("t: {type: parquet, filepath: t.parquet}")
    for found in project.open().profile("t").columns:
        values = [each for each in columns[found.name] if each is not None]
        counts = sorted(Counter(values).items(), key=lambda each: (-each[1], each[0]))
        assert (found.nulls, found.distinct) == (600 - len(values), len(counts))
        assert (found.min, found.max) == (min(values), max(values))
        assert [(each["value"], each["count"]) for each in found.commonest] == counts[:5]
        if found.type in ("integer", "float", "decimal"):
            assert (found.mean, sum(found.histogram)) == (pytest.approx(fmean(values)), len(values))


def test_zero_and_nan_count_as_one_value_each_whatever_their_sign(project):
    nan = float("nan")
    pq.write_table(pa.table({"x": [-0.0, 0.0, 0.0, nan, -nan, 1.5]}), project.root / "t.parquet")
    project.declare("t: {type: parquet, filepath: t.parquet}")
    (found,) = project.open().profile("t").columns
    assert (found.distinct, str(found.min)) == (3, "0.0")
    assert [tuple(each.values()) for each in found.commonest] == [(0, 3), ("nan", 2), (1.5, 1)]

"""Seeded: random tables in random dialects come back whole, and damaged files never crash."""

import csv
import datetime as dt
import io
import json
import random

import pytest

WORDS = [
    "ash",
    "NA",
    "Zoë",
    "a,b",
    "c;d",
    'say "hi"',
    "two\nlines",
    "cr\r\nlf",
    "tab\t|",
    "#1",
    "it's",
    "007",
    "'",
]
DATES = ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%Y/%m/%d"]


def random_table(rng):
    """Values by column, the types, and a function for each column that spells a value."""
    comma, date_format = rng.random() < 0.3, rng.choice(DATES)
    makers = {
        "integer": (-12, lambda: rng.choice([0, rng.randrange(-999, 999), rng.randrange(2**63)]), str),
        "float": (
            0.25,
            lambda: rng.randrange(-(10**6), 10**6) / 16,
            lambda v: str(v).replace(".", ",") if comma else str(v),
        ),
        "boolean": (True, lambda: rng.random() < 0.5, lambda v: rng.choice([str(v), str(v).upper()])),
        "date": (
            dt.date(2024, 1, 31),
            lambda: dt.date.fromordinal(rng.randrange(720000, 750000)),
            lambda v: v.strftime(date_format),
        ),
        "text": ("word", lambda: rng.choice(WORDS), str),
    }
    kinds = ["integer", *rng.choices(list(makers), k=rng.randrange(1, 6))]
    rows = rng.randrange(1, 80)
    table = {}
    for number, kind in enumerate(kinds):
        telling, make, _ = makers[kind]
        values = [None if number and rng.random() < 0.15 else make() for _ in range(rows)]
        values[rng.randrange(rows)] = telling
        table[f"{kind} {number}"] = values
    return table, kinds, [makers[kind][2] for kind in kinds]


def as_csv(table, spellers, rng):
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    sep, end = rng.choice(",;\t|"), rng.choice(["\n", "\r\n", "\r"])
    writer = csv.writer(text, delimiter=sep, quoting=quoting, lineterminator="\r\n")
    lines = []
    for row in [list(table), *zip(*table.values(), strict=True)]:
        writer.writerow(
            ["" if v is None else spell(v) for v, spell in zip(row, spellers, strict=True)] if lines else row
        )
        lines.append(text.getvalue().removesuffix("\r\n") + end + rng.choice([""] * 9 + [end, sep * 2 + end]))
        text.seek(text.truncate(0))
    return rng.choice(["", "\ufeff", f"A title{end}{end}", f"sep={sep}{end}"]) + "".join(lines)


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_come_back_wherever_the_batches_end(scanned, block_size, seed):
    rng = random.Random(seed)
    for _ in range(8):
        table, kinds, spellers = random_table(rng)
        block_size(rng.choice([7, 60, 300, 1 << 20]))
        found = scanned(as_csv(table, spellers, rng))
        assert found.types == dict(zip(table, kinds, strict=True))
        assert found.values == table


@pytest.mark.parametrize("name", ["d.jsonl", "d.json"])
@pytest.mark.parametrize("seed", range(3))
def test_random_records_come_back_wherever_the_batches_end(scanned, block_size, name, seed):
    rng = random.Random(seed)
    for _ in range(6):
        table, kinds, _ = random_table(rng)
        rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
        lines = [json.dumps(row, default=str, ensure_ascii=False) for row in rows]
        block_size(rng.choice([7, 300, 1 << 20]))
        found = scanned("\n".join(lines) if name == "d.jsonl" else f"[{' , '.join(lines)}]", name)
        assert found.types == dict(zip(table, kinds, strict=True))
        assert found.values == table


@pytest.mark.parametrize("name", ["d.csv", "d.jsonl", "d.json"])
@pytest.mark.parametrize("seed", range(3))
def test_damaged_bytes_give_a_table_or_a_finding(scanned, block_size, name, seed):
    rng = random.Random(seed)
    for _ in range(25):
        table, _, spellers = random_table(rng)
        records = [
            json.dumps(dict(zip(table, row, strict=True)), default=str)
            for row in zip(*table.values(), strict=True)
        ]
        texts = {
            "d.csv": as_csv(table, spellers, rng),
            "d.jsonl": "\n".join(records),
            "d.json": f"[{','.join(records)}]",
        }
        content = bytearray(texts[name].encode())
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(content) + 1)
            content[at : at + rng.choice([0, 1, 30])] = rng.choice(
                [b"", b'"', b",", b"\n", b"\r", b"\0", b"\xff", b"9", b" "]
            )
        block_size(rng.choice([20, 1 << 20]))
        found = scanned(bytes(content), name)
        assert not any("cannot be read" in error.message for error in found.errors), "the cause has no name"
        if not found.errors and "rows" in found.entry:
            counts = [(len(values), values.count(None)) for values in found.values.values()]
            assert counts == [(found.entry["rows"], column["nulls"]) for column in found.entry["columns"]]

"""Seeded: whatever is planted in a random table, its values come back or there is a warning or an error."""

import random
from decimal import Decimal

import pytest

PREAMBLES = [
    ["Sales report"],
    ["Sales report", "Made on Monday", ""],
    ["Account{sep}Everyday", "Currency{sep}EUR", ""],
    ["# exported by the shop", "# do not edit"],
]
WORDS = ["ash", "elm", "old oak", "birch", "yew", "lime"]


def picks(rng):
    return ",".join(map(str, sorted(rng.sample(range(1, 9), rng.choice([1, 2, 2, 3])))))


def random_table(rng):
    """Text and numbers by column. Each number is spelt as `str` gives it."""
    rows = range(rng.randrange(3, 25))
    table = {"name": [rng.choice(WORDS) for _ in rows], "kg": [rng.randrange(9, 79, 2) / 8 for _ in rows]}
    if rng.random() < 0.5:
        table["picks"] = ["1,4", *(picks(rng) for _ in rows[1:])]
    if rng.random() < 0.5:
        table["rate"] = [Decimal(rng.randrange(1, 999)) / 10 for _ in rows]
        table["rate"][rng.choice(rows)] = Decimal(f"{rng.randrange(1, 99)}.{rng.randrange(10**20):020}1")
    if rng.random() < 0.5:
        table["ratio"] = [rng.random() for _ in rows]
    return table


def as_lines(table, sep, rng):
    """The file's lines, and the table again with any stray quotes that they have."""
    rows = [
        [f'"{cell}"' if sep in str(cell) else str(cell) for cell in row]
        for row in zip(*table.values(), strict=True)
    ]
    if sep == "\t" and rng.random() < 0.5:
        opening, closing = sorted(rng.sample(range(len(rows)), 2))
        rows[opening][0] = table["name"][opening] = '"Weird'
        rows[closing][0] = table["name"][closing] = 'The 12"'
    if rng.random() < 0.5:
        wrong_by = rng.choice([0, 0, 0, 1])
        sums = ["" if name == "picks" else str(sum(table[name]) + wrong_by) for name in list(table)[1:]]
        rows.append([rng.choice(["Total", "TOTAL:", "Grand Total"]), *sums])
    preamble = rng.choice(PREAMBLES) if rng.random() < 0.5 else []
    return [*(line.format(sep=sep) for line in preamble), sep.join(table), *map(sep.join, rows)]


@pytest.mark.parametrize("seed", range(8))
def test_planted_values_come_back_or_a_warning_is_given(scanned, block_size, seed):
    rng, quiet = random.Random(seed), 0
    for _ in range(20):
        table = random_table(rng)
        content = "\n".join(as_lines(table, rng.choice(",,\t|"), rng)) + "\n"
        block_size(rng.choice([200, 1 << 20]))
        found = scanned(content)
        if all(each.severity == "note" for each in found.findings):
            assert found.values == table, content
            quiet += 1
    assert quiet >= 8, "a warning on every file would pass too"

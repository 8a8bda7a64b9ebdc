"""Telling the numbers that a float would round from those that a program printed from floats."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

    from catalog_core.formats import arrays

SAFE_DIGITS = 15
"""A float gives back every number that has no more."""
SAMPLE = 256
_FULL_DIGITS = 17
_ENOUGH_FULL = 64


class Rounded(Exception):
    """A float would change one of the numbers."""


def would_round(number: str) -> bool:
    """Not if its float prints the same digits, at the shortest or at the number's own length."""
    if (shortest := repr(value := float(number))) == number or not (digits := _digits(number)):
        return False
    return digits != _digits(shortest) and digits != _digits(f"{value:.{len(digits) - 1}e}")


def _digits(number: str) -> str:
    return number.lower().partition("e")[0].replace(".", "").strip("+-0")


def require_floats(numbers: pa.Array) -> None:
    """The numbers are strings with a decimal point and no marks between thousands."""
    import pyarrow.compute as pc

    reprinted = numbers.cast("float64").cast("string")
    if any(map(would_round, numbers.filter(pc.not_equal(numbers, reprinted)).unique().to_pylist())):
        raise Rounded


def printed_digits(lengths: arrays.Numbers, take: Callable[[arrays.Numbers], pa.Array], known: int) -> int:
    """With how many digits a column was printed from floats, or 0 if nothing shows that. Raises `Rounded`.

    `lengths` has the most significant digits that each number can have, and `take` gives numbers by position.
    Other numbers of 17 digits seldom equal a float. So many that do show where the column is from,
    and then only longer ones need the test, which costs more than all the rest of a scan.
    """
    (rows,) = (lengths > max(known, SAFE_DIGITS)).nonzero()
    if len(rows) > SAMPLE and not known:
        require_floats(first := take(rows[:SAMPLE]))
        full = [length for length in map(len, map(_digits, first.to_pylist())) if length >= _FULL_DIGITS]
        known, rows = max(full) if len(full) >= _ENOUGH_FULL else 0, rows[SAMPLE:]
        rows = rows[lengths[rows] > known]
    if len(rows):
        require_floats(take(rows))
    return known

"""Column types, and the rules for which widens to which. Inference, writes and checks all use these."""

from collections.abc import Collection, Iterable

# Each comes before those that it widens to.
TYPES = (
    *("boolean", "integer", "decimal", "float", "date", "time", "datetime"),
    *("text", "binary", "list", "struct", "other", "empty"),
)
NUMERIC = ("integer", "decimal", "float")
TEMPORAL = ("date", "time", "datetime")

WIDENS_FROM = {"decimal": ("integer",), "float": ("integer", "decimal"), "datetime": ("date",)}
# Libraries give these by the way, as pandas turns integers with gaps into floats.
_NARROWER = {
    "float": ("integer",),
    "decimal": ("integer",),
    "datetime": ("date",),
    "text": ("date", "datetime"),
}
MOST_DIGITS = 38
"""Of a decimal in DuckDB and most stores. Arrow holds twice as many."""


def widens(narrow: str, wide: str) -> bool:
    """Whether a column of the first type can always be read as the second."""
    return narrow in ("empty", wide) or narrow in WIDENS_FROM.get(wide, ())


def common_type(types: Collection[str]) -> str | None:
    """The one among them that all the others widen to."""
    return next((wide for wide in types if all(widens(each, wide) for each in types)), None)


def fits(found: str, declared: str, *, from_text: bool) -> bool:
    """Whether a column that was found to have one type can be declared with the other.

    A text file holds the digits of a float, so they can be read as an exact decimal.
    """
    return widens(found, declared) or (from_text and (found, declared) == ("float", "decimal"))


def casts(found: str, declared: str) -> bool:
    """Whether a write casts a column to its declared type. It fails if that would change a value."""
    return found != declared and (widens(found, declared) or declared in _NARROWER.get(found, ()))


def widest_decimal(decimals: Iterable[tuple[int, int]]) -> tuple[int, int]:
    """A precision and scale for all of these. It passes 38 digits only if one of them does."""
    precisions, scales = zip(*decimals, strict=True)
    digits = max(map(int.__sub__, precisions, scales)) + max(scales)
    return min(digits, MOST_DIGITS if max(precisions) <= MOST_DIGITS else 2 * MOST_DIGITS), max(scales)

"""SQLite lets any column hold any value, so a declared type counts only if every value fits it."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.storage.table_types import decimal


class SqliteType(NamedTuple):
    """A type, a test that each value must pass, and how to fetch it. `@` stands for the column."""

    kind: pa.DataType
    fits: str
    value: str = "@"

    def holds_for(self, column: str) -> str:
        """An aggregate that is 0 if any value does not fit."""
        return f"count(*) filter (where ({self.fits}) is not 1 and @ is not null) = 0".replace("@", column)

    def array(self, values: tuple[object, ...]) -> pa.Array:
        if pa.types.is_time(self.kind):  # Arrow parses a time only as part of a timestamp.
            return pa.array(values, pa.string()).cast(pa.timestamp("us")).cast(self.kind)
        if pa.types.is_boolean(self.kind):
            return pa.array(values, pa.int8()).cast(self.kind)
        if pa.types.is_temporal(self.kind) or pa.types.is_decimal(self.kind):
            return pa.array(values, pa.string()).cast(self.kind)
        return pa.array(values, self.kind)


def _then_decimals(start: int, zone: str = "0") -> str:
    """From `start` on there is nothing but up to six decimals, and a zone of that length."""
    digits = f"substr(@, {start + 1}, length(@) - {start} - {zone})"
    fraction = f"substr(@, {start}, 2) glob '.[0-9]' and ltrim({digits}, '0123456789') = ''"
    return f"(length(@) - {zone} < {start} or length(@) - {zone} <= {start + 6} and {fraction})"


# With a modifier, SQLite moves 30 February into March, which shows that it is no date.
_SECONDS = "substr(@, 1, 19)"
_TIMESTAMP = f"typeof(@) = 'text' and datetime({_SECONDS}, '+0 days') = replace({_SECONDS}, 'T', ' ')"
_CLOCK = "typeof(@) = 'text' and time(substr(@, 1, 8), '+0 days') = substr(@, 1, 8)"
_ZONE = "(@ glob '*Z' or @ glob '*[+-][01][0-9]:[0-5][0-9]')"
_ZONE_LENGTH = "iif(@ glob '*Z', 1, 6)"
# The digits are stated, since a cast to text gives 15 in older releases of SQLite and 17 in newer ones.
_SHORT = "printf('%!.15g', @)"
_IS_SHORT = f"cast({_SHORT} as real) = @"
_IN_FULL = f"iif(typeof(@) != 'real' or abs(@) = 9e999, @, iif({_IS_SHORT}, {_SHORT}, printf('%!.17g', @)))"

_BOOLEAN = SqliteType(pa.bool_(), "typeof(@) = 'integer' and @ in (0, 1)")
_INTEGER = SqliteType(pa.int64(), "typeof(@) = 'integer'")
_FLOAT = SqliteType(
    pa.float64(), f"typeof(@) = 'real' or typeof(@) = 'integer' and @ between {-(2**53)} and {2**53}"
)
_DATE = SqliteType(pa.date32(), "date(@, '+0 days') = @")
_TIME = SqliteType(pa.time64("us"), f"{_CLOCK} and {_then_decimals(9)}", "'1970-01-01 ' || @")
_LOCAL = SqliteType(pa.timestamp("us"), f"{_TIMESTAMP} and {_then_decimals(20)}")
_ZONED = SqliteType(
    pa.timestamp("us", "UTC"), f"{_TIMESTAMP} and {_ZONE} and {_then_decimals(20, _ZONE_LENGTH)}"
)
_TEXT = SqliteType(pa.string(), "typeof(@) != 'blob'", f"cast({_IN_FULL} as text)")
_BINARY = SqliteType(pa.binary(), "1", f"cast({_IN_FULL} as blob)")
_BLOB = _BINARY._replace(fits="typeof(@) = 'blob'")

_BY_WORD = {
    "BOOL": [_BOOLEAN],
    "TIMESTAMPTZ": [_ZONED, _LOCAL],
    "TIMESTAMP": [_LOCAL, _ZONED, _DATE],
    "DATETIME": [_LOCAL, _ZONED, _DATE],
    "DATE": [_DATE, _LOCAL, _ZONED],
    "TIME": [_TIME],
    **{word: [_TEXT] for word in ("CHAR", "TEXT", "CLOB")},
    **{word: [_FLOAT] for word in ("REAL", "FLOA", "DOUB")},
    "BLOB": [_BLOB],
}
_DECIMAL = re.compile(r"(?:DECIMAL|NUMERIC)(_TEXT)?\s*\(\s*(\d+)\s*,\s*(\d+)\s*\)")
_SYNONYMS = {
    "INTEGER": re.compile("INTEGER|(BIG|SMALL)?INT"),
    "REAL": re.compile("REAL|FLOAT|DOUBLE( PRECISION)?"),
    "TEXT": re.compile(r"TEXT|VARCHAR(\(\d+\))?"),
}
_DECLARED = {
    pa.bool_(): "BOOLEAN",
    **dict.fromkeys([pa.int8(), pa.int16(), pa.int32(), pa.int64()], "INTEGER"),
    **dict.fromkeys([pa.float32(), pa.float64()], "REAL"),
    **dict.fromkeys([pa.string(), pa.null()], "TEXT"),
    pa.binary(): "BLOB",
    _DATE.kind: "DATE",
    _TIME.kind: "TIME",
    _LOCAL.kind: "TIMESTAMP",
    _ZONED.kind: "TIMESTAMPTZ",
}


def candidate_types(declared: str) -> list[SqliteType]:
    """The ways to read a column, best first. The last fits anything."""
    if (found := _DECIMAL.match(declared.upper())) and int(found[2]) >= max(int(found[3]), 1):
        own = [_decimal(int(found[2]), int(found[3]), as_text=bool(found[1]))]
    else:
        own = next((each for word, each in _BY_WORD.items() if word in declared.upper()), [])
    return [*own, _INTEGER, _FLOAT, _TEXT, _BINARY]


def _decimal(precision: int, scale: int, *, as_text: bool) -> SqliteType:
    kind, within = decimal(precision, scale), f"abs(cast(@ as real)) <= 1e{precision - scale}"
    if as_text:
        return SqliteType(kind, f"typeof(@) = 'text' and @ not glob '*[^0-9.E+-]*' and {within}")
    exact = f"typeof(@) = 'integer' or typeof(@) = 'real' and round(@, {scale}) = @ and {_IS_SHORT}"
    return SqliteType(kind, f"({exact}) and {within.replace('<=', '<')}", _TEXT.value)


def declared_type(kind: pa.DataType) -> str | None:
    """SQLite would round a DECIMAL to a float, unless the word TEXT is in its type."""
    if pa.types.is_decimal(kind):
        return f"DECIMAL_TEXT({kind.precision}, {kind.scale})"
    return None if isinstance(kind, pa.BaseExtensionType) else _DECLARED.get(kind)


def usual_name(declared: str) -> str:
    """Ours for a declared type that keeps and gives back every value just as ours does."""
    return next((name for name, others in _SYNONYMS.items() if others.fullmatch(declared.upper())), declared)


def storable(column: pa.Array) -> list[object]:
    """The values as SQLite keeps them: dates and decimals as text."""
    if not (pa.types.is_temporal(column.type) or pa.types.is_decimal(column.type)):
        return list(column.to_pylist())
    return list(pc.cast(column, pa.string()).to_pylist())

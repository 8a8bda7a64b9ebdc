"""YAML values that know their place in the file, and how an unquoted scalar gets its type."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, Protocol

from catalog_core.model.findings import Place

Typing = Callable[[str], Any]
BOOLEANS = {
    spell(word): truth
    for truth, words in {True: ("true", "yes", "on"), False: ("false", "no", "off")}.items()
    for word in words
    for spell in (str.lower, str.title, str.upper)
}
NULLS = ("", "~", "null", "Null", "NULL")
_INTEGER = re.compile(r"[-+]?[0-9][0-9_]{0,100}")
_FLOAT = re.compile(r"[-+]?([0-9][0-9_]*(\.[0-9_]*)?|\.[0-9][0-9_]*)([eE][-+]?[0-9]+)?")
_INDEX = re.compile(r"0|-?[1-9][0-9]{0,17}")
_PADDED = re.compile(r"[-+]?0[0-9_]")
_OTHER_BASE = re.compile(r"([-+]?)0(?:([0-7_]{1,100})|(x[0-9a-fA-F_]{1,100}|b[01_]{1,100}))")
_BASE_60 = re.compile(r"[1-9][0-9]{0,100}(:[0-5]?[0-9]){1,10}")
_UNBOUNDED = {".inf": "inf", "+.inf": "inf", "-.inf": "-inf", ".nan": "nan"}


class Mark(Protocol):
    """The parser's position, which counts from 0. Most are never needed as a `Place`."""

    name: str
    line: int
    column: int


def place_of(mark: Mark | None) -> Place | None:
    return Place(mark.name, mark.line + 1, mark.column + 1) if mark else None


class Map(dict[str, Any]):
    """`marks` has the position of each key and of its value."""

    __slots__ = ("marks",)
    marks: dict[str, tuple[Mark, Mark]]

    @classmethod
    def of(cls, *sources: Map) -> Map:
        """A new map with the keys of all sources; the last one wins."""
        made = cls()
        made.marks = {}
        for source in sources:
            made.update(source)
            made.marks.update(source.marks)
        return made

    def take(self, key: str, source: Map) -> None:
        self[key] = source[key]
        if key in source.marks:
            self.marks[key] = source.marks[key]

    def key_place(self, key: str) -> Place | None:
        return place_of(self.marks[key][0]) if key in self.marks else None

    def value_place(self, key: str, item: object = None) -> Place | None:
        """Where a value stands or, if it is a list, one of its items."""
        value = self.get(key)
        if isinstance(value, Seq) and item in value:
            return place_of(value.marks[value.index(item)])
        return place_of(self.marks[key][1]) if key in self.marks else None


class Seq(list[Any]):
    __slots__ = ("marks",)
    marks: list[Mark]


class Plain(str):
    """Unquoted, so it may be a number, a boolean or null. The schema decides."""

    __slots__ = ()


class Noted(str):
    """A key from the `metadata` of a Kedro class, where it may be meant for another tool."""

    __slots__ = ()


class TypedKey(str):
    """A key in Kedro's parameters that a function gets as a number or a boolean. Paths find it as text."""

    __slots__ = ()


class Hidden(str):
    """Text with a mask in place of each environment variable; `real` has their values."""

    real: str
    secrets: tuple[str, ...]


class Sensitive(str):
    """The value of an environment variable with a name such as `API_TOKEN`."""

    __slots__ = ()


class Unresolved(str):
    """Text that still holds a variable."""

    reasons: tuple[str, ...]
    hint: str | None = None


def hidden(masked: str, real: str, *secrets: str) -> Hidden:
    text = Hidden(masked)
    text.real, text.secrets = real, secrets
    return text


def unresolved(source: str, *reasons: str, hint: str | None = None) -> Unresolved:
    text = Unresolved(source)
    text.reasons, text.hint = reasons, hint
    return text


def real(text: str) -> str:
    return text.real if isinstance(text, Hidden) else str(text)


def is_null(value: object) -> bool:
    return value is None or (type(value) is Plain and value in ("", "~", "null"))


def from_python(value: Any) -> Any:
    """A value that came from a caller, in the form of one that came from a file."""
    if isinstance(value, dict) and not isinstance(value, Map):
        made = Map.of()
        made.update({key: from_python(each) for key, each in value.items()})
        return made
    return value


def as_number(text: str) -> int | float | str:
    """A decimal number, or the text if it is none."""
    if _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    if _FLOAT.fullmatch(text):
        return float(text.replace("_", ""))
    return float(_UNBOUNDED[text.lower()]) if text.lower() in _UNBOUNDED else str(text)


def as_param(text: str) -> Any:
    """As people mean it: `02134`, `12:30` and Norway's `NO` stay text."""
    if text in NULLS:
        return None
    if text in BOOLEANS and text not in ("NO", "ON"):
        return BOOLEANS[text]
    return str(text) if _PADDED.match(text) else as_number(text)


def as_kedro(text: str) -> Any:
    """By the rules of YAML 1.1, for values that go to a Kedro class."""
    if text in BOOLEANS:
        return BOOLEANS[text]
    if (found := _OTHER_BASE.fullmatch(text)) and text.strip("+-0xb_"):
        sign, octal, other = (part.replace("_", "") for part in found.groups(""))
        return int(f"{sign}0{other or 'o' + octal}", 0)
    if _BASE_60.fullmatch(text):
        return sum(int(part) * 60**power for power, part in enumerate(reversed(text.split(":"))))
    return as_param(text)


def as_wanted(text: str, unquoted: bool, kinds: list[str], choices: list[Any] | None) -> Any:
    """As typed, unless a schema's `kinds` or `choices` want something else."""
    if choices is not None or not kinds:
        return as_param(text) if unquoted and text not in (choices or ()) else text
    if "string" in kinds and not unquoted:
        return text
    if "boolean" in kinds and text in BOOLEANS:
        return BOOLEANS[text]
    if "number" in kinds or ("integer" in kinds and "string" not in kinds):
        return as_number(text)
    # Where either will do, as for a sheet, `01` and `1.10` are names.
    return int(text) if "integer" in kinds and _INDEX.fullmatch(text) else text


def as_key(key: Any) -> Any:
    """A key in a free mapping is text, but for a position or a class label such as `0`."""
    if not isinstance(key, str):
        return key
    if type(key) is TypedKey:
        return as_kedro(key)
    return int(key) if type(key) is Plain and _INDEX.fullmatch(key) else str(key)

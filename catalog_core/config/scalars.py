"""What an unquoted word means where the schema does not ask for text."""

import re
from collections.abc import Callable
from typing import Any

from catalog_core.config.nodes import Plain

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
    return int(key) if type(key) is Plain and _INDEX.fullmatch(key) else str(key)

"""Values as YAML that every reader takes for the same text."""

import re
from collections.abc import Mapping, Sequence

Value = str | Sequence[str] | Mapping[str, "Value"]

_PLAIN = re.compile(r"(?:[^\W\d]|/|\.\./)[\w./@-]*")
_KEYWORDS = frozenset({"y", "n", "yes", "no", "on", "off", "true", "false", "null"})


def inline(value: Value) -> str:
    if isinstance(value, str):
        return value if _PLAIN.fullmatch(value) and value.lower() not in _KEYWORDS else _quoted(value)
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{inline(key)}: {inline(each)}' for key, each in value.items())}}}"
    return f"[{', '.join(map(inline, value))}]"


def block(name: str, value: Value, step: str, comment: str = "") -> list[str]:
    """An entry as lines, with a line for each key of a mapping."""
    if not isinstance(value, Mapping) or not value:
        return [f"{inline(name)}: {inline(value)}{comment}"]
    return [f"{inline(name)}:{comment}", *(f"{step}{key}: {inline(each)}" for key, each in value.items())]


def _quoted(text: str) -> str:
    escaped = (
        f"\\{each}" if each in '"\\' else each if each.isprintable() else f"\\U{ord(each):08x}"
        for each in text
    )
    return '"' + "".join(escaped).replace("\\U00000009", "\\t") + '"'

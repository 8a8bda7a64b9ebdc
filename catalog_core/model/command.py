"""The words of a command, and the names in braces among them."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

ABSENT: Any = object()
# Other braces, as in JSON, `{print $1}`, `a{2}` and `${HOME}`, belong to the program.
_NAME = r"(?!\d+\})\w[\w.@#/-]*"
_BRACES = re.compile(rf"\{{(\{{{_NAME}\}})\}}|(?<!\$)\{{({_NAME})\}}")


def names_in(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(found[2] for word in words for found in _BRACES.finditer(word) if found[2]))


def filled(word: str, value_of: Callable[[str], str]) -> str:
    """In one pass, so that braces in a value stay as they are. `{{name}}` gives `{name}`."""
    return _BRACES.sub(lambda found: found[1] or value_of(found[2]), word)


def param_at(params: Any, name: str) -> Any:
    """`a.b` is the param of that name, or else `b` in the param `a`. It may be `ABSENT`."""
    by_name = {str(key): each for key, each in params.items()} if isinstance(params, Mapping) else {}
    first, dot, rest = name.partition(".")
    if name in by_name or not dot:
        return by_name.get(name, ABSENT)
    return param_at(by_name.get(first), rest)


def as_argument(value: Any) -> str:
    if isinstance(value, bool | Mapping | list | tuple):
        return json.dumps(value, default=str, ensure_ascii=False)
    return "" if value is None else str(value)

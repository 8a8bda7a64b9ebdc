"""YAML as it was typed: values that know their place, and scalars that have no type yet."""

from typing import Any, Protocol

from catalog_core.model.finding import Place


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
    def of(cls, *sources: "Map") -> "Map":
        """A new map with the keys of all sources; the last one wins."""
        made = cls()
        made.marks = {}
        for source in sources:
            made.update(source)
            made.marks.update(source.marks)
        return made

    def take(self, key: str, source: "Map") -> None:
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


class Hidden(str):
    """Text with a mask in place of each environment variable; `real` has their values."""

    real: str
    secrets: tuple[str, ...]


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

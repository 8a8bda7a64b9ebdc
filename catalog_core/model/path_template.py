"""The paths that a collection's keys stand for."""

import os
import re
from collections.abc import Mapping
from types import MappingProxyType

from catalog_core.model.findings import error
from catalog_core.model.partitioning import Key, Partitioning, label

_HIDDEN = (".", "~$")  # Our own temporary files start with a dot; Office's lock files with ~$.
_TEMPORARY = ("~", ".tmp", ".crdownload", ".partial", "_$folder$")
_LITTER = frozenset(
    {"Thumbs.db", "desktop.ini", "__MACOSX", "__pycache__", "lost+found"}
    | {"_SUCCESS", "_temporary", "_metadata", "_common_metadata"}
)
# No clutter has a digit in its name. So most keys need no closer look.
_PLAIN = re.compile(r"[\w-]*[0-9][A-Za-z-]*")
_FORBIDDEN = "\0\\:" if os.name == "nt" else "\0"
_SHAPES = {"integer": r"-?\d+", "date": r"\d{4}[-_.]?\d\d[-_.]?\d\d"}


class PathTemplate:
    """A collection's location: `folder`, then `stem`, and the key's values with the text after each.

    A lone placeholder may span folders. Where two share a name, `types` may tell where one ends.
    """

    def __init__(
        self, location: str, partitioning: Partitioning, types: Mapping[str, str] = MappingProxyType({})
    ) -> None:
        columns = partitioning.columns
        start, *rest = re.split(rf"\{{({'|'.join(map(re.escape, columns))})\}}", location)
        self._slots = [
            (columns.index(name), after) for name, after in zip(rest[::2], rest[1::2], strict=True)
        ]
        self.stem: str
        folder, slash, self.stem = start.rpartition("/")
        self.folder = folder + slash
        """Empty, or ending in a slash."""
        self.suffix = rest[-1]
        self._shown, self._is_lone = location, len(columns) == 1
        self._is_plain = not any(map(is_clutter, self._name(("0",) * len(columns), whole=False).split("/")))
        self._may_be_ambiguous = not self._is_lone and any("/" not in after for _, after in self._slots[:-1])
        shapes = [_SHAPES.get(types.get(each, "")) if self._may_be_ambiguous else None for each in columns]
        anything = ".+" if self._is_lone else "[^/]+"
        self._greedy, self._lazy = (
            self._pattern([each or anything + mood for each in shapes]) for mood in ("", "?")
        )

    def location(self, key: Key) -> str:
        return self.folder + self._name(key)

    def key_of(self, name: str) -> Key | None:
        """The key of a path below `folder`, if it is a partition's."""
        if (found := self._greedy.fullmatch(name)) is None or self._fault_in_name(key := found.groups()):
            return None
        if (other := self._other_reading(name, key)) is not None:
            message = (
                f"'{self.folder}{name}' fits '{self._shown}' both as '{label(key)}' and '{label(other)}'"
            )
            hint = "declare a placeholder as date or integer under `columns`, or put each in a folder"
            raise error("bad-key", message, hint=hint)
        return key

    def fault_in(self, key: Key) -> str | None:
        """Why a key cannot be used: it would lead elsewhere, or to a file that is never listed."""
        if (fault := self._fault_in_name(key)) is None and self._other_reading(
            self._name(key), key
        ) is not None:
            return "its path would not tell where one value ends and the next starts"
        return fault

    def _fault_in_name(self, key: Key) -> str | None:
        if self._is_plain and all(map(_PLAIN.fullmatch, key)):
            return None
        if not all(key):
            return "it is empty"
        text = label(key)
        if not self._is_lone and any("/" in value for value in key):
            return "where a path has several placeholders, no value may hold a slash"
        if any(step in ("", ".", "..") for step in text.split("/")):
            return "it must be a name, or names joined by single slashes, and none may be '.' or '..'"
        if any(character in text for character in _FORBIDDEN):
            return "it holds a character that a file's name cannot"
        if any(map(is_clutter, self._name(key, whole=False).split("/"))):
            return "it names a hidden or temporary file, which is never a partition"
        return None

    def _other_reading(self, name: str, key: Key) -> Key | None:
        if not self._may_be_ambiguous:
            return None
        found = (each.fullmatch(name) for each in (self._greedy, self._lazy))
        return next(
            (each for each in (match.groups() if match else () for match in found) if each != key), None
        )

    def _name(self, key: Key, *, whole: bool = True) -> str:
        """Unless `whole`, only as far as the name that holds the last value."""
        name = self.stem + "".join([key[at] + after for at, after in self._slots])
        return name if whole else name[: len(name) - len(self.suffix)] + self.suffix.partition("/")[0]

    def _pattern(self, shapes: list[str]) -> re.Pattern[str]:
        pattern, seen = re.escape(self.stem), set()
        for at, after in self._slots:
            pattern += (f"(?P=c{at})" if at in seen else f"(?P<c{at}>{shapes[at]})") + re.escape(after)
            seen.add(at)
        return re.compile(pattern, re.DOTALL)


def is_clutter(name: str) -> bool:
    """Whether a file or folder is one that programs leave beside data."""
    return name.startswith(_HIDDEN) or name.endswith(_TEMPORARY) or name in _LITTER

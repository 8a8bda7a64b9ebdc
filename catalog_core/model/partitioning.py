"""Partitions: their keys, the paths that keys stand for, and which input partitions a step gets."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

Key = tuple[str, ...]
"""A value for each partition column. A dataset that is no collection has one partition, with the key ()."""
Where = Mapping[str, str]
"""Values for some of the partition columns. It selects the partitions that have them."""
ALL: Where = MappingProxyType({})

_HIDDEN = (".", "~$")  # Our own temporary files start with a dot; Office's lock files with ~$.
_TEMPORARY = ("~", ".tmp", ".crdownload", ".partial", "_$folder$")
_LITTER = frozenset(
    {"Thumbs.db", "desktop.ini", "__MACOSX", "__pycache__", "lost+found"}
    | {"_SUCCESS", "_temporary", "_metadata", "_common_metadata"}
)
_PLAIN = re.compile(r"[0-9][0-9-]*")  # Many keys are numbers or dates, and need no closer look.
_FORBIDDEN = "\0\\:" if os.name == "nt" else "\0"


def label(key: Key) -> str:
    """A key as people read and type it."""
    return "/".join(key)


class Partitioning(NamedTuple):
    """How a dataset is split. It is false for a dataset that is no collection."""

    columns: tuple[str, ...] = ()
    """The placeholders in its path, in order."""

    def __bool__(self) -> bool:
        return bool(self.columns)

    def __str__(self) -> str:
        return label(self.columns)

    def parse(self, text: str) -> Key:
        """The key with this label."""
        return tuple(text.split("/", len(self.columns) - 1))

    def where(self, key: Key) -> dict[str, str]:
        return dict(zip(self.columns, key, strict=False))

    def key(self, where: Where) -> Key | None:
        """The one partition that is selected, or None if a column is left open."""
        return tuple(where[each] for each in self.columns) if len(where) == len(self.columns) else None

    def select(self, where: Where, keys: Collection[Key]) -> Iterator[Key]:
        if (key := self.key(where)) is not None:
            return iter([key] if key in keys else [])
        fixed = [(at, where[column]) for at, column in enumerate(self.columns) if column in where]
        return (each for each in keys if all(each[at] == value for at, value in fixed))


class PartitionMapping(NamedTuple):
    """A step gets the partitions of an input that agree with its own key on the columns that they share."""

    output: Partitioning
    input: Partitioning

    @property
    def shared(self) -> list[str]:
        return [each for each in self.output.columns if each in self.input.columns]

    def where(self, key: Key) -> Where:
        """What the step with this key gets of the input."""
        own = self.output.where(key)
        return {column: own[column] for column in self.shared}

    def takes_any(self, key: Key, among: Collection[Key]) -> bool:
        return next(self.input.select(self.where(key), among), None) is not None

    def output_key(self, input_key: Key) -> Key:
        """The step that gets this partition, for an input that has all the output's columns."""
        values = self.input.where(input_key)
        return tuple(values[column] for column in self.output.columns)


class PathTemplate:
    """A collection's location: `folder`, then `stem`, and the key's values with the text after each."""

    def __init__(self, location: str, partitioning: Partitioning) -> None:
        self._after: list[str] = []
        for column in reversed(partitioning.columns):
            location, _, after = location.rpartition(f"{{{column}}}")
            self._after.insert(0, after)
        folder, slash, self.stem = location.rpartition("/")
        self.folder = folder + slash
        """Empty, or ending in a slash."""
        self.suffix = self._after[-1]
        self._is_plain = not is_clutter(f"{self.stem}0{self.suffix.partition('/')[0]}")
        self._pattern = re.compile("(.+)".join(map(re.escape, [self.stem, *self._after])), re.DOTALL)

    def location(self, key: Key) -> str:
        return self.folder + self.stem + "".join(map(str.__add__, key, self._after))

    def key_of(self, name: str) -> Key | None:
        """The key of a path below `folder`, if it is a partition's."""
        found = self._pattern.fullmatch(name)
        return None if found is None or self.fault_in(found.groups()) else found.groups()

    def fault_in(self, key: Key) -> str | None:
        """Why a key cannot be used: it would lead elsewhere, or to a file that is never listed."""
        if self._is_plain and all(map(_PLAIN.fullmatch, key)):
            return None
        if not all(key):
            return "it is empty"
        text = label(key)
        if any(step in ("", ".", "..") for step in text.split("/")):
            return "it must be a name, or names joined by single slashes, and none may be '.' or '..'"
        if any(character in text for character in _FORBIDDEN):
            return "it holds a character that a file's name cannot"
        if any(map(is_clutter, (self.stem + text + self.suffix.partition("/")[0]).split("/"))):
            return "it names a hidden or temporary file, which is never a partition"
        return None


def is_clutter(name: str) -> bool:
    """Whether a file or folder is one that programs leave beside data."""
    return name.startswith(_HIDDEN) or name.endswith(_TEMPORARY) or name in _LITTER

"""Which names are data, and which of them belong to a collection."""

import os
from typing import NamedTuple

_HIDDEN = (".", "~$")  # Our own temporary files start with a dot; Office's lock files with ~$.
_TEMPORARY = ("~", ".tmp", ".crdownload", ".partial", "_$folder$")
_LITTER = frozenset(
    {"Thumbs.db", "desktop.ini", "__MACOSX", "__pycache__", "lost+found"}
    | {"_SUCCESS", "_temporary", "_metadata", "_common_metadata"}
)
_FORBIDDEN = "\0\\:" if os.name == "nt" else "\0"


def is_clutter(name: str) -> bool:
    """Whether a file or folder is one that programs leave beside data."""
    return name.startswith(_HIDDEN) or name.endswith(_TEMPORARY) or name in _LITTER


class Pattern(NamedTuple):
    """A collection's location: `folder`, then `stem`, the key and `suffix`."""

    folder: str
    """Empty, or ending in a slash."""
    stem: str
    suffix: str

    @classmethod
    def of(cls, location: str, placeholder: str) -> "Pattern":
        before, _, suffix = location.rpartition(f"{{{placeholder}}}")
        folder, slash, stem = before.rpartition("/")
        return cls(folder + slash, stem, suffix)

    def location(self, key: str) -> str:
        return f"{self.folder}{self.stem}{key}{self.suffix}"

    def key_of(self, name: str) -> str | None:
        """The key of a path below `folder`, if it is a member's."""
        if not (name.startswith(self.stem) and name.endswith(self.suffix)):
            return None
        key = name[len(self.stem) : len(name) - len(self.suffix)]
        return None if self.fault_in(key) else key

    def fault_in(self, key: str) -> str | None:
        """Why a key cannot be used: it would lead elsewhere, or to a file that is never listed."""
        if not key:
            return "it is empty"
        if any(step in ("", ".", "..") for step in key.split("/")):
            return "it must be a name, or names joined by single slashes, and none may be '.' or '..'"
        if any(character in key for character in _FORBIDDEN):
            return "it holds a character that a file's name cannot"
        if any(map(is_clutter, (self.stem + key + self.suffix.partition("/")[0]).split("/"))):
            return "it names a hidden or temporary file, which is never a member"
        return None

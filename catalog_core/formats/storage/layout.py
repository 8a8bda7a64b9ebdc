"""How the files in a folder make up one dataset: Parquet parts, hive partitions and Kedro's versions."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple
from urllib.parse import unquote

from catalog_core.formats.storage.pattern import is_clutter

REPLACEMENT = "_replacement.parquet"
"""While a folder holds this file, it is all of the folder's data. So many files are replaced in one step."""
SUMMARIES = ("_metadata", "_common_metadata")
"""Other readers trust these to describe a folder's parts, so they go when the parts do."""

_NULL = "__HIVE_DEFAULT_PARTITION__"
_NOTES = (".md", ".txt", ".crc", ".log", ".yml", ".yaml", ".json", ".html", "readme", "license", "manifest")
_VERSION = "%Y-%m-%dT%H.%M.%S.%fZ"


class Entry(NamedTuple):
    """What a listing says of one path. `name` is the path below the folder that was listed."""

    name: str
    size: int = 0
    version: str | None = None
    kind: Literal["file", "folder", "broken link"] = "file"


def below(entries: Iterable[Entry], folder: str) -> list[Entry]:
    """The entries in a subfolder, named from there. A file at `folder` itself gets the empty name."""
    inside = (each for each in entries if f"{each.name}/".startswith(f"{folder}/"))
    return [each._replace(name=each.name[len(folder) + 1 :]) for each in inside]


def data_files(entries: Iterable[Entry], *, parquet: bool) -> list[Entry]:
    """The files of a folder that hold rows, in order."""
    files = (each for each in entries if not any(map(_is_bookkeeping, each.name.split("/"))))
    return sorted(each for each in files if not (parquet and each.name.lower().endswith(_NOTES)))


def _is_bookkeeping(name: str) -> bool:
    return is_clutter(name) or (name.startswith("_") and "=" not in name)


def partition_of(name: str) -> tuple[tuple[str, str | None], ...]:
    """The columns that folders named `column=value` give to the file beneath them."""
    pairs = (folder.partition("=") for folder in name.split("/")[:-1])
    return tuple(
        (unquote(column), None if value == _NULL else unquote(value))
        for column, equals, value in pairs
        if column and equals
    )


def latest_version(entries: Sequence[Entry], basename: str) -> str | None:
    """The greatest of the folders that hold `basename`."""
    paths = (each.name.split("/") for each in entries)
    return max(
        (path[0] for path in paths if path[1:2] == [basename] and not is_clutter(path[0])), default=None
    )


def next_version(latest: str | None) -> str:
    """The time now, or just after the latest version if the clock has not passed that."""
    moment = datetime.now(UTC)
    with suppress(ValueError):
        last = datetime.strptime(latest or "", _VERSION).replace(tzinfo=UTC)
        moment = max(moment, last + timedelta(milliseconds=1))
    return f"{moment.strftime(_VERSION)[:-4]}Z"

"""The model on disk: a checksum, a head, and a line of JSON for each entry, decoded when it is asked for.

A second file of the same form holds what edits have changed since; see `edits.py`.
"""

import json
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import MISSING, fields, replace
from functools import cache, cached_property
from itertools import accumulate, pairwise, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from xxhash import xxh3_64, xxh3_64_hexdigest

from catalog_core.config.files import Used
from catalog_core.model.binding import Binding
from catalog_core.model.dataset import Check, Column, Dataset, Fixture, FixtureRow, Freshness, UnitTest
from catalog_core.model.findings import Finding, Place
from catalog_core.model.partitioning import Partitioning
from catalog_core.model.project import Macro, Project, Span, Transform
from catalog_core.state.cache import code_version, report_rebuilt
from catalog_core.util import atomic

T = TypeVar("T")
_CHECKSUM = 16
_SETTINGS = (
    "env",
    "inherited",
    "ignore",
    "ignore_place",
    "fingerprint",
    "data_root",
    "index_counts",
    "cache",
    "macros",
    "edited_from",
)
_FREE = ("load_args", "save_args", "fs_args", "options", "members", "params", "window")
_PARTS = {"columns", "checks", "tests", "given", "rows", "expect"}
_FIRST = itemgetter(0)
# JSON would turn a key that is a number into text.
_PAIRS = "\0pairs"


class Compiled(NamedTuple):
    project: Project
    used: Used
    has_secrets: bool
    """Whether the project with its secrets would be any different."""


Moves = Mapping[str, Sequence[tuple[int, int]]]
"""By file: from this line on, places have moved by so many lines."""


class Patch(NamedTuple):
    """What turns a saved model into that of the edited files."""

    part: Compiled
    """With only the entries that were read again."""
    datasets: list[str]
    """The names of all."""
    transforms: list[str]
    moves: Moves

    def applied_to(self, base: Project) -> Compiled:
        part = self.part.project
        datasets = _Patched(self.datasets, part.datasets, _moved(base.datasets, self.moves))
        transforms = _Patched(self.transforms, part.transforms, _moved(base.transforms, self.moves))
        whole = replace(part, datasets=datasets, transforms=transforms, edited=tuple(part.datasets))
        return self.part._replace(project=whole)


class Saved(NamedTuple):
    compiled: Compiled
    notes: Callable[[], Any]
    """Gives what was saved with it."""


def kept_entries(
    base: Project, names: Collection[str], moves: Moves
) -> tuple[Mapping[str, Dataset], Mapping[str, Transform]]:
    """Some datasets of a saved model and the code on them, in their new places."""
    return (
        _Patched(names, {}, _moved(base.datasets, moves)),
        _Patched([each for each in base.transforms if each in names], {}, _moved(base.transforms, moves)),
    )


def save(path: Path, compiled: Compiled, notes: Any) -> None:
    """A cache that cannot be written is no loss."""
    project = compiled.project
    sections = [*_sections(project.datasets), *_sections(project.factories), *_sections(project.transforms)]
    sections.append(_line(notes))
    head = {
        "code": code_version(),
        "used": compiled.used,
        "has_secrets": compiled.has_secrets,
        "findings": [finding.to_json() for finding in project.findings],
        "project": {key: value for key in _SETTINGS if (value := getattr(project, key)) or value is False}
        | {"params": _packed(project.params)},
        "sections": list(map(len, sections)),
    }
    parts, checksum = [_line(head), *sections], xxh3_64()
    for part in parts:
        checksum.update(part)
    with suppress(OSError), atomic.replacing(path) as temporary, temporary.open("wb") as file:
        file.writelines([checksum.hexdigest().encode(), *parts])


def _line(value: Any) -> bytes:
    return f"{_encode(value)}\n".encode()


def _sections(entries: Mapping[str, Any]) -> tuple[bytes, bytes]:
    """The names with the offsets of their lines, and those lines. All is ASCII."""
    lines = [_line(_record(each)) for each in entries.values()]
    return _line([list(entries), [0, *accumulate(map(len, lines))]]), b"".join(lines)


def load(path: Path, root: Path) -> Saved | None:
    """What was saved, which may be out of date."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    view = memoryview(content)
    if xxh3_64_hexdigest(view[_CHECKSUM:]).encode() != content[:_CHECKSUM]:
        report_rebuilt(path)
        with suppress(OSError):  # Nothing may need to be written in its place.
            path.unlink()
        return None
    at = content.index(b"\n") + 1
    head = json.loads(content[_CHECKSUM:at])
    if head.get("code") != code_version():
        return None
    parts = [view[start:end] for start, end in pairwise(accumulate(head["sections"], initial=at))]
    entries = {
        "datasets": _LazyEntries(parts[0], parts[1], Dataset),
        "factories": _LazyEntries(parts[2], parts[3], Dataset),
        "transforms": _LazyEntries(parts[4], parts[5], Transform),
    }
    findings = tuple(map(Finding.from_json, head["findings"]))
    project = _restored(Project, {"root": root, "findings": findings, **entries, **head["project"]})
    return Saved(Compiled(project, head["used"], head["has_secrets"]), lambda: json.loads(bytes(parts[6])))


class _LazyEntries(Mapping[str, T], Generic[T]):
    def __init__(
        self, contents: memoryview, lines: memoryview, kind: type[T], moves: Moves | None = None
    ) -> None:
        self._contents, self._lines, self._kind, self._moves = contents, lines, kind, moves
        self._decoded: dict[str, T] = {}

    def moved(self, moves: Moves) -> "_LazyEntries[T]":
        return _LazyEntries(self._contents, self._lines, self._kind, moves)

    @cached_property
    def _spans(self) -> dict[str, tuple[int, int]]:
        names, offsets = json.loads(bytes(self._contents))
        return dict(zip(names, pairwise(offsets), strict=True))

    def __getitem__(self, name: str) -> T:
        if name not in self._decoded:
            start, end = self._spans[name]
            record = _decode(str(self._lines[start:end], "ascii"))[0]
            if self._moves:
                _move(record, self._moves)
            self._decoded[name] = _restored(self._kind, record)
        return self._decoded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._spans

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _Patched(Mapping[str, T], Generic[T]):
    def __init__(self, names: Collection[str], read: Mapping[str, T], kept: Mapping[str, T]) -> None:
        self._names, self._read, self._kept = names, read, kept

    @cached_property
    def _known(self) -> set[str]:
        return set(self._names)

    def __getitem__(self, name: str) -> T:
        if name not in self._known:
            raise KeyError(name)
        return self._read[name] if name in self._read else self._kept[name]

    def __contains__(self, name: object) -> bool:
        return name in self._known

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _moved(entries: Mapping[str, T], moves: Moves) -> Mapping[str, T]:
    assert isinstance(entries, _LazyEntries)
    return entries.moved(moves)


def _move(record: dict[str, Any], moves: Moves) -> None:
    """Puts every place in a stored entry, or in a part of one, where it is now."""
    places = [record.get("place"), record.get("sql_place"), *record.get("origins", {}).values()]
    for stored, at in (*zip(filter(None, places), repeat(1)), *zip(record.get("spans", ()), repeat(2))):
        if (steps := moves.get(stored[at - 1])) and (passed := bisect_right(steps, stored[at], key=_FIRST)):
            stored[at] += steps[passed - 1][1]
    for key in record.keys() & _PARTS:
        for part in [record[key]] if key == "expect" else record[key]:
            _move(part, moves)


class _LazyPlaces(Mapping[str, Place]):
    """Few are ever asked for, and making them all takes a quarter of the time of decoding an entry."""

    def __init__(self, places: dict[str, list[Any]]) -> None:
        self._places = places

    def __getitem__(self, key: str) -> Place:
        return Place(*self._places[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


@cache
def _defaults(kind: Any) -> list[tuple[str, Any]]:
    return [
        (f.name, f.default if f.default_factory is MISSING else f.default_factory()) for f in fields(kind)
    ]


def _record(entry: Any) -> dict[str, Any]:
    kind: type = type(entry)
    record = {key: value for key, default in _defaults(kind) if (value := getattr(entry, key)) != default}
    for key in record.keys() & _ENCODERS.keys():
        record[key] = _ENCODERS[key](record[key])
    return record


def _restored(kind: type[T], record: dict[str, Any]) -> T:
    for key in record.keys() & _DECODERS.keys():
        record[key] = _DECODERS[key](record[key])
    return kind(**record)


def _packed(value: Any) -> Any:
    if isinstance(value, dict):
        packed = {key: _packed(each) for key, each in value.items()}
        plain = all(isinstance(key, str) and key != _PAIRS for key in value)
        return packed if plain else {_PAIRS: list(packed.items())}
    return [_packed(each) for each in value] if isinstance(value, list) else value


def _unpacked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unpacked(each) for key, each in value.get(_PAIRS, value.items())}
    return [_unpacked(each) for each in value] if isinstance(value, list) else value


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_decode = json.JSONDecoder().raw_decode
_ENCODERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(_FREE, _packed),
    **dict.fromkeys(_PARTS, lambda parts: [_record(each) for each in parts]),
    "expect": _record,
}
_DECODERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(_FREE, _unpacked),
    **dict.fromkeys(("tags", "primary_key", "ignore", "unresolved", "inputs", "outputs"), tuple),
    **dict.fromkeys(("values", "references", "inherited", "track", "cmd", "deps"), tuple),
    **dict.fromkeys(("place", "sql_place", "ignore_place"), Place._make),
    "partitioning": lambda stored: Partitioning(tuple(stored[0])),
    "keys": lambda keys: tuple(keys) if isinstance(keys, list) else keys,
    "derived_from": lambda sources: tuple(map(tuple, sources)),
    "binding": lambda stored: Binding(tuple(stored[0]), tuple(stored[1]), stored[2]),
    "spans": lambda spans: tuple(map(Span._make, spans)),
    "macros": lambda macros: tuple(
        Macro(name, tuple(map(tuple, parameters)), body, is_table, tuple(map(Span._make, spans)))
        for name, parameters, body, is_table, spans in macros
    ),
    "freshness": Freshness._make,
    "origins": _LazyPlaces,
    "columns": lambda columns: tuple(_restored(Column, each) for each in columns),
    "checks": lambda checks: tuple(_restored(Check, each) for each in checks),
    "tests": lambda tests: tuple(_restored(UnitTest, each) for each in tests),
    "given": lambda fixtures: tuple(_restored(Fixture, each) for each in fixtures),
    "expect": lambda fixture: _restored(Fixture, fixture),
    "rows": lambda rows: tuple(_restored(FixtureRow, each) for each in rows),
}

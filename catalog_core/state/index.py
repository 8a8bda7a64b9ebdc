"""`index.json`: the committed profile of each dataset, and what `.catalog/` adds to it."""

import json
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, Place, error
from catalog_core.model.profile import Profile, ProfileCounts
from catalog_core.model.project import Project
from catalog_core.model.secrets import mask_urls
from catalog_core.model.types import TYPES
from catalog_core.state.cache import Cache, digest
from catalog_core.state.hashes import file_digest
from catalog_core.util import atomic

INDEX_VERSION = 2
_CONFLICT = r"(?m)^<{7}.*\n((?s:.*?))(?:^\|{7}(?s:.*?))?^={7}.*\n((?s:.*?))^>{7}.*\n?"
_encode = json.JSONEncoder(ensure_ascii=False).encode


def index_path(env: str | None) -> str:
    return "conf/index.json" if env in (None, "local") else f"conf/index.{env}.json"


class Index:
    """Every call sees the file as it is now."""

    def __init__(self, root: Path, env: str | None, private: Cache) -> None:
        self.file = index_path(env)
        self.scan_command = "`catalog scan`" if env in (None, "local") else f"`catalog scan -e {env}`"
        self._path = root / self.file
        self._private, self._counts_slot = private, f"counts {self.file}"
        self._last: _LazyProfiles | None = None

    def committed(self, only: Iterable[str] | None = None) -> Mapping[str, Profile]:
        """The entries of the index file."""
        return {} if (content := self._content()) is None else self.parsed(content, only)

    def parsed(self, content: bytes, only: Iterable[str] | None = None) -> Mapping[str, Profile]:
        """The entries of some version of the index file."""
        if (entries := self._last) is None or entries.content != content:
            entries = self._last = _LazyProfiles(content, self.file)
        return entries.all() if only is None else entries.some(only)

    def profiles(self, project: Project, only: Iterable[str] | None = None) -> Mapping[str, Profile]:
        """The entries that hold for this project: for a private dataset its own, once it has one.

        With `only`, others may be left out, and a fault in one of them goes unnoticed.
        """
        own = {
            name: Profile.from_json(entry)
            for name, (location, entry) in self._private_entries().items()
            if (dataset := project.datasets.get(name)) and dataset.private and _place(dataset) == location
        }
        committed = self.committed(only)
        shared = committed if project.index_counts else self._with_own_counts(project, committed)
        return {**shared, **own} if own else shared

    def fingerprint(self) -> str:
        """Changes with the entries, and costs no parsing."""
        try:
            committed = file_digest(self._path)
        except OSError:
            committed = None  # Reading the entries says why.
        return digest([committed, self._private_entries(), self._own_counts()])

    def update(self, project: Project, profiles: Mapping[str, Profile], drop: Iterable[str] = ()) -> None:
        """Replace and drop entries. Call it while holding the lock."""
        gone = set(drop)
        shared = {name: each for name, each in self.committed().items() if name not in gone}
        own = {name: each for name, each in self._private_entries().items() if name not in gone}
        before = self.profiles(project)
        for name, profile in profiles.items():
            if (
                not profile.built
                and name in before
                and (project.is_built(name) or before[name].built is True)
            ):
                profile = replace(profile, built=before[name].built)
            if (dataset := project.datasets.get(name)) and dataset.private:
                own[name] = [_place(dataset), profile.to_json()]
            else:
                shared[name] = profile
        if own != self._private_entries():
            self._private.put(self.file, own)
        if not project.index_counts:
            shared = self._set_counts_aside(project, shared, profiles)
        elif self._own_counts():
            self._private.delete([self._counts_slot])
        committed = self.committed()
        if shared != committed or any(shared[name].built != each.built for name, each in committed.items()):
            self._write(
                {
                    name: replace(each, built=False)
                    if each.built is True and not project.is_built(name)
                    else each
                    for name, each in shared.items()
                }
            )

    def repair(self) -> None:
        """Create the file if it is absent, and join the two sides of a merge conflict."""
        try:
            if not self.committed() and not self._path.exists():
                self._write({})
        except CatalogError as failure:
            if failure.findings[0].rule != "index-conflict":
                raise
            self._write(_parse_both_sides(self._content() or b"", self.file))

    def _with_own_counts(self, project: Project, committed: Mapping[str, Profile]) -> dict[str, Profile]:
        """Counts hold only for the location where they were taken."""
        counts, found = self._own_counts(), {}
        for name, profile in committed.items():
            location, *own = counts.get(name) or [None]
            if (dataset := project.datasets.get(name)) and own and _place(dataset) == location:
                found[name] = profile.with_counts(ProfileCounts(*own))
            else:
                found[name] = replace(profile, counted_elsewhere=profile.members is None)
        return found

    def _set_counts_aside(
        self, project: Project, shared: Mapping[str, Profile], new: Container[str]
    ) -> dict[str, Profile]:
        """Keep the counts in `.catalog/`, and give the entries without them."""
        bare = {name: each.with_counts(ProfileCounts()) for name, each in shared.items()}
        before = self._own_counts()
        counts = {name: each for name, each in before.items() if name in shared}
        for name, profile in shared.items():
            dataset = project.datasets.get(name)
            if dataset and ((name in new and not dataset.private) or profile != bare[name]):
                counts[name] = [_place(dataset), *profile.counts]
        if counts != before:
            self._private.put(self._counts_slot, counts)
        return bare

    def _own_counts(self) -> dict[str, list[Any]]:
        return self._private.get(self._counts_slot) or {}

    def _private_entries(self) -> dict[str, list[Any]]:
        return self._private.get(self.file) or {}

    def _content(self) -> bytes | None:
        try:
            return self._path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as failure:
            raise self._failed("read", failure) from None

    def _write(self, profiles: dict[str, Profile]) -> None:
        content = render_index(profiles)
        try:
            atomic.write_bytes(self._path, content)
        except OSError as failure:
            raise self._failed("write", failure) from None
        self._last = _LazyProfiles(content, self.file, profiles)

    def _failed(self, verb: str, failure: OSError) -> CatalogError:
        return error("io-error", f"cannot {verb} the index: {failure.strerror}", place=Place(self.file))


def render_index(profiles: Mapping[str, Profile]) -> bytes:
    entries = [f"    {_encode(name)}: {_entry(profiles[name])}" for name in sorted(profiles)]
    text = f'{{\n  "version": {INDEX_VERSION},\n  "datasets": {_block("{}", entries, "  ")}\n}}\n'
    return text.encode(errors="backslashreplace")


def _entry(profile: Profile) -> str:
    entry = profile.to_json()
    columns = entry.pop("columns", None)
    lines = [f'      "{key}": {_encode(value)}' for key, value in entry.items()]
    if columns is not None:
        # One call encodes them all. Inside a name the quote after the brace would be escaped.
        rows = _encode(columns)[1:-1].replace('}, {"name": ', '},\n        {"name": ')
        lines.append(f'      "columns": {_block("[]", [f"        {rows}"] if rows else [], "      ")}')
    return _block("{}", lines, "    ")


def _block(brackets: str, lines: list[str], indent: str) -> str:
    return f"{brackets[0]}\n" + ",\n".join(lines) + f"\n{indent}{brackets[1]}" if lines else brackets


def parse_index(content: bytes, file: str) -> dict[str, Profile]:
    """The profiles in an index. `file` names it in errors."""
    return _LazyProfiles(content, file).all()


class _LazyProfiles:
    """The profiles in an index, made when they are asked for."""

    def __init__(self, content: bytes, file: str, known: dict[str, Profile] | None = None) -> None:
        self.content, self._file = content, file
        self._all = known
        self._assumed: dict[str, Any] = {}
        self._stored = self._decoded() if known is None else {}

    def all(self) -> dict[str, Profile]:
        stored = self._stored  # Before another thread empties it.
        if self._all is None:
            self._all = self._made(stored, stored)
            self._stored = {}
        return self._all

    def some(self, names: Iterable[str]) -> dict[str, Profile]:
        stored = self._stored
        return self._made(stored, names) if self._all is None else self._all

    def _made(self, stored: Mapping[str, Any], names: Iterable[str]) -> dict[str, Profile]:
        with self._laid_out():
            return {name: _profile(stored[name] | self._assumed) for name in names if name in stored}

    def _decoded(self) -> dict[str, Any]:
        text, file = self.content.decode("utf-8-sig", errors="surrogateescape"), self._file
        if "<<<<<<<" in text and (conflict := re.search(_CONFLICT, text)):
            place = Place(file, text.count("\n", 0, conflict.start()) + 1)
            hint = "run `catalog scan`, which resolves the conflict from the data"
            raise error("index-conflict", "the index holds merge-conflict markers", place=place, hint=hint)
        with self._laid_out():
            document = json.loads(text)
            if (version := document["version"]) > INDEX_VERSION:
                message = f"the index has version {version}, and this release reads up to {INDEX_VERSION}"
                raise error("index-version", message, place=Place(file), hint="upgrade catalog-core")
            # Version 1 did not say what was built, so all outputs count. Writing it clears the sources.
            self._assumed = {"built": True} if version == 1 else {}
            return dict(document["datasets"].items())

    @contextmanager
    def _laid_out(self) -> Iterator[None]:
        try:
            yield
        except json.JSONDecodeError as fault:
            raise _corrupt("is not valid JSON", Place(self._file, fault.lineno, fault.colno)) from None
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
            raise _corrupt("is not laid out as `catalog scan` writes it", Place(self._file)) from None


def _parse_both_sides(content: bytes, file: str) -> dict[str, Profile]:
    """All the entries of an index in conflict; ours where both sides have one."""
    text = content.decode("utf-8-sig", errors="surrogateescape")
    ours, theirs = (re.sub(_CONFLICT, side, text).encode(errors="surrogateescape") for side in (r"\1", r"\2"))
    return _parse_side(theirs, file) | _parse_side(ours, file)


def _parse_side(content: bytes, file: str) -> dict[str, Profile]:
    # Hunks that git merged cleanly can leave one side with a comma too many or too few.
    lines = [line.rstrip(b",") for line in map(bytes.strip, content.splitlines()) if line]
    fixed_up = b"\n".join(
        line if line.endswith((b"{", b"[")) or after.startswith((b"}", b"]")) else line + b","
        for line, after in zip(lines, [*lines[1:], b"}"], strict=True)
    )
    return parse_index(fixed_up, file)


def _profile(entry: dict[str, Any]) -> Profile:
    profile = Profile.from_json(entry)
    columns_hold = all(
        isinstance(each.name, str)
        and each.type in TYPES
        and (profile.rows_unknown or isinstance(each.nulls, int))
        for each in profile.columns
    )
    if not columns_hold or not all(isinstance(n, int | None) for n in (profile.rows, profile.members)):
        raise ValueError(entry)
    return profile


def _corrupt(fault: str, place: Place) -> CatalogError:
    hint = f"restore it with `git checkout -- {place.file}`, or delete it and run `catalog scan`"
    return error("corrupt-index", f"the index {fault}", place=place, hint=hint)


def _place(dataset: Dataset) -> str:
    """The same whether or not the project was loaded with its secrets."""
    return digest(dataset.location and mask_urls(dataset.location))

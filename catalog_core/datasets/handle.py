"""`DatasetHandle`, through which every command reaches a dataset's data.

Nothing heavy is imported until data is touched.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from catalog_core.datasets.keys import without_renamed
from catalog_core.datasets.partitions import KeySource, Partitions
from catalog_core.formats.registry import holds_tables, may_hold_rows
from catalog_core.model.dataset import Dataset, about
from catalog_core.model.findings import CatalogError, Finding, error
from catalog_core.model.input_partitions import PartitionMapping
from catalog_core.model.partitioning import ALL, Key, Where, label
from catalog_core.model.profile import Profile, merge_profiles, newly_uneven
from catalog_core.model.project import Project
from catalog_core.state.cache import Cache, digest
from catalog_core.state.directory import StateDirectory
from catalog_core.state.hashes import FileHashes, is_stable
from catalog_core.storage.base import DataFile, Storage, content_digest, is_remote, open_storage
from catalog_core.util.disks import changed_ns
from catalog_core.util.text import did_you_mean
from catalog_core.util.threads import Once

if TYPE_CHECKING:
    from catalog_core.datasets.old_rows import OldRows
    from catalog_core.datasets.ownership import Ownership
    from catalog_core.datasets.reader import Reader
    from catalog_core.datasets.schema import InferredTable, SchemaInferrer
    from catalog_core.datasets.write import StagedWrite
    from catalog_core.sql.engine.inputs import Input

Listing = dict[Key, list[DataFile]]
WrittenSchemas = Mapping[Key, Profile | None]
"""The partitions that are known to be as we wrote them, with their types if the format keeps none."""


class Version(NamedTuple):
    """Of one partition."""

    content: str | None
    """None if the store cannot say whether it changed."""
    times: list[tuple[int, int]]
    """They give away a local file that was changed, even if it was changed back."""
    is_stable: bool
    """The files were so old that no write can leave their times the same."""


class HandleContext(Protocol):
    """What a handle asks of the `Datasets` that made it."""

    project: Project
    state: StateDirectory
    overridden: Collection[str]
    written: Callable[[DatasetHandle], WrittenSchemas]

    @property
    def inferrer(self) -> SchemaInferrer: ...
    @property
    def ownership(self) -> Ownership: ...
    def indexed(self, name: str) -> Profile | None: ...
    def retains(self, dataset: Dataset) -> bool: ...
    def expected_keys(self, handle: DatasetHandle) -> list[Key] | None: ...


class DatasetHandle:
    """One dataset's partitions, versions, schema, reader and staged writes.

    What is asked for twice is listed, hashed and inferred once. It is safe to share between threads.
    """

    _noted_empty: Profile | None = None
    _few_table: InferredTable | None = None
    _few_versions: Mapping[Key, Version] = {}

    def __init__(self, dataset: Dataset, datasets: HandleContext) -> None:
        self.dataset, self.root, self._datasets = dataset, datasets.project.root, datasets
        self._listed = Once()
        self._derived = Once()
        """What follows from the content. It is dropped when a partition is written."""
        self._was_written = False
        self.excluded: Mapping[Key, list[Finding]] = {}
        """Partitions with errors, which are kept from spoiling the schema of the rest."""

    @cached_property
    def storage(self) -> Storage:
        dataset = self.dataset
        if not dataset.is_stored:
            raise self._not_stored()
        return open_storage(dataset, self.root)

    def location(self, key: Key = ()) -> str:
        return f"kedro:{self.dataset.name}" if self.dataset.is_kedro_managed else self.storage.location(key)

    # Partitions

    @property
    def expected_keys(self) -> list[Key] | None:
        """A collection's declared keys, or those of what it is built from. None means whatever matches."""
        return self._listed.get("keys", lambda: self._datasets.expected_keys(self))

    @property
    def partitions(self) -> Listing:
        """The files of each partition that has data."""
        return self._listed.get("partitions", self._list)

    @property
    def retained_keys(self) -> Collection[Key]:
        """What builds wrote, where that stays in the dataset even if its source is gone."""
        return self._listed.get(
            "retained", lambda: self.built_keys if self._datasets.retains(self.dataset) else ()
        )

    @property
    def built_keys(self) -> set[Key]:
        """The partitions that have data which a build wrote, whether or not they are expected."""
        indexed = self._datasets.indexed(self.dataset.name)
        return self._listed.get(
            "built", lambda: self._datasets.ownership.built(self.storage, self.matching, indexed)
        )

    @property
    def matching(self) -> Listing:
        """All that matched its path when that was first listed."""
        return self._listed.get("matching", lambda: self.list_now(None))

    def _list(self) -> Listing:
        if (expected := self.expected_keys) is None:
            return dict(self.matching)
        if not self._datasets.retains(self.dataset):
            return self.list_now(expected)
        keys = self.matching.keys() & expected
        if len(keys) < len(self.matching):
            keys.update(without_renamed(self.retained_keys, expected))
        return {key: files for key, files in self.matching.items() if key in keys}

    @property
    def final_keys(self) -> Collection[Key] | None:
        """Those that it has once it is up to date, if that is known."""
        if not self._is_built:
            is_listed = self.expected_keys is None and self.dataset.is_stored
            return (self.partitions or None) if is_listed else self.expected_keys
        expected = self.expected_keys
        return expected if expected is None else without_renamed(self.retained_keys, expected).union(expected)

    @property
    def absent_keys(self) -> list[Key]:
        """Those that are expected and have no data."""
        return [key for key in self.expected_keys or () if key not in self.partitions]

    @property
    def is_empty(self) -> bool:
        """Whether it is a collection that was built and got no partitions, as a split of no rows does."""
        return not self.partitions and self._profile_when_empty is not None

    @property
    def _profile_when_empty(self) -> Profile | None:
        may_be = self.dataset.partitioning and (self._is_built or self.dataset.keys == ())
        if self._noted_empty or not may_be:
            return self._noted_empty
        indexed = self._datasets.indexed(self.dataset.name)
        return indexed if indexed and indexed.members == 0 and indexed.built else None

    def note_empty(self, profile: Profile) -> None:
        self._noted_empty, self._derived = profile, Once()

    def list_now(self, keys: Sequence[Key] | None) -> Listing:
        """These partitions, or all that match the path, whether or not they are expected."""
        if self.dataset.is_kedro_managed:
            return {(): []}
        listing: Listing = {}
        for file in self.storage.files(keys):
            listing.setdefault(file.key, []).append(file)
        return listing

    def select(self, where: Where) -> Listing:
        """One partition is found without listing the rest."""
        if not where:
            return self.partitions
        partitioning = self.dataset.partitioning
        key = None if "partitions" in self._listed else partitioning.key(where)
        if key is not None and (self.expected_keys is None or key in self.expected_keys):
            return self.list_now([key])
        return {key: self.partitions[key] for key in partitioning.select(where, self.partitions)}

    def require(self, where: Where = ALL, hint: str | None = None) -> Listing:
        """As `select`, but it is an error if there is no data."""
        if (found := self.select(where)) or (not where and self.is_empty):
            return found
        raise self._missing(where, hint)

    def taken_by(self, mapping: PartitionMapping, step: Key) -> list[Key]:
        """The partitions that a step gets."""
        if (key := self.dataset.partitioning.key(mapping.where(step))) is not None:
            return [key] if key in self.partitions else []
        return self._derived.get(("taken", mapping), lambda: mapping.over(self.partitions))(step)

    def for_step(self, mapping: PartitionMapping, step: Key) -> DatasetHandle:
        """What a step gets, to send to a worker. It is an error if that is nothing."""
        if not (keys := self.taken_by(mapping, step)) and (mapping.shared or not self.is_empty):
            raise self._missing(mapping._replace(window=None).where(step))
        return self.detached(keys if mapping.shared else None)

    def _missing(self, where: Where, hint: str | None = None) -> CatalogError:
        dataset, wanted = self.dataset, label(tuple(where.values()))
        what = f"no partition '{wanted}'" if where else "no data"
        if hint is None and self.partitions:
            hint = did_you_mean(
                wanted, map(label, map(dataset.partitioning.projection(where), self.partitions))
            )
        elif hint is None and self._is_built and not self.is_empty:
            hint = f"run `catalog build {dataset.name}`"
        message = f"'{dataset.name}' has {what} at {self.location(dataset.partitioning.key(where) or ())}"
        redacted = f"'{dataset.name}' lacks a partition" if where else None
        return error(
            "missing-data", message, dataset=dataset.name, place=dataset.place, hint=hint, redacted=redacted
        )

    def exists(self, where: Where = ALL) -> bool:
        if self.dataset.is_kedro_managed:
            from catalog_core.datasets.kedro import class_finds_data

            return class_finds_data(self.dataset, self.root)
        return self.dataset.is_stored and (bool(self.select(where)) or (not where and self.is_empty))

    # Versions

    @property
    def versions(self) -> dict[Key, Version]:
        return self._listed.get("versions", lambda: self.versions_of(self.partitions))

    def version(self, keys: Sequence[Key] | None = None) -> str | None:
        """Changes with the content of these partitions, or of all. None if the store cannot say."""
        if not self.dataset.partitioning:
            return self.content_of(())
        if keys is None:
            return self._derived.get("version", lambda: self.version(sorted(self.versions)))
        found = [(key, self.content_of(key)) for key in keys]
        return digest(found) if all(content for _, content in found) else None

    def content_of(self, key: Key) -> str | None:
        if key in self._few_versions:
            return self._few_versions[key].content
        return self.versions[key].content if key in self.versions else "missing"

    def versions_of(self, listing: Listing) -> dict[Key, Version]:
        files = [file for each in listing.values() for file in each]
        found = iter(self.storage.versions(files, self._hashes) if files else ())
        return {key: self._version(each, [next(found) for _ in each]) for key, each in listing.items()}

    def is_unchanged(self, where: Where = ALL) -> bool:
        """Whether these partitions are still as they were when their versions were taken."""
        before = self.select(where)
        now = self.list_now(list(before) if self.dataset.partitioning else None)
        return now == before and all(self._is_as_before(now[key], self.versions[key]) for key in now)

    def _is_as_before(self, files: list[DataFile], before: Version) -> bool:
        if before.times != self._times(files):
            return False
        return before.is_stable or self.versions_of({(): files})[()].content == before.content

    def note_written(self, keys: Sequence[Key]) -> None:
        listing = self.list_now(keys if self.dataset.partitioning else None)
        self.versions.update(self.versions_of(listing))
        self.partitions.update(listing)
        self._was_written, self._derived = True, Once()

    @property
    def _hashes(self) -> FileHashes:
        return self._datasets.state.hashes

    def _version(self, files: list[DataFile], versions: list[str | None]) -> Version:
        times = self._times(files)
        return Version(
            content_digest(files, versions), times, bool(times) and is_stable(max(map(max, times)))
        )

    def _times(self, files: list[DataFile]) -> list[tuple[int, int]]:
        times = []
        for file in (
            files if files and not (self.dataset.is_in_table_store or is_remote(files[0].location)) else ()
        ):
            with suppress(OSError):
                status = os.stat(path := os.path.join(self.root, file.location))
                times.append((status.st_mtime_ns, changed_ns(path, status)))
        return times

    # Schema

    @property
    def is_readable(self) -> bool:
        """Whether a scan knows its format."""
        return self.dataset.is_stored and self.dataset.format is not None

    def known_schema(self) -> Profile | None:
        """The types to read it with wherever the data still fits them: as written, or else as indexed."""
        indexed, written = self._datasets.indexed(self.dataset.name), self._datasets.written(self)
        known = indexed
        if written:
            has_others = not self.partitions.keys() <= written.keys()
            before = indexed if has_others else None
            schemas = [each for _, each in sorted(written.items()) if each]
            known = merge_profiles([before, *schemas] if before else schemas) if schemas else before
            if known and schemas and before is None:
                known = replace(known, written=not has_others)
        if known is None or not (known.written or known.saved or written):
            return known
        if self._is_built:
            return replace(known, saved=())
        saved = self._still_as_saved(indexed, written)
        return replace(known, saved=saved, written=len(saved) == len(self.partitions) > 0)

    def _still_as_saved(
        self, indexed: Profile | None, written: WrittenSchemas
    ) -> tuple[tuple[str, str], ...]:
        """People replace a source's files, and theirs must be read by its `load_args`. So ours go by hash."""
        marks = dict(indexed.saved) if indexed else {}
        is_unmarked = bool(indexed and indexed.written and not marks)  # As an index of version 1 has it.
        candidates = {
            key: files
            for key, files in self.partitions.items()
            if (written[key] if key in written else is_unmarked or label(key) in marks)
        }
        now = ((key, (each.content or "")[:16]) for key, each in self.versions_of(candidates).items())
        kept = ((key, mark) for key, mark in now if key in written or marks.get(label(key), mark) == mark)
        return tuple(sorted((label(key), mark) for key, mark in kept))

    def table(self) -> InferredTable:
        """Its columns and types, over all partitions."""
        return self._derived.get("table", self.infer)

    def infer(self, **options: Any) -> InferredTable:
        """As `table`, but anew. See `SchemaInferrer.infer` for the options."""
        if not self.partitions and (profile := self._profile_when_empty):
            from catalog_core.datasets.empty import empty_table

            return empty_table(self.storage, profile)
        with about(self.dataset):
            listing = self.partitions  # It is mostly in order, which makes sorting it quick.
            files = [file for key in sorted(listing) if key not in self.excluded for file in listing[key]]
            start, known = time.time_ns(), self.known_schema()
            table = self._datasets.inferrer.infer(
                self.storage, files, known, is_built=self._is_built, **options
            )
            return replace(table, schema=table.schema._replace(as_of=start))

    def indexed_instead(self) -> Profile | None:
        """The types in the index, if it describes these partitions and they were never read here."""
        dataset, datasets = self.dataset, self._datasets
        if datasets.overridden or not self.needs_schema(None) or datasets.inferrer.has_read(self.storage):
            return None
        indexed = datasets.indexed(dataset.name)
        if indexed is None or indexed.members != (len(self.partitions) if dataset.partitioning else None):
            return None
        if datasets.project.is_built(dataset.name):
            return self.known_schema()
        return None if indexed.written or indexed.saved else indexed  # Only its hash tells who wrote a file.

    def expect_only(self, keys: Collection[Key]) -> None:
        """Of a source that was never read here, open just these partitions if the index has their types.

        The rest are still opened by whatever asks for them.
        """
        dataset, datasets = self.dataset, self._datasets
        listing = {key: self.partitions[key] for key in sorted(keys)}
        indexed = datasets.indexed(dataset.name)
        if not (listing and indexed and self.needs_schema(None)) or indexed.written or indexed.saved:
            return
        if len(listing) > len(self.partitions) / 2 or datasets.inferrer.has_read(self.storage):
            return
        from catalog_core.datasets.indexed_types import as_indexed

        versions = self.versions_of(listing)
        if table := as_indexed(self.storage, [file for each in listing.values() for file in each], indexed):
            self._few_table, self._few_versions = table, versions
            self.note_profile(indexed)

    @property
    def is_narrowed(self) -> bool:
        return self._few_table is not None

    def exclude(self, errors: Mapping[Key, list[Finding]]) -> None:
        self.excluded, self._derived = dict(errors), Once()

    def alone(self, key: Key) -> DetachedHandle:
        """One partition, with a schema that is inferred from it alone."""
        from catalog_core.datasets.schema import SchemaInferrer

        listing = {key: self.partitions[key]}
        try:
            with about(self.dataset):
                table = SchemaInferrer(None).infer(self.storage, listing[key], self.known_schema())
        except CatalogError as unreadable:
            return DetachedHandle(self.dataset, self.root, listing, unreadable)
        return DetachedHandle(self.dataset, self.root, listing, table)

    def profile(self) -> Profile | None:
        """None where there is no data, or none that we can read. Unchanged data is not opened for it."""
        return self._derived.get("profile", self._profile)

    def note_profile(self, profile: Profile) -> None:
        """For data that was just written, and whose profile is known from elsewhere."""
        self._derived.get("profile", lambda: profile)

    def described(self) -> tuple[Dataset, Profile]:
        """Its declaration and what it holds now."""
        return self.dataset, self.table().profile

    def types_digest(self) -> str:
        """A collection's types are kept under it, to tell later which columns changed."""

        def find() -> str:
            mark = digest(types := (found := self.profile()) and found.types)
            if self.dataset.partitioning and self.types_at(mark) is None:
                self._datasets.state.cache("build").put(f"types {mark}", types or [])
            return mark

        return self._derived.get("types", find)

    def types_at(self, mark: str) -> Any:
        """Those that had this digest, as JSON."""
        return self._datasets.state.cache("build").get(f"types {mark}")

    def warnings(self) -> list[Finding]:
        """What reading it warned of, if it had to be read."""
        if self.profile() is None or "table" not in self._derived:
            return []
        return [each for each in self.new_findings(self.table()) if each.severity == "warning"]

    def new_findings(self, table: InferredTable) -> list[Finding]:
        """A table's findings, without those on uneven partitions that a scan has accepted."""
        if not table.findings:
            return []
        uneven = newly_uneven(self._datasets.indexed(self.dataset.name), table.profile)
        return [each for each in table.findings if each.rule != "uneven-members" or each.column in uneven]

    def _profile(self) -> Profile | None:
        dataset = self.dataset
        if not self.partitions:
            return self._profile_when_empty
        if dataset.is_kedro_managed or not self.is_readable:
            return None
        if not holds_tables(dataset):
            return Profile(members=len(self.partitions) if dataset.partitioning else None)
        cache, slot = self._datasets.state.cache("build"), f"profile {dataset.name} {self.location()}"
        basis = [
            version := self.version(),
            ascii(dataset.read_settings()),
            dataset.declared_types,
            sorted(self.excluded),
        ]
        known = digest([schema.types, schema.saved] if (schema := self.known_schema()) else None)
        if version and (kept := cache.recall(slot, basis)) and known in kept[0]:
            return Profile.from_json(kept[1])
        with suppress(CatalogError):
            profile = self.table().profile
            if version and (self._was_written or self.is_unchanged()):
                cache.remember(
                    slot, basis, [[known, digest([profile.types, profile.saved])], profile.to_json()]
                )
            return profile
        return None

    # Reading

    def reader(self, where: Where = ALL, columns: Collection[str] | None = None) -> Reader:
        """The rows. Partition columns that `where` leaves open come last, unless `columns` omits them."""
        from catalog_core.datasets.reader import Reader

        dataset, table, keys = self.dataset, self._rows_table(), self.require(where)
        if table.schema.rows is None:
            message = f"'{dataset.name}' does not hold a table"
            raise error("not-a-table", message, dataset=dataset.name, place=dataset.place)
        table = table.only(keys) if where else table
        added = (each for each in table.placeholders if each not in where)
        wanted = tuple(each for each in added if columns is None or each in columns)
        return Reader(table.storage, table.files, table.schema, wanted)

    @property
    def has_rows(self) -> bool:
        return self._rows_table().schema.rows is not None

    def _rows_table(self) -> InferredTable:
        if (table := self.table()).schema.rows is not None or self.dataset.format not in ("json", "yaml"):
            return table
        from catalog_core.datasets.object_rows import object_rows

        with about(self.dataset):
            return self._derived.get("object rows", lambda: object_rows(table.storage, table.files)) or table

    def query_input(self, where: Where = ALL) -> Input:
        """As `reader`, for the SQL engine, which also takes a table in memory."""
        return self.reader(where)

    def load(self, where: Where = ALL, as_: str | None = None) -> Any:
        """One partition's value, or a mapping that loads each when asked. `as_` is a frame kind or `path`."""
        from catalog_core.datasets.load import load_partition

        dataset = self.dataset
        if dataset.is_kedro_managed:
            return load_partition(self.dataset, self.root, None, (), [], as_)
        table = self.table() if self.needs_schema(as_) else None
        listing = self.require(where)

        def load(key: Key) -> Any:
            if table is None or table.schema.rows is None:
                return load_partition(dataset, self.root, self.storage, key, listing[key], as_)
            from catalog_core.datasets.frames import read_frame
            from catalog_core.datasets.index_columns import with_index

            with about(dataset):
                frame = read_frame(self.reader(dataset.partitioning.where(key)), as_)
                return with_index(frame, dataset, key)

        key = dataset.partitioning.key(where)
        return Partitions(dataset, listing, load, where) if key is None else load(key)

    def needs_schema(self, as_: str | None) -> bool:
        """Whether loading it takes inferred types."""
        from catalog_core.datasets.kedro import holds_plain_values

        if as_ is None and holds_plain_values(self.dataset):
            return False
        return as_ != "path" and self.dataset.library is None and holds_tables(self.dataset)

    def detached(self, keys: Iterable[Key] | None = None, *, sound: bool = False) -> DetachedHandle:
        """Some partitions or all, with their schema, for a worker. With `sound`, none that is excluded."""
        wanted = self.partitions if keys is None else keys
        listing = {key: self.partitions[key] for key in wanted if not (sound and key in self.excluded)}
        dataset = self.dataset if keys is None else self.dataset.only(listing)
        if self._few_table and listing and listing.keys() <= self._few_versions.keys():
            few = {key: self._few_versions[key] for key in listing}
            return DetachedHandle(
                dataset, self.root, listing, self._few_table.only(listing, dataset), few, self._hashes
            )
        table: InferredTable | CatalogError | None = None
        try:
            if errors := [each for key in listing.keys() & self.excluded for each in self.excluded[key]]:
                raise CatalogError(*errors)
            if may_hold_rows(dataset) and not dataset.is_kedro_managed:
                table = self.table() if keys is None else self.table().only(listing, dataset)
        except CatalogError as unreadable:  # A function that takes the path may still make sense of the file.
            table = unreadable
        versions = {key: self.versions[key] for key in listing}
        return DetachedHandle(dataset, self.root, listing, table, versions, self._hashes)

    # Writing

    def stage(
        self,
        value: Any,
        key: Key = (),
        made_from: Iterable[KeySource] = (),
        old: OldRows | None = None,
        now: float | None = None,
    ) -> AbstractContextManager[StagedWrite]:
        """Write a partition aside. What is not committed within the block is dropped."""
        from catalog_core.datasets.write import stage

        return stage(self.dataset, self.root, value, key, made_from, old, now)

    def old_rows(self, key: Key = ()) -> OldRows | None:
        """Those of a stateful dataset, by what the index says of them."""
        from catalog_core.datasets.old_rows import OldRows, PriorState
        from catalog_core.datasets.ownership import location_mark

        if not self.dataset.is_stateful:
            return None
        indexed = self._datasets.indexed(self.dataset.name)
        was_built = indexed is not None and not key and indexed.built == location_mark(self.dataset)
        return OldRows(self.dataset, self.root, key, PriorState(indexed, was_built))

    def remove(self, key: Key) -> None:
        """Delete a partition. On some disks it is the same file as one that was renamed only in case."""
        path = self.root / self.location(key)
        self.partitions.pop(key, None)
        namesakes = self._derived.get("folded", self._by_folded_label).get(label(key).casefold(), ())
        for other in namesakes if path.exists() else ():
            if other in self.partitions and path.samefile(new := self.root / self.location(other)):
                path.rename(new)
                return
        self.storage.remove(key)

    def _by_folded_label(self) -> dict[str, list[Key]]:
        found: dict[str, list[Key]] = {}
        for key in self.partitions:
            found.setdefault(label(key).casefold(), []).append(key)
        return found

    @property
    def _is_built(self) -> bool:
        return self._datasets.project.is_built(self.dataset.name)

    def _not_stored(self) -> CatalogError:
        dataset = self.dataset
        message = f"'{dataset.name}' has the type '{dataset.type}', so there is no data to read"
        producer = self._datasets.project.producer(dataset.name) if dataset.format == "memory" else None
        hint = f"`catalog.run({producer.name!r})` gives its value" if producer else None
        return error("not-stored", message, dataset=dataset.name, place=dataset.place, hint=hint)


class DetachedHandle(DatasetHandle):
    """A handle whose listing and schema are fixed. It can be pickled, and uses no cache or index."""

    def __init__(
        self,
        dataset: Dataset,
        root: Path,
        listing: Listing,
        table: InferredTable | CatalogError | None,
        versions: dict[Key, Version] | None = None,
        hashes: FileHashes | None = None,
    ) -> None:
        self.dataset, self.root, self._listing, self._table = dataset, root, listing, table
        self._versions, self._known_hashes = versions or {}, hashes
        self._readers: list[Reader] = []
        self._derived = Once()

    def reader(self, where: Where = ALL, columns: Collection[str] | None = None) -> Reader:
        self._readers.append(reader := super().reader(where, columns))
        return reader

    @property
    def is_unreadable(self) -> bool:
        return isinstance(self._table, CatalogError)

    @property
    def reads(self) -> int:
        """How often its rows were read through it."""
        return sum(len(each.passes) for each in self._readers)

    @property
    def versions(self) -> dict[Key, Version]:
        return self._versions

    @property
    def _hashes(self) -> FileHashes:
        return self._known_hashes or FileHashes(Cache(None))

    @property
    def partitions(self) -> Listing:
        return self._listing

    def select(self, where: Where) -> Listing:
        return {key: self._listing[key] for key in self.dataset.partitioning.select(where, self._listing)}

    def require(self, where: Where = ALL, hint: str | None = None) -> Listing:
        is_many = self.dataset.partitioning.key(where) is None
        return {} if is_many and self.is_empty else super().require(where, hint)

    @property
    def is_empty(self) -> bool:
        """It has no partition, though its columns are known, or it holds objects."""
        if self._listing or self.is_unreadable:
            return False
        return self._table is None or self.table().schema.rows == ()

    _is_built = False

    @classmethod
    def of(cls, table: InferredTable) -> DetachedHandle:
        return cls(table.storage.dataset, table.storage.root, table.listing, table)

    def __reduce__(self) -> tuple[Any, ...]:
        return DetachedHandle, (self.dataset, self.root, self._listing, self._table, self._versions)

    def table(self) -> InferredTable:
        if isinstance(self._table, CatalogError):
            raise CatalogError(*self._table.findings)
        if self._table is None:
            name = self.dataset.name
            raise error("not-a-table", f"'{name}' holds an object, not a table", dataset=name)
        return self._table

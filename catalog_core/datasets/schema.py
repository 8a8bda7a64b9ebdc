"""A dataset's schema, inferred over all its files. Only files that changed are read again."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.formats.registry import is_plain_local
from catalog_core.formats.seam import Source
from catalog_core.inference.file_stats import FileStats
from catalog_core.inference.options import ReadOptions, ReadSchema, read_options
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, Finding, attempt, error
from catalog_core.model.partitioning import Key, label
from catalog_core.model.profile import Profile, merge_profiles
from catalog_core.state.cache import Cache, digest
from catalog_core.state.directory import StateDirectory
from catalog_core.state.hashes import FileHashes
from catalog_core.storage.base import DataFile, StagedFile, Storage
from catalog_core.storage.local import LocalFiles
from catalog_core.util.forks import SMALL_BYTES, in_forks, processes_for
from catalog_core.util.threads import CORES, REQUESTS, ahead

if TYPE_CHECKING:
    from concurrent.futures import Executor

# Smaller files are mostly Python's work, which threads only slow down; larger ones use threads of their own.
_WORTH_A_THREAD = range(128 << 10, 8 << 20)
_MOST_ERRORS = 20


@dataclass(frozen=True)
class InferredTable:
    """What a dataset's files were found to hold."""

    storage: Storage
    files: Sequence[DataFile]
    schema: ReadSchema = ReadSchema()  # noqa: RUF009
    findings: Sequence[Finding] = ()
    cached: bool = False
    """No file had to be read."""

    @cached_property
    def profile(self) -> Profile:
        return self.schema.profile(len(self._positions) if self.storage.dataset.partitioning else None)

    @property
    def placeholders(self) -> tuple[str, ...]:
        """Those that are added as columns. The files' own column of that name wins."""
        own = [each.name for each in self.schema.columns]
        return self.storage.dataset.partitioning.without(own).columns

    @property
    def listing(self) -> dict[Key, list[DataFile]]:
        return {key: [self.files[at] for at in positions] for key, positions in self._positions.items()}

    def only(self, keys: Collection[Key], dataset: Dataset | None = None) -> InferredTable:
        """Some partitions, with the types and null counts of the whole collection."""
        positions, labels = [at for key in keys for at in self._positions[key]], set(map(label, keys))
        saved = [each for each in self.schema.saved if each[0] in labels]
        schema = self.schema.only(positions)._replace(saved=saved)
        storage = replace(self.storage, dataset=dataset) if dataset else self.storage
        return InferredTable(storage, [self.files[at] for at in positions], schema)

    @cached_property
    def _positions(self) -> dict[Key, list[int]]:
        positions: dict[Key, list[int]] = {}
        for position, file in enumerate(self.files):
            positions.setdefault(file.key, []).append(position)
        return positions


class _Request(NamedTuple):
    storage: Storage
    files: Sequence[DataFile]
    versions: Sequence[str | None]
    force: bool
    advance: Callable[[float], None] | None
    is_built: bool
    """A step wrote it, so even a total is one of its rows."""


class SchemaInferrer:
    """Safe to share between threads. With no state directory it remembers nothing past its own life."""

    def __init__(self, state: StateDirectory | None, executor: Executor | None = None) -> None:
        self._executor = executor
        self._cache = state.cache("scan") if state else Cache(None)
        self._hashes = state.hashes if state else FileHashes(Cache(None))

    def has_read(self, storage: Storage) -> bool:
        """Whether it remembers the dataset, so that it need read only the files that changed."""
        return any(self._cache.get(_slot(what, storage)) for what in ("kept", "fresh"))

    def infer(
        self,
        storage: Storage,
        files: Sequence[DataFile],
        known: Profile | None,
        *,
        force: bool = False,
        keep_types: bool = True,
        is_built: bool = False,
        advance: Callable[[float], None] | None = None,
    ) -> InferredTable:
        """The `known` types are kept wherever the data still fits them.

        Without `keep_types` that holds only for what we wrote.
        `advance` is told each share of the work that is done.
        """
        dataset = storage.dataset
        if not files or dataset.format is None or not storage.format.holds_tables:
            return InferredTable(storage, files, cached=True)
        versions = storage.versions(files, self._hashes, exact=False)
        is_built = is_built or bool(known and known.built)
        known = known if known and (keep_types or known.written or known.saved) else None
        slot = _slot("kept" if known and keep_types else "fresh", storage)
        options = [
            dataset.format,
            dataset.loader,
            dataset.load_args,
            dataset.save_args,
            dataset.fs_args,
            dataset.members,
        ]
        basis = digest(
            [dataset.declared_types, options, known and [known.types, known.saved], is_built, files, versions]
        )
        if not force and None not in versions and (kept := self._cache.recall(slot, basis)):
            findings = [Finding.from_json(each, in_data=True) for each in kept[1]]
            return InferredTable(storage, files, ReadSchema.from_json(kept[0]), findings, cached=True)
        try:
            found = self._read(
                _Request(storage, files, versions, force, advance, is_built), known, keep_types
            )
        except OSError as failure:
            message = f"the data of '{dataset.name}' cannot be read: {failure.strerror or failure}"
            raise error("io-error", message) from None
        self._cache.remember(slot, basis, [found.schema, [each.to_json() for each in found.findings]])
        return found

    def _read(self, request: _Request, known: Profile | None, keep_types: bool) -> InferredTable:
        from catalog_core.inference.infer import NotAsWritten

        if known and not request.storage.format.keeps_types:
            if known.written:
                with suppress(NotAsWritten, CatalogError):
                    return self._attempt(request, known, known)
            if known.saved:  # Those are read as we wrote them, and the others as people's files are.
                some = replace(known, written=False)
                with suppress(NotAsWritten):
                    return self._attempt(request, some, some if keep_types else _notation_of(some))
        return self._attempt(request, None, known if keep_types else None)

    def _attempt(self, request: _Request, written: Profile | None, known: Profile | None) -> InferredTable:
        storage = request.storage
        slot = _slot("written files" if written else "files", storage)
        before = {} if request.force else self._cache.recall(slot, None) or {}
        learnt: dict[str, Any] = {}
        try:
            stats = self._file_stats(request, written, before, learnt)
        finally:  # The sound files need not be read again when a broken one is fixed.
            self._cache.remember(slot, None, learnt)
        options = read_options(
            storage.dataset, storage.format, (), written if written and written.written else None
        )
        cached = learnt.keys() <= before.keys() and None not in request.versions
        table = _table_of(storage, request.files, stats, options, known)
        return replace(
            table, schema=table.schema._replace(saved=written.saved if written else ()), cached=cached
        )

    def _file_stats(
        self, request: _Request, written: Profile | None, before: Mapping[str, Any], learnt: dict[str, Any]
    ) -> list[FileStats]:
        """`before` and `learnt` hold statistics by a digest of all that they depend on."""
        dataset, format = request.storage.dataset, request.storage.format
        own = map(dataset.partitioning.parse, dataset.members)
        for_all = written if written and written.written else None
        options = {key: read_options(dataset, format, key, for_all) for key in ((), *own)}
        for name, _ in written.saved if written and not for_all else ():
            key = dataset.partitioning.parse(name) if name else ()
            options[key] = read_options(dataset, format, key, written)
        if request.is_built:
            options = {
                key: each._replace(args={"totals": "keep", **each.args}) for key, each in options.items()
            }
        settings = {key: digest([dataset.format, *each]) for key, each in options.items()}
        marks = [
            digest([settings.get(file.key, settings[()]), file.location, file.hive, version])
            for file, version in zip(request.files, request.versions, strict=True)
        ]
        found = {
            mark: FileStats.from_json(learnt.setdefault(mark, before[mark]))
            for mark, version in zip(marks, request.versions, strict=True)
            if mark in before and version is not None
        }
        due = {mark: file for mark, file in zip(marks, request.files, strict=True) if mark not in found}
        errors: list[CatalogError] = []
        for mark, result in zip(due, self._collected(request, [*due.values()], options), strict=True):
            if isinstance(result, CatalogError):
                errors.append(result)
                if len(errors) == _MOST_ERRORS or not result.findings[0].in_data:
                    break
            else:
                found[mark], learnt[mark] = result, result.to_json()
        if errors:
            raise CatalogError(*(finding for each in errors for finding in each.findings))
        return [found[mark] for mark in marks]

    def _collected(
        self, request: _Request, files: Sequence[DataFile], options: Mapping[Key, ReadOptions]
    ) -> Iterator[FileStats | CatalogError]:
        if not files:
            return
        work = partial(_collect, request.storage, options)
        if self._executor is not None:
            results: Iterator[FileStats | CatalogError] = self._executor.map(work, files)
        elif request.storage.source(files[0]).path is None:
            results = ahead(work, files, REQUESTS)
        elif len(files) == 1:
            results = iter([work(files[0], request.advance)])
        elif (processes := _processes_for(request.storage.dataset, files)) > 1:
            shares = in_forks(lambda some: [*map(work, some)], files, processes, request.advance)
            yield from chain.from_iterable(shares)
            return
        else:
            usual = sum(file.size for file in files) // len(files)
            results = ahead(work, files, CORES) if usual in _WORTH_A_THREAD else map(work, files)
        for result in results:
            if request.advance and len(files) > 1:
                request.advance(1 / len(files))
            yield result


def _processes_for(dataset: Dataset, files: Sequence[DataFile]) -> int:
    are_small = is_plain_local(dataset) and all(file.size < SMALL_BYTES for file in files)
    return processes_for(len(files)) if are_small else 1


def _notation_of(known: Profile) -> Profile:
    """Its decimal mark and date orders alone. The file that showed them may have been saved over."""
    return replace(known, columns=tuple(each._replace(type="empty") for each in known.columns))


def _slot(what: str, storage: Storage) -> str:
    return f"{what} {storage.dataset.name} {digest(storage.location())}"


def _collect(
    storage: Storage,
    options: Mapping[Key, ReadOptions],
    file: DataFile,
    advance: Callable[[float], None] | None = None,
) -> FileStats | CatalogError:
    from catalog_core.inference.collect import collect_stats, metered

    source = metered(storage.source(file), file.size, advance)
    return attempt(collect_stats, storage.format, source, file, options.get(file.key, options[()]))


def _table_of(
    storage: Storage,
    files: Sequence[DataFile],
    stats: Sequence[FileStats],
    options: ReadOptions,
    known: Profile | None,
) -> InferredTable:
    from catalog_core.inference.infer import infer_schema
    from catalog_core.inference.messages import notes_on, wrong_types

    if (inferred := infer_schema(files, stats, options, known, typed=storage.format.keeps_types)) is None:
        return InferredTable(storage, files)
    if errors := wrong_types(inferred, files, partial(_cell, storage, files, inferred.schema)):
        raise CatalogError(*errors)
    notes = [replace(note, dataset=storage.dataset.name) for note in notes_on(inferred, files, stats)]
    return InferredTable(storage, files, inferred.schema, notes)


def _cell(storage: Storage, files: Sequence[DataFile], schema: ReadSchema, row: int, column: str) -> str:
    from catalog_core.datasets.reader import Reader

    return Reader(storage, files, schema).cell(row, column) or ""


@dataclass(frozen=True)
class _StagedStorage(LocalFiles):
    """Staged files in front of what is published. Findings name the location that a file is meant for."""

    paths: Mapping[str, Path]
    published: Storage

    def source(self, file: DataFile) -> Source:
        if (path := self.paths.get(file.location)) is None:
            return self.published.source(file)
        return Source(file.location, lambda: path.open("rb"), path)

    def versions(
        self, files: Sequence[DataFile], hashes: FileHashes, *, exact: bool = True
    ) -> list[str | None]:
        return [None] * len(files)


def infer_staged(storage: Storage, staged: StagedFile, key: Key, written: Profile | None) -> InferredTable:
    """A table that was just written, before it replaces the old one."""
    from catalog_core.inference.collect import collect_stats
    from catalog_core.inference.infer import NotAsWritten

    dataset = storage.dataset
    if staged.format is not storage.format:  # A table is staged as Parquet.
        dataset = replace(dataset, format="parquet", loader=None, load_args={}, save_args={})
    file = DataFile(storage.location(key), key, size=staged.path.stat().st_size)
    aside = _StagedStorage(dataset, storage.root, {file.location: staged.path}, storage)
    if not staged.format.holds_tables:
        return InferredTable(aside, [file])
    options = read_options(dataset, staged.format, key, written)
    stats = collect_stats(staged.format, aside.source(file), file, options)
    try:
        return _table_of(aside, [file], [stats], options, written)
    except NotAsWritten:
        message = f"{dataset.format} cannot store these values so that they read back the same"
        raise error("unwritable-value", message, hint="save the table as parquet") from None


def infer_outcome(
    storage: Storage, staged: Mapping[Key, tuple[Path, Profile | None]], published: InferredTable | None
) -> InferredTable:
    """A collection as it will be once these files, each with its written types, are in place."""
    new = [
        DataFile(storage.location(key), key, size=path.stat().st_size) for key, (path, _) in staged.items()
    ]
    kept = [file for file in published.files if file.key not in staged] if published else []
    paths = {file.location: staged[file.key][0] for file in new}
    schemas = [
        *([published.profile] if published and kept else []),
        *filter(None, (each for _, each in staged.values())),
    ]
    files, known = (
        sorted([*new, *kept], key=lambda file: file.key),
        _with_saved(merge_profiles(schemas), staged) if schemas else None,
    )
    return SchemaInferrer(None).infer(
        _StagedStorage(storage.dataset, storage.root, paths, storage), files, known
    )


def _with_saved(known: Profile, staged: Mapping[Key, tuple[Path, Profile | None]]) -> Profile:
    ours = {label(key): "" for key, (_, schema) in staged.items() if schema}
    return replace(known, saved=tuple((dict(known.saved) | ours).items()))

"""A project's data, by name. Nothing heavy is imported until data is touched."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from catalog_core.access.frames import from_arrow, refuse_unknown_kind
from catalog_core.access.located import (
    Found,
    absent,
    locate,
    needs_scan,
    parts_by_key,
    refuse_stray_key,
    stands_alone,
)
from catalog_core.access.members import Members
from catalog_core.access.naming import about
from catalog_core.config.lookup import find
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import error
from catalog_core.model.log import log_findings
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.store.store import Store

if TYPE_CHECKING:
    import pyarrow as pa

    from catalog_core.access.entry import Entry
    from catalog_core.scan.observation import Observation
    from catalog_core.scan.observe import Observer
    from catalog_core.scan.reader import Reader
    from catalog_core.sql.engine import Engine, Query


class Data:
    def __init__(self, project: Project, store: Store, overrides: Mapping[str, Any] | None = None) -> None:
        self.project, self.store, self.overrides = project, store, overrides or {}
        self.values: dict[str, Any] = {}
        """The frames and objects among the overrides."""
        self._copies: dict[tuple[str, str | None], Dataset] = {}
        if overrides:
            from catalog_core.access.overrides import apply

            self.project, self.values = apply(project, overrides)

    @cached_property
    def observer(self) -> Observer:
        from catalog_core.scan.observe import Observer

        return Observer(self.project.root, None if self.overrides else self.store)

    @cached_property
    def engine(self) -> Engine:
        from catalog_core.sql.engine import shared_engine

        return shared_engine(self.store.home)

    def dataset(self, name: str) -> Dataset:
        return find(self.project, name)

    def prior(self, name: str) -> Profile | None:
        """The index entry that the dataset is read with. Of other data, it gives only the types."""
        profile = self.store.index.profiles(self.project).get(name)
        if profile is None or name in self.values:
            return None
        return replace(profile, written=False, decimal=None) if name in self.overrides else profile

    def entry(self, name: str) -> Entry:
        """Of a dataset that is overridden. The index does not know its data, so that is read."""
        from catalog_core.access.entry import describe

        dataset = self.dataset(name)
        if name not in self.values:
            return describe(self.project, self.store, dataset, self.observe(name).profile)
        from catalog_core.access import given

        profile = self.observe(name).profile if given.is_table(dataset, self.values[name]) else Profile()
        return describe(self.project, self.store, replace(dataset, filepath=None, location=None), profile)

    def observe(self, name: str) -> Observation:
        dataset = self._stored(self.dataset(name))
        return self.observer.observe(dataset, self.prior(dataset.name), keys=self._keys(dataset))

    def reader(self, name: str, *, key: str | None = None, key_column: bool = True) -> Reader:
        """A table, or one member of it. A whole collection has its key as a last column."""
        return self.read(name, key).reader(key, key_column=key_column and key is None)

    def table(self, name: str, *, key: str | None = None, key_column: bool = True) -> Reader | pa.Table:
        """As `reader`, for the engine, which also takes an override as it is."""
        dataset = self.dataset(name)
        if dataset.name not in self.values:
            return self.reader(name, key=key, key_column=key_column)
        from catalog_core.access import given

        return given.table(dataset, self.values[dataset.name], key, key_column)

    def exists(self, name: str, *, key: str | None = None) -> bool:
        dataset = self.dataset(name)
        refuse_stray_key(dataset, key)
        if dataset.name in self.values:
            from catalog_core.access import given

            return key is None or key in given.members_of(dataset, self.values[dataset.name])
        if not dataset.is_stored:
            return False
        if stands_alone(dataset):
            from catalog_core.access import kedro

            return kedro.exists(dataset, self.project.root)
        return bool(self._locate(dataset, key).parts)

    def missing(self, names: Iterable[str]) -> set[str]:
        """Those that should have data and have none. One whose place is not known gets a warning."""
        datasets = [each for each in map(self.dataset, names) if each.is_stored and not stands_alone(each)]
        for dataset in (each for each in datasets if each.unresolved):
            message = f"cannot tell whether '{dataset.name}' has data: {'; '.join(dataset.unresolved)}"
            details: dict[str, Any] = {"dataset": dataset.name, "place": dataset.place}
            log_findings(error("unresolved-value", message, severity="warning", **details).findings)
        return {each.name for each in datasets if not each.unresolved and not self.exists(each.name)}

    def load(self, name: str, *, key: str | None = None, as_: str | None = None) -> Any:
        from catalog_core.access.values import load_value

        refuse_unknown_kind(as_, None, "path")
        dataset = self.dataset(name)
        if dataset.name in self.values and as_ != "path":
            from catalog_core.access import given

            return given.load(dataset, self.values[dataset.name], key, as_)
        if needs_scan(dataset, as_):
            observation = self.read(name, key)
            value = load_value(observation, key=key, as_=as_)
            return self._kept_current(value, observation, as_) if isinstance(value, Members) else value
        found = self._locate(self._stored(dataset, dataset.format), key)
        if not stands_alone(dataset):
            self._require(found, key)
        return load_value(found, key=key, as_=as_)

    def select(self, sql: str, params: Mapping[str, Any] | None = None) -> Query:
        """A query over the datasets that it names."""
        from catalog_core.access.query import tables_for

        if not isinstance(params, Mapping | None):
            raise error("bad-argument", "`params` is a mapping by name", hint="write `$name` in the query")
        return self.engine.query(sql, tables_for(self, sql), params)

    def query(self, sql: str, *, params: Mapping[str, Any] | None = None, as_: str = "pandas") -> Any:
        refuse_unknown_kind(as_)
        return from_arrow(self.select(sql, params).table(), as_)

    def read(self, name: str, key: str | None = None) -> Observation:
        """Observe data that is about to be read, and say what the reader should know of it."""
        dataset = self.dataset(name)
        refuse_stray_key(dataset, key)
        with about(dataset):
            observation = self.observe(name)
        self.observer.flush()
        self._require(observation, key)
        log_findings(each for each in observation.findings if each.severity != "note")
        return observation

    def _kept_current(self, members: Members, seen: Observation, as_: str | None) -> Members:
        """A member that changes while the mapping is held may no longer have the types that were settled."""
        stamp = partial(seen.storage.version, digests=self.store.digests, exact=False)
        stamps = {key: {part: stamp(part) for part in parts} for key, parts in parts_by_key(seen).items()}

        def read(key: str) -> Any:
            if all(stamp(part) == before for part, before in stamps[key].items()):
                return members[key]
            return self.load(members.name, key=key, as_=as_)

        return Members(members.name, members.placeholder, members, read)

    def _require(self, found: Found, key: str | None) -> None:
        if not any(key in (None, part.key) for part in found.parts):
            built = self.project.is_built(found.dataset.name) and not found.parts
            raise absent(found, key, f"run `catalog build {found.dataset.name}`" if built else None)

    def _locate(self, dataset: Dataset, key: str | None) -> Found:
        keys = self._keys(dataset)
        if key is not None:
            keys = [key] if keys is None or key in keys else []
        return locate(dataset, self.project.root, keys)

    def _keys(self, dataset: Dataset) -> list[str] | None:
        if dataset.placeholder is None or (dataset.name in self.overrides and dataset.keys is None):
            return None
        from catalog_core.scan.members import current_keys

        return current_keys(self.project, dataset)

    def _stored(self, dataset: Dataset, format: str | None = None) -> Dataset:
        """The dataset itself, or a copy in files of the value that overrides it."""
        if dataset.name in self.values:
            if (dataset.name, format) not in self._copies:
                from catalog_core.access import given

                copy = given.stored(dataset, self.project.root, self.values[dataset.name], format)
                self._copies[dataset.name, format] = copy
            return self._copies[dataset.name, format]
        if not dataset.is_stored:
            message = f"'{dataset.name}' has the type '{dataset.type}', so there is no data to read"
            producer = self.project.producer(dataset.name) if dataset.format == "memory" else None
            hint = f"`catalog.run({producer.name!r})` gives its value" if producer else None
            raise error("not-stored", message, dataset=dataset.name, place=dataset.place, hint=hint)
        return dataset

"""The data as a build sees it. What is asked for twice is listed, hashed and observed once."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from catalog_core.access.located import holds_tables, stands_alone
from catalog_core.build.holding import Holding
from catalog_core.build.once import Once
from catalog_core.build.records import Record, Records
from catalog_core.build.settings import alike, declared_types, read_with, types_of
from catalog_core.build.written_types import merged
from catalog_core.formats.ahead import REQUESTS, ahead
from catalog_core.formats.storage.paths import is_remote
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.finding import CatalogError, Finding
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.scan.members import current_keys, driving_inputs
from catalog_core.store.digests import code_version, digest
from catalog_core.store.store import Store

if TYPE_CHECKING:
    from catalog_core.scan.observation import Observation
    from catalog_core.scan.observe import Observer


_OBSERVER = ("observer",)


class State:
    def __init__(self, project: Project, store: Store, executor: Executor | None = None) -> None:
        self.project, self.store, self._executor = project, store, executor
        self.records = Records(store)
        self.indexed = store.index.profiles(project)
        """The index as it was when the build began."""
        self.memo = store.cache("build")
        self._learnt: dict[str, object] = {}
        self._once = Once()

    def holding(self, name: str) -> Holding:
        return self._once.get(name, lambda: self._hold(name))

    def hold_remote(self, names: Iterable[str]) -> None:
        """Ask distant stores about many datasets at once. A refusal is kept for whoever needs that one."""

        def hold(name: str) -> None:
            with suppress(CatalogError):
                self.holding(name)

        datasets = (self.project.datasets[name] for name in names)
        distant = [each.name for each in datasets if each.location is None or is_remote(each.location)]
        if distant:
            list(ahead(hold, distant, REQUESTS))

    def record(self, name: str, key: str | None) -> Record | None:
        """The record of a member, if it is still what a build wrote."""
        holding = self.holding(name)
        record = self.records.get(holding.location(key))
        return (
            record if record and key in holding.members and record.version == holding.version(key) else None
        )

    def observation(self, name: str) -> Observation:
        holding = self.holding(name)
        return holding.derived.get("observation", lambda: self._observe(holding))

    def profile(self, name: str) -> Profile | None:
        """None where there is no data, or none that we can read. Unchanged data is not opened for it."""
        holding = self.holding(name)
        return holding.derived.get("profile", lambda: self._profile(holding))

    def warnings(self, name: str) -> list[Finding]:
        """What reading it warned of, if this build had to read it."""
        if self.profile(name) is None or "observation" not in self.holding(name).derived:
            return []
        return [each for each in self.observation(name).findings if each.severity == "warning"]

    def types(self, name: str) -> str:
        return self.holding(name).derived.get("types", lambda: types_of(self.profile(name)))

    def reading(self, name: str, key: str | None) -> str:
        """A digest of the options that a member, or everything, is read with."""
        holding = self.holding(name)
        dataset = holding.dataset
        return holding.derived.get(("reading", alike(dataset, key)), lambda: read_with(dataset, key))

    def note_rewritten(self, name: str) -> None:
        """Kedro's `x@spark` changes with `x@pandas`."""
        for alias in self._aliases.get(node_of(name), ()):
            if alias != name:
                self._once.forget(alias)

    def flush(self) -> None:
        """Keep what was learnt for the next build."""
        learnt, self._learnt = self._learnt, {}
        self.memo.update(dict(learnt))
        if _OBSERVER in self._once:
            self._observer().flush()
        self.store.digests.flush()

    def _hold(self, name: str) -> Holding:
        dataset = self.project.datasets[name]
        return Holding(dataset, self.project.root, self.store.digests, self._keys(dataset))

    def _keys(self, dataset: Dataset) -> list[str] | None:
        """Driven keys come from the inputs as they were listed, so that all steps agree on them."""
        producer = self.project.producer(dataset.name)
        if dataset.placeholder and dataset.keys is None and producer and producer.has_code:
            drivers = driving_inputs(self.project, producer)
            return sorted({key for each in drivers for key in self.holding(each.name).current_keys() or ()})
        return current_keys(self.project, dataset)

    def _observer(self) -> Observer:
        from catalog_core.scan.observe import Observer

        return self._once.get(_OBSERVER, lambda: Observer(self.project.root, self.store, self._executor))

    def _observe(self, holding: Holding) -> Observation:
        """A member that arrives during the build is left for the next one."""
        return self._observer().observe(holding.dataset, self._prior(holding), keys=holding.current_keys())

    def _prior(self, holding: Holding) -> Profile | None:
        """Records know the types of what a build wrote, even if it was killed before it wrote the index."""
        name = holding.dataset.name
        records = (
            [self.record(name, key) for key in sorted(holding.members, key=str)]
            if self.project.is_built(name)
            else []
        )
        if not any(records):
            return self.indexed.get(name)
        written = [Profile.from_json(dict(each.types)) for each in records if each and each.types]
        return merged(written) if written else None

    def _profile(self, holding: Holding) -> Profile | None:
        dataset = holding.dataset
        if not holding.members or stands_alone(dataset) or dataset.format is None:
            return None
        if not holds_tables(dataset):
            return Profile(members=len(holding.members) if dataset.placeholder else None)
        version, prior = holding.version(), types_of(self._prior(holding))
        slot = f"profile {dataset.name} {holding.location()}"
        content = digest([version, self.reading(dataset.name, None), declared_types(dataset), code_version()])
        if version and (known := self.memo.get(slot)) and known[0] == content and prior in known[1]:
            return Profile.from_json(known[2])
        with suppress(CatalogError):
            profile = self.observation(dataset.name).profile
            if version and (holding.was_written or holding.is_unchanged()):
                self._learnt[slot] = [content, [prior, types_of(profile)], profile.to_json()]
            return profile
        return None

    @cached_property
    def _aliases(self) -> dict[str, list[str]]:
        aliases: dict[str, list[str]] = {}
        for name in self.project.datasets:
            aliases.setdefault(node_of(name), []).append(name)
        return aliases

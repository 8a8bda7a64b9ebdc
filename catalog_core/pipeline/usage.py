"""Keeping what a Python step was seen to use, and telling whether any of it has changed since."""

from __future__ import annotations

import os
import threading
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catalog_core.config.loader import Loader
from catalog_core.datasets.registry import Datasets
from catalog_core.lineage.dag import Dag
from catalog_core.model.dataset import node_of
from catalog_core.model.findings import CatalogError
from catalog_core.model.project import Project, Transform
from catalog_core.pipeline.fingerprint import Fingerprinter, Reason, Usage
from catalog_core.pipeline.in_step import Loaded, dataset_state
from catalog_core.python.observer import MISSING, Observer, observe
from catalog_core.state.cache import digest
from catalog_core.state.directory import StateDirectory
from catalog_core.storage.overlap import LocationIndex, folded
from catalog_core.util.threads import Once

if TYPE_CHECKING:
    from catalog_core.python.usage import StepUsage

_UNSTEADY = "unsteady"
"""In place of the state of something that changed while the step ran."""
_LEFT = "files that steps rewrite"


class UsageDag(Dag):
    """A transform also waits for those that make what it was last seen to read, and a selection has them."""

    def __init__(self, project: Project, names: Sequence[str] | None, state: StateDirectory) -> None:
        self.slot = f"undeclared inputs {state.index.file}"
        self.undeclared: dict[str, list[str]] = state.cache("records").get(self.slot) or {}
        """By transform, the built datasets that it read."""
        self._only_seen: set[tuple[str, str]] = set()
        super().__init__(project, names)

    def needed_for_rules(self, transform: Transform) -> list[Transform]:
        """It may no longer read the others, so their failure does not stop it."""
        waited_for = self.checked_against.get(transform.name, ())
        return [each for each in waited_for if (transform.name, each.name) not in self._only_seen]

    def _wait_for_contracts(self, transform: Transform) -> None:
        super()._wait_for_contracts(transform)
        read = self.undeclared.get(transform.name, ()) if transform.python else ()
        for producer in filter(None, map(self.producer, read)):
            if producer.name not in self.dependencies(transform) and transform.name not in self.upstream(
                producer
            ):
                self.checked_against.setdefault(transform.name, []).append(producer)
                self._only_seen.add((transform.name, producer.name))


class UsageTracker:
    """Files, variables and libraries are looked at where the steps run. Safe to share between threads."""

    def __init__(self, dag: UsageDag, datasets: Datasets, fingerprinter: Fingerprinter) -> None:
        self._dag, self._project, self._state = dag, dag.project, datasets.state
        self._fingerprinter, self._cluster = fingerprinter, datasets.executor
        self._observer = Observer(self._project.root, lambda path: self._state.hashes.content(path))
        self._cache = self._state.cache("records")
        self._lasting, self._current = Once(), Once()
        """What no step can change, and what any may."""
        self._lock = threading.Lock()
        self._rewritten: set[str] = set()

    def forget(self) -> None:
        """A step has run."""
        self._current = Once()

    def record(self, seen: StepUsage, transform: Transform, last: Usage) -> Usage:
        """`last` is what was recorded when the step ran before."""
        is_own = partial(self._is_own, transform, seen.written)
        files, rewritten = self._files(seen, transform, last)
        folders = {
            pattern: digest([each for each in found if not is_own(each)])
            for pattern, found in seen.folders.items()
            if not self._is_own(transform, (), pattern)
        }
        loaded = {
            str(self._relative(each)): state
            for text, state in seen.datasets.items()
            if not self._is_made_by(transform, self._built_name(each := Loaded.parse(text)))
        }
        distributions = (self._now("distributions", name) for name in sorted(seen.libraries))
        paths = [*files, *(each for found in seen.folders.values() for each in found if not is_own(each))]
        built = {name for path in paths for name in self._built_at(path)}
        built.update(filter(None, (self._built_name(Loaded.parse(each)) for each in loaded)))
        usage = {
            "code": {name: self._code(name, ran) for name, ran in seen.code.items()},
            "file": files,
            "rewritten": rewritten,
            "folder": folders,
            "written": sorted(seen.written) if folders else [],
            "variable": seen.variables,
            "library": {name: self._now("library", name) for found in distributions for name in found},
            "module": {name: self._now("module", name) for name in sorted(seen.absent)},
            "dataset": loaded,
            "built": sorted(built),
        }
        self._remember(rewritten, seen.written)
        return {kind: found for kind, found in usage.items() if found}

    def assume(self, transform: Transform, last: Usage) -> Usage:
        """For a step that is adopted: what its source names and what it last used, as they are now."""
        from catalog_core.python.usage import Watch

        python = self._fingerprinter.python
        watch = Watch(python.sources, {})
        watch.expect(python.mentions(transform.python or ""), dict(transform.params))
        seen = watch.result()
        seen.absent.clear()
        seen.written.update(last.get("written", ()))
        for kind, found in (("file", seen.files), ("folder", seen.folders), ("variable", seen.variables)):
            found.update({name: self._now(kind, name) for name in last.get(kind, ())})
        seen.rewritten.update({path: self._now("file", path) for path in last.get("rewritten", ())})
        seen.code.update(dict.fromkeys(last.get("code", ()), ""))
        seen.datasets.update({each: self._dataset(Loaded.parse(each)) for each in last.get("dataset", ())})
        return self.record(seen, transform, {})

    def changes(self, recorded: Usage, transform: Transform, changing: Container[str]) -> Iterator[Reason]:
        if any(self._code(name) != was for name, was in recorded.get("code", {}).items()):
            yield Reason("code")
        for kind in ("file", "variable", "library", "module"):
            for name, was in recorded.get(kind, {}).items():
                if self._now(kind, name) != was:
                    yield Reason("library" if kind == "module" else kind, name)
        for path, was in recorded.get("rewritten", {}).items():
            if self._now("file", path) not in (was, self._left.get(path)):
                yield Reason("file", path)
        is_own = partial(self._is_own, transform, set(recorded.get("written", ())))
        for pattern, was in recorded.get("folder", {}).items():
            if digest([each for each in self._now("folder", pattern) if not is_own(each)]) != was:
                yield Reason("folder", pattern)
        yield from self._dataset_changes(recorded, changing)

    def _dataset_changes(self, recorded: Usage, changing: Container[str]) -> Iterator[Reason]:
        for text, was in recorded.get("dataset", {}).items():
            loaded = Loaded.parse(text)
            if (now := self._current.get(text, partial(self._dataset, loaded))) is None or now != was:
                yield Reason("input-changed" if now else "input-unknown", loaded.name)
        yield from (
            Reason("upstream", name) for name in recorded.get("built", ()) if node_of(name) in changing
        )

    def save(self) -> None:
        """A log may be written to until the last step ends."""
        self.forget()
        with suppress(CatalogError):
            if left := {path: self._now("file", path) for path in list(self._rewritten)}:
                self._cache.put(_LEFT, self._left | left)

    def keep_order(self, transform: Transform, used: Iterable[Usage]) -> None:
        """Note the built datasets that its steps read, so that it runs after them from now on."""
        names = {name for each in used for name in each.get("built", ())}
        with self._lock:
            if (found := sorted(names)) != self._dag.undeclared.get(transform.name, []):
                self._dag.undeclared[transform.name] = found
                self._cache.put(self._dag.slot, self._dag.undeclared)

    @cached_property
    def _left(self) -> dict[str, str]:
        """The state in which a step last left each file that steps both read and write, such as a cache."""
        return self._cache.get(_LEFT) or {}

    def _files(
        self, seen: StepUsage, transform: Transform, last: Usage
    ) -> tuple[dict[str, str], dict[str, str]]:
        """A file that changes whenever the step runs is its own. Once, someone may have edited it."""
        files, rewritten = dict(seen.files), {}
        for path, after in (seen.changed | seen.rewritten).items():
            is_known = (
                path in seen.rewritten or path in self._left or last.get("file", {}).get(path) == _UNSTEADY
            )
            if path in seen.written or (is_known and not self._built_at(path)):
                rewritten[path] = after
            else:
                files[path] = _UNSTEADY

        def others(found: Mapping[str, str]) -> dict[str, str]:
            return {path: found[path] for path in sorted(found) if not self._is_own(transform, (), path)}

        return others(files), others(rewritten)

    def _remember(self, rewritten: Mapping[str, str], written: set[str]) -> None:
        with self._lock:
            self._left.update(rewritten)
            self._rewritten.update(rewritten, written.intersection(self._left))

    def _is_own(self, transform: Transform, written: Container[str], path: str) -> bool:
        return path in written or any(self._is_made_by(transform, name) for name in self._built_at(path))

    def _is_made_by(self, transform: Transform, name: str | None) -> bool:
        """A step that counted its outputs, or what is made from those, would never be up to date."""
        producer = name and self._dag.producer(name)
        if not producer:
            return False
        return transform.name in self._lasting.get(
            ("upstream", producer.name), lambda: self._dag.upstream(producer)
        )

    def _built_at(self, path: str) -> list[str]:
        def find() -> list[str]:
            location = folded(os.path.realpath(self._observer.absolute(path)))
            return [each.name for each in self._outputs.stored_at(location)]

        return self._lasting.get(("built", path), find)

    @cached_property
    def _outputs(self) -> LocationIndex:
        project = self._project
        return LocationIndex(
            project.root, (each for name, each in project.datasets.items() if project.is_built(name))
        )

    def _built_name(self, loaded: Loaded) -> str | None:
        is_here = self._relative(loaded).root == "." and loaded.env == self._state.env
        return loaded.name if is_here and self._dag.producer(loaded.name) else None

    def _relative(self, loaded: Loaded) -> Loaded:
        return loaded._replace(
            root=self._observer.relative(self._observer.absolute(loaded.root)) or loaded.root
        )

    def _now(self, kind: str, name: str) -> Any:
        def look() -> Any:
            if self._cluster:
                return self._cluster.submit(observe, self._project.root, kind, name).result()
            return self._observer.state(kind, name)

        return (self._current if kind in ("file", "folder") else self._lasting).get((kind, name), look)

    def _code(self, reference: str, ran: str | None = None) -> str:
        python = self._fingerprinter.python
        module = python.sources.find(reference.partition(":")[0])
        if ran and module and digest(module.source) != ran:
            return _UNSTEADY
        with suppress(CatalogError):
            return python.of(reference)
        return MISSING

    def _dataset(self, loaded: Loaded) -> str | None:
        if loaded.options is None:
            return None

        def open_datasets() -> Datasets:
            loader = Loader(Path(self._observer.absolute(loaded.root)), loaded.env, **loaded.options or {})
            if loader.root == self._project.root and loaded.env == self._state.env:
                loader.state = self._state
            return Datasets(loader.project(secrets=True).without_errors(), loader.state)

        try:
            datasets = self._current.get(str(loaded._replace(name="", key=None)), open_datasets)
        except CatalogError:
            return None
        return dataset_state(datasets, loaded.name, loaded.key)

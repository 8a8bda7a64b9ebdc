"""The public class. It wires the packages together, and imports each only when it is used."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from catalog_core.config.loader import Loader
from catalog_core.config.lookup import find
from catalog_core.model.findings import Finding, error, errors_in
from catalog_core.model.project import Project, Selection, Words, as_tuple
from catalog_core.pipeline import in_step
from catalog_core.util.logging import Progress, silent

if TYPE_CHECKING:
    from concurrent.futures import Executor
    from datetime import date

    import networkx as nx

    from catalog_core.datasets.registry import Datasets
    from catalog_core.datasets.scan import ScanReport
    from catalog_core.describe.entry import Entry
    from catalog_core.describe.statistics import Statistics
    from catalog_core.diff.compare import Change
    from catalog_core.edit.add import Added
    from catalog_core.lineage.trace import Trace
    from catalog_core.model.dataset import KeyArgument
    from catalog_core.pipeline.cache_store import Pruned
    from catalog_core.pipeline.report import BuildReport
    from catalog_core.pipeline.status import DatasetStatus
    from catalog_core.publish.duckdb_file import Exported
    from catalog_core.search.filters import Listed
    from catalog_core.search.ranking import Hit
    from catalog_core.sql.engine.query import Query
    from catalog_core.state.runs import Run
    from catalog_core.unit_tests.report import UnitTestReport


StrPath = str | PathLike[str]
Frame = Literal["pandas", "polars", "arrow"]


class Catalog:
    """A project's datasets and transforms, in one environment.

    Every call sees the project's files as they are then. An error raises `CatalogError`.
    Where a dataset's name is expected, its filepath works too.
    """

    def __init__(
        self, loader: Loader, views: tuple[Selection, ...] = (), overrides: Mapping[str, Any] | None = None
    ) -> None:
        self._loader = loader
        self._state = loader.state
        self._views = views
        self._overrides = dict(overrides or {})

    @classmethod
    def open(
        cls,
        path: StrPath | None = None,
        env: str | None = None,
        *,
        data_root: StrPath | None = None,
        params: Mapping[str, Any] | None = None,
        allow_errors: bool = False,
    ) -> Catalog:
        """Open the project at or above `path`. With `allow_errors`, a broken one opens for `validate`."""
        for variable in () if env else ("CATALOG_ENV", "KEDRO_ENV"):
            in_step.note("setting", variable)
        catalog = cls(Loader.open(path, env, data_root=data_root, params=params))
        if not allow_errors:
            catalog.raise_for_errors()
        return catalog

    @classmethod
    def init(cls, path: StrPath = ".") -> Catalog:
        """Start a project in a folder. One that is there already is left as it is."""
        from catalog_core.edit.init import init

        return cls.open(init(Path(path)))

    @property
    def root(self) -> Path:
        return self._loader.root

    @property
    def env(self) -> str | None:
        """The environment's name; None for the base."""
        return self._loader.env

    # Finding datasets

    def list(
        self, regex: str | None = None, *, missing: bool = False, **filters: Words
    ) -> builtins.list[str]:
        """Names in declared order. See the manual for the filters, such as `tag` and `exclude`."""
        from catalog_core.search.filters import selected

        names = selected(self._project(), self._state, self._selections(regex, filters))
        absent = self._datasets().missing(names) if missing else None
        return names if absent is None else [name for name in names if name in absent]

    def listing(
        self, regex: str | None = None, *, missing: bool = False, patterns: bool = False, **filters: Words
    ) -> builtins.list[Listed]:
        """As `list`, with each type and filepath. With `patterns`, Kedro's factories instead."""
        from catalog_core.search.filters import listing

        found = listing(self._project(), self._state, self._selections(regex, filters), patterns=patterns)
        if missing:
            absent = self._datasets().missing([each.name for each in found])
            return [each for each in found if each.name in absent]
        return found

    def search(
        self, query: str, *, limit: int | None = None, regex: bool | None = None
    ) -> builtins.list[Hit]:
        """Ranked hits. `regex` forces a regex on names, or terms; otherwise the query's characters decide."""
        from catalog_core.search.ranking import search

        return search(self._project(), self._state, query, within=self._views, limit=limit, regex=regex)

    def filter(self, regex: str | None = None, **filters: Words) -> Catalog:
        """A view of some datasets. Its `scan`, `check` and `build` select those from the whole."""
        view = Catalog(self._loader, self._selections(regex, filters), self._overrides)
        view.list()  # A bad regex fails here, not at some later call.
        return view

    def __getitem__(self, name: str) -> Entry:
        from catalog_core.describe.entry import describe

        project = self._project()
        dataset = find(project, name)
        if dataset.name not in self._overrides:
            return describe(project, self._state, dataset)
        datasets = self._datasets()  # The index does not know an override's data, so that is read.
        return describe(datasets.project, self._state, *datasets[dataset.name].described())

    def __contains__(self, name: object) -> bool:
        return name in (self.list() if self._views else self._project().datasets)

    def __iter__(self) -> Iterator[str]:
        return iter(self.list())

    def __len__(self) -> int:
        return len(self.list())

    def __repr__(self) -> str:
        changes = ".filter(...)" * bool(self._views) + ".override(...)" * bool(self._overrides)
        return f"Catalog.open({str(self.root)!r}, env={self.env!r}){changes}"

    def _repr_html_(self) -> str:
        from catalog_core.describe.notebook import catalog_html

        return catalog_html(self._project(), self._state, self.list())

    # Lineage

    @property
    def graph(self) -> nx.MultiDiGraph[str]:
        """Datasets as nodes, with an edge from each input to each output, keyed by the transform."""
        from catalog_core.lineage.graph import dataset_graph

        return dataset_graph(self._project())

    def lineage(
        self,
        name: str,
        *,
        direction: Literal["downstream", "upstream", "both"] = "downstream",
        depth: int | None = None,
        to: str | None = None,
        column: str | None = None,
    ) -> Trace:
        """What a dataset or one of its columns reaches; with `to`, the shortest path there."""
        from catalog_core.lineage.trace import trace

        project = self._project()
        start, end = self._node(project, name), to and self._node(project, to)
        return trace(project, self._state, start, direction=direction, depth=depth, to=end, column=column)

    def downstream(self, name: str, *, depth: int | None = None) -> set[str]:
        return {each.name for each in self.lineage(name, depth=depth).datasets}

    def upstream(self, name: str, *, depth: int | None = None) -> set[str]:
        return {each.name for each in self.lineage(name, direction="upstream", depth=depth).datasets}

    # Data

    def exists(self, name: str, *, key: KeyArgument = None) -> bool:
        handle = self._reading(name, key)[name]
        return handle.exists(handle.dataset.where(key))

    def load(
        self, name: str, *, key: KeyArgument = None, as_: Frame | None = None, version: str | None = None
    ) -> Any:
        """A table as a frame (pandas unless told), an object as itself, a collection as a mapping by key."""
        from catalog_core.datasets.frames import refuse_unknown_kind

        refuse_unknown_kind(as_, None, "path")
        if version is not None:
            from catalog_core.datasets.versions import load_version

            return load_version(self._reading(name, key)[name], key, version, as_)
        return self._reading(name, key).load(name, key, as_)

    def save(self, name: str, value: Any, *, key: KeyArgument = None) -> None:
        """Write a dataset, or one partition, by its `write` mode, if the outcome passes its contract."""
        from catalog_core.pipeline.save import save

        save(self._loader, self._datasets(), name, value, key=key)

    def query(self, sql: str, *, params: Mapping[str, Any] | None = None, as_: Frame = "pandas") -> Any:
        """Run DuckDB SQL over datasets by name; `params` are bound to `$name`."""
        from catalog_core.datasets.frames import from_arrow, refuse_unknown_kind

        refuse_unknown_kind(as_)
        return from_arrow(self.select(sql, params=params).table(), as_)

    def select(self, sql: str, *, params: Mapping[str, Any] | None = None) -> Query:
        """As `query`, but nothing runs until `.table()`, `.batches()` or `.rows()`; the last two stream."""
        from catalog_core.datasets.query import select

        with self._reading_any() as datasets:
            return select(datasets, sql, params)

    def profile(self, name: str, *, key: KeyArgument = None) -> Statistics:
        """Read a table now, for its ranges, distinct counts, commonest values and histograms."""
        from catalog_core.describe.statistics import statistics

        handle = self._reading(name, key).for_reading(name)
        return statistics(handle.reader(handle.dataset.where(key)))

    def override(self, datasets: Mapping[str, Any] | None = None, /, **more: Any) -> Catalog:
        """A catalog with frames, paths or entries in place of datasets. It writes to nothing real."""
        project = self._project()
        named = {find(project, name).name: value for name, value in {**(datasets or {}), **more}.items()}
        for path in (each for each in named.values() if isinstance(each, str | PathLike)):
            in_step.note("conf", path)
        return Catalog(self._loader, self._views, self._overrides | named)

    # Keeping it up to date

    def scan(
        self,
        *names: str,
        force: bool = False,
        scheduler: str | None = None,
        progress: Progress = silent,
        **filters: Words,
    ) -> ScanReport:
        """Record in the index what the data holds, reading only what changed."""
        from catalog_core.datasets.scan import scan

        if not self._overrides:
            in_step.refuse_if_in_step(self.root, "scan")
        chosen = self._chosen(names, filters)
        if scheduler is None:
            return scan(self._datasets(), chosen, force=force, progress=progress)
        from catalog_core.pipeline.executors.dask import scan_executor

        with scan_executor(scheduler) as executor:
            return scan(self._datasets(executor), chosen, force=force, progress=progress)

    def build(
        self,
        *names: str,
        dry_run: bool = False,
        force: bool = False,
        full_refresh: bool = False,
        prune: bool = False,
        adopt: bool = False,
        push: bool = False,
        key: Mapping[str, Any] | None = None,
        now: str | date | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: Progress = silent,
        **filters: Words,
    ) -> BuildReport:
        """Bring datasets, and what they need, up to date. A failed step is in the report, not raised."""
        from catalog_core.pipeline.build import build
        from catalog_core.pipeline.plan import BuildOptions
        from catalog_core.pipeline.selection import parse_selection

        plain, keys = parse_selection(self._project(), names, key)
        if full_refresh and not plain:
            message = "`--full-refresh` drops rows that cannot be made again, so it needs the datasets' names"
            raise error("bad-argument", message)
        anew = frozenset(find(self._project(), each).name for each in plain if full_refresh)
        return build(
            self._loader,
            self._datasets(now=now),
            self._to_build(plain, filters),
            dry_run=dry_run,
            options=BuildOptions(force, prune, adopt, keys, anew),
            push=push,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )

    def status(
        self, *names: str, now: str | date | None = None, **filters: Words
    ) -> builtins.list[DatasetStatus]:
        """Whether each dataset is fresh, stale, missing or failed, and why. It runs no step."""
        from catalog_core.pipeline.selection import parse_selection
        from catalog_core.pipeline.status import status

        plain, keys = parse_selection(self._project(), names, None)
        return status(self._loader, self._datasets(now=now), self._chosen(plain, filters), keys)

    def runs(self, id: str | int | None = None) -> builtins.list[Run]:
        """Past builds in this checkout, newest first. With an `id`, or `"last"`, just that one."""
        from catalog_core.state.runs import read_runs

        return read_runs(self._state.folder, None if id is None else str(id))

    def prune_cache(self, older_than: str) -> Pruned:
        """Delete from the shared cache what no build has pushed for so long, such as `30d`."""
        from catalog_core.pipeline.cache_store import CacheStore

        return CacheStore(self._project()).prune(older_than)

    def task_graph(self, *names: str, force: bool = False) -> tuple[dict[Any, Any], builtins.list[Any]]:
        """The work that is due, as a Dask graph and its targets."""
        from catalog_core.pipeline.dask_graph import task_graph

        return task_graph(self._loader, self._datasets(), self._to_build(names, {}), force=force)

    def run(self, transform: str, *, key: KeyArgument = None) -> dict[str, Any]:
        """One transform's outputs by name. It writes nothing."""
        from catalog_core.pipeline.preview import run

        in_step.note_declarations(self._loader)
        with self._reading_any() as datasets:
            return run(datasets, transform, key=key)

    # Guarding it

    def validate(self) -> builtins.list[Finding]:
        """Every error in this environment's YAML. No data is touched."""
        from catalog_core.check.run import validate

        return validate(self._loader.project())

    def raise_for_errors(self) -> None:
        """Raise the errors that keep the catalog from being used, if there are any."""
        self._loader.project().without_errors()

    def check(
        self,
        *names: str,
        data: bool = True,
        ignore: Words = (),
        now: str | date | None = None,
        **filters: Words,
    ) -> builtins.list[Finding]:
        """All findings, in every environment and, unless `data` is false, in this one's data."""
        from catalog_core.check.run import check

        broken = errors_in(self._loader.project().findings)
        chosen = None if broken else self._chosen(names, filters)
        at_hand = self._datasets(now=now) if data and not broken else None
        return check(self._loader, at_hand, chosen, ignore=as_tuple(ignore))

    def test(self, *names: str, **filters: Words) -> UnitTestReport:
        """Run the datasets' unit tests, on their fixtures alone. A failure is in the report, not raised."""
        from catalog_core.unit_tests.run import run_tests

        return run_tests(self._datasets().project, self._state, self._chosen(names, filters))

    def diff(
        self,
        ref: str = "HEAD",
        *,
        allow: Words = (),
        data: bool = False,
        tolerance: float = 0,
        samples: int = 0,
        key: Mapping[str, Any] | None = None,
    ) -> builtins.list[Change]:
        """What changed since the merge base with a commit. With `data`, both sides are run and compared."""
        from catalog_core.diff.run import DataOptions, diff

        if data and self._overrides:
            raise error("read-only", "a catalog with overrides cannot compare data with a commit")
        options = DataOptions(tolerance, samples, key)
        return diff(self._loader, ref, allow=as_tuple(allow), data=data, options=options)

    # Editing and publishing it

    def add(
        self,
        *paths: StrPath,
        name: str | None = None,
        load_args: Mapping[str, Any] | None = None,
        progress: Progress = silent,
    ) -> Added:
        """Declare files, or those in folders, and scan them."""
        from catalog_core.edit.add import add

        return add(
            self._editable("add"),
            [Path(path) for path in paths],
            name=name,
            load_args=load_args,
            progress=progress,
        )

    def remove(self, name: str) -> str:
        """Drop a declaration and its index entry, never its data. Returns the dataset's name."""
        from catalog_core.edit.remove import remove

        return remove(self._editable("remove"), name)

    def import_kedro(self, *, runnable: bool = False, check: bool = False) -> Path:
        """Write Kedro's pipelines as transforms, with code if `runnable`. Returns the file written.

        With `check`, write nothing, and raise if the import is out of date.
        """
        from catalog_core.edit.importers.kedro import import_kedro

        return import_kedro(self._editable("import_kedro"), runnable=runnable, check=check)

    def import_dbt(self, target: StrPath | None = None, *, check: bool = False) -> Path:
        """Declare a dbt project's models, seeds, sources and tests. Returns the YAML file written.

        `target` is the folder of dbt's manifest.json; by default `target/` in this project.
        With `check`, write nothing, and raise if the import is out of date.
        """
        from catalog_core.edit.importers.dbt.run import import_dbt

        folder = None if target is None else Path(target)
        return import_dbt(self._editable("import_dbt"), folder, check=check)

    def docs(self, output: StrPath | None = None, *, remote: bool = False) -> Path:
        """Write the static site, and return its page. With `remote`, ask servers too what is fresh."""
        from catalog_core.pipeline.status import status
        from catalog_core.publish.site import write_site
        from catalog_core.publish.status import SiteStatus

        def get_status(names: Iterable[str]) -> tuple[Datasets, builtins.list[DatasetStatus]]:
            datasets = self._datasets()
            return datasets, status(self._loader, datasets, [*names])

        project = self._project()
        statuses = SiteStatus(project, self._state, get_status, remote=remote)
        return write_site(project, self._state, statuses, None if output is None else Path(output))

    def export_duckdb(self, file: StrPath) -> Exported:
        """Write a DuckDB database with a view or a table for each dataset that holds rows."""
        from catalog_core.publish.duckdb_file import export_duckdb

        return export_duckdb(self._datasets(), Path(file))

    def openlineage(self, *, namespace: str | None = None) -> builtins.list[dict[str, Any]]:
        """The catalog as OpenLineage events."""
        from catalog_core.publish.openlineage import events

        return events(self._project(), self._state, namespace=namespace)

    def _project(self) -> Project:
        in_step.note_declarations(self._loader)
        return self._loader.project().without_errors()

    def _editable(self, action: str) -> Loader:
        if self._overrides:
            raise error("read-only", "a catalog with overrides cannot change the project")
        in_step.refuse_if_in_step(self.root, action)
        return self._loader

    def _datasets(self, executor: Executor | None = None, now: str | date | None = None) -> Datasets:
        in_step.refuse_if_under_test(self.root)
        project = self._loader.project(secrets=True).without_errors()
        if now is not None:
            from catalog_core.model.keys import seconds_at

            project = project.at(seconds_at(now))
        if self._overrides:
            from catalog_core.datasets.overrides import OverriddenDatasets

            return OverriddenDatasets(project, self._state, self._overrides, executor=executor)
        from catalog_core.datasets.registry import Datasets

        return Datasets(project, self._state, executor)

    def _reading(self, name: str, key: KeyArgument) -> Datasets:
        datasets = self._datasets()
        in_step.note_datasets(self._loader, datasets, [name], key)
        return datasets

    @contextmanager
    def _reading_any(self) -> Iterator[Datasets]:
        datasets = self._datasets()
        try:
            yield datasets
        finally:
            in_step.note_datasets(self._loader, datasets, [each.dataset.name for each in datasets.opened])

    def _node(self, project: Project, name: str) -> str:
        return find(project, name, any_transcoding=True).name

    def _selections(self, regex: str | None, filters: Mapping[str, Words]) -> tuple[Selection, ...]:
        if regex and "+" in regex:
            from catalog_core.search.selectors import is_selector

            if is_selector(self._project(), regex):
                return (*self._views, self._selection([regex], **filters))
        return (*self._views, Selection.of(match=regex or ()), self._selection((), **filters))

    def _selection(
        self,
        names: Iterable[str],
        *,
        exclude: Words | None = None,
        changed: Words | None = None,
        **filters: Words,
    ) -> Selection:
        selection = Selection.of(**filters)
        if not (names or exclude or changed):
            return selection
        from catalog_core.search.selectors import selected_by

        project = self._project()
        excluded = selected_by(project, as_tuple(exclude or ()))
        for ref in as_tuple(changed or ()):
            from catalog_core.diff.run import changed_datasets

            excluded += project.datasets.keys() - changed_datasets(self._loader, ref)
        return selection._replace(names=tuple(selected_by(project, names)), excluded=tuple(excluded))

    def _to_build(self, names: Iterable[str], filters: Mapping[str, Words]) -> builtins.list[str] | None:
        """The chosen datasets, and the named transforms that have no outputs."""
        sinks = [name for name in names if self._project().sink(name)]
        others = [name for name in names if name not in sinks]
        if sinks and not others:
            return sinks
        chosen = self._chosen(others, filters)
        return None if chosen is None else [*chosen, *sinks]

    def _chosen(self, names: Iterable[str], filters: Mapping[str, Words]) -> builtins.list[str] | None:
        """The selected names, or None when nothing narrows the whole catalog."""
        from catalog_core.search.filters import selected

        project = self._project()
        selection = self._selection(names, **filters)
        if not any(any(each) for each in (selection, *self._views)):
            return None
        return selected(project, self._state, (*self._views, selection))

"""`diff --data`: run the old code and the new as far as their results differ, and compare those."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from catalog_core.config.loader import Loader
from catalog_core.contracts.contract import contract_digest
from catalog_core.datasets.handle import DatasetHandle
from catalog_core.diff.checkout import Checkout, former_project
from catalog_core.diff.compare import Change, owner_of
from catalog_core.diff.declarations import edited_code_files, edited_functions
from catalog_core.diff.git import files_at_merge_base, merge_base
from catalog_core.diff.objects import ObjectDiff, changed_values
from catalog_core.diff.origins import ChangeOrigins, downstream, edited_nodes, suspect_nodes
from catalog_core.diff.sides import Side
from catalog_core.diff.tables import TableDiff, compare_tables
from catalog_core.formats.registry import holds_tables
from catalog_core.lineage.columns import ColumnLineage
from catalog_core.lineage.dag import in_order
from catalog_core.lineage.privacy import Privacy
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.findings import CatalogError, Finding, error, errors_in
from catalog_core.model.partitioning import Key, label
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.pipeline.selection import KeySelection, having_columns, parse_selection
from catalog_core.state.index import parse_index
from catalog_core.util.text import counted, listed

_OUT_OF_REACH = ("missing-data", "unresolved-value", "access-denied", "store-error")
# A partition's key may be a cell.
_MAY_QUOTE = {"bad-key": "a partition's key cannot be used", "bad-keys": "the `keys` cannot be used"}
_TEMPORARY = re.compile(r"[^\s'\"]*catalog-diff-\w+/(?:commit|(?:old|new)/\d+)/")
_PLAIN_PATH = re.compile(r"[a-z0-9_.]*")


def data_changes(
    loader: Loader, ref: str, tolerance: float, samples: int, key: Mapping[str, Any] | None
) -> list[Change]:
    new = loader.project(secrets=True)
    _, keys = parse_selection(new, (), key)
    with files_at_merge_base(loader.root, ref) as files:
        old, index = former_project(loader, files), files.get(path := loader.state.index.file)
        functions = edited_functions(
            loader.root, files, {e.python for e in new.transforms.values() if e.python}
        )
    functions |= edited_code_files(new, ref)
    old, new = old.at(now := new.time()), new.at(now)
    with TemporaryDirectory(prefix="catalog-diff-") as temporary:
        folder = Path(os.path.realpath(temporary))
        with merge_base(loader.root, ref) as commit:
            checkout = Checkout(commit, old, folder / "commit")
            suspect = suspect_nodes(new, checkout)
            edited = edited_nodes(old, new, checkout, functions) | suspect
            checkout.write(code=bool(edited) and _has_code(old))
        profiles = loader.state.index.profiles(new)
        after = Side(loader, new, profiles, folder / "new", loader.state)
        # What is the same on both sides must be read with the same types.
        own = {name for name in old.datasets if node_of(name) in edited and not old.is_built(name)}
        former = {name: each for name, each in profiles.items() if name not in own}
        former |= {
            name: each for name, each in (parse_index(index, path) if index else {}).items() if name in own
        }
        located = {name: checkout.located(each) for name, each in old.datasets.items()}
        old = replace(old, root=checkout.root, datasets=located)
        before = Side(loader, old, former, folder / "old", after.state)
        return _DataDiff(before, after, checkout, edited, keys).changes(ref, suspect, tolerance, samples)


def _has_code(project: Project) -> bool:
    datasets = project.datasets.values()
    needs_modules = any(each.loader == "kedro" or isinstance(each.keys, str) for each in datasets)
    return needs_modules or any(each.python or each.cmd for each in project.transforms.values())


class _DataDiff:
    def __init__(
        self, old: Side, new: Side, checkout: Checkout, edited: set[str], keys: KeySelection
    ) -> None:
        self._old, self._new, self._checkout, self._edited, self._keys = old, new, checkout, edited, keys
        self._reached = downstream((old.project, new.project), edited)
        self._differing = set(self._reached)
        """Each node that is not known to be the same on both sides."""
        self._chosen = having_columns(new.project, None, keys)
        self._found: dict[str, TableDiff | ObjectDiff | str] = {}
        """By dataset, how it differs or why that cannot be told."""
        self._broken: dict[str, list[Finding]] = {}
        """By dataset, the rules that it breaks on the new side."""
        self._seen: set[str] = set()
        """The nodes that have a partition to compare."""
        old.reuse = self._reuse

    def changes(self, ref: str, suspect: set[str], tolerance: float, samples: int) -> list[Change]:
        project, ordered = self._new.project, in_order(self._new.project)
        sources = [name for name in project.datasets if not project.is_built(name)]
        self._find_fresh(suspect)
        for name in sources:
            if node_of(name) in self._reached:
                self._compare(name, tolerance, samples)
        for transform in (each for each in ordered if each.has_code):
            nodes = set(map(node_of, transform.outputs))
            if self._edited.isdisjoint(nodes) and self._differing.isdisjoint(map(node_of, transform.inputs)):
                self._differing -= nodes
                continue
            for name in transform.outputs:
                if self._chosen is None or name in self._chosen:
                    self._compare(name, tolerance, samples)
        for dataset in self._to_test(self._differing):
            self._test(dataset)
        self._refuse_unreachable()
        self._refuse_unseen_edits()
        return [*self._failures(samples), *self._differences(ref)]

    # Running

    def _find_fresh(self, suspect: set[str]) -> None:
        names = [name for name in self._new.project.datasets if node_of(name) in self._reached]
        steps = {}
        if self._chosen is not None and (names := [name for name in names if name in self._chosen]):
            if built := [name for name in names if self._new.project.is_built(name)]:
                steps = self._new.needed_steps(built, self._keys)
            with suppress(CatalogError):  # It may not have had these keys.
                for name, filters in self._old.needed_steps(built, self._keys).items():
                    ours = steps.get(name, [])
                    steps[name] = None if filters is None or ours is None else ours + filters
        tested = [
            name for each in self._to_test(self._reached) for name in (each.name, *each.contract_inputs)
        ]
        narrowed = {name: each for name, each in steps.items() if each}
        reused = [name for each in map(self._old.project.producer, names) if each for name in each.inputs]
        self._new.find_fresh([*names, *tested, *reused], narrowed, self._reached, suspect)
        self._old.find_fresh(names, narrowed, self._reached, suspect)

    def _reuse(self, name: str) -> tuple[Dataset, Profile | None] | None:
        if node_of(name) in self._differing or name not in self._new.project.datasets:
            return None
        if not self._new.provide(name):
            return None
        return self._checkout.from_working_tree(self._new.dataset(name)), self._new.profiles.get(name)

    def _refuse_unreachable(self) -> None:
        """Data that this machine cannot read says nothing about the change."""
        for findings in (*self._new.failures.values(), *self._broken.values()):
            for each in findings:
                is_source = each.dataset and not self._new.project.is_built(each.dataset)
                if (
                    each.rule in _OUT_OF_REACH
                    and is_source
                    and node_of(each.dataset or "") not in self._edited
                ):
                    raise CatalogError(each)

    def _refuse_unseen_edits(self) -> None:
        """With `--key`, finding no difference must not come from having compared nothing."""
        project = self._new.project
        edited = (name for name in project.datasets if node_of(name) in self._edited)
        unseen = [
            name
            for name in (edited if self._keys and not (self._new.failures or self._broken) else ())
            if node_of(name) in self._differing
            and self._seen.isdisjoint(downstream([project], [node_of(name)]))
        ]
        if unseen:
            message = f"the edit of {listed(unseen)} reaches no partition with {self._keys.of_all}"
            raise error("bad-key", message, hint="give a key that has data, or leave `--key` out")

    # Comparing

    def _compare(self, name: str, tolerance: float, samples: int) -> None:
        old, new = self._old, self._new
        dataset, former = new.project.datasets[name], old.project.datasets.get(name)
        if not dataset.has_data and any(name in each.inputs for each in new.project.consumers(name)):
            return  # It is made for each step that takes it.
        if not new.provide(name) or former is None or not (dataset.has_data and former.has_data):
            return
        try:
            if (after := new.handle(name)).dataset.is_kedro_managed or not self._is_there(after):
                return
        except CatalogError as failure:
            self._broken[name] = failure.findings
            return
        try:
            before = self._former(name)
        except CatalogError as failure:
            self._found[name] = "".join(_told(each, False) for each in failure.findings[:1])
            return
        if self._asked_for(before) or self._asked_for(after):
            self._seen.add(node_of(name))
        if not _has_same_bytes(before, after, {*before.partitions, *after.partitions}):
            found, is_same = self._difference(before, after, tolerance, samples)
            self._found.update({} if found is None else {name: found})
            if not is_same:
                return
        self._differing.discard(node_of(name))

    def _asked_for(self, handle: DatasetHandle) -> list[Key]:
        where = handle.dataset.partitioning.where
        return [key for key in handle.partitions if self._keys.of_all.admits(where(key))]

    def _former(self, name: str) -> DatasetHandle:
        old, absent = self._old, self._checkout.absent
        if absent and (node_of(name) in downstream([old.project], map(node_of, absent))):
            raise error("missing-data", f"git has only an LFS pointer to {listed(sorted(absent))}")
        if not old.provide(name):
            steps = in_order(old.project, filter(None, [old.project.producer(name)]))
            raise CatalogError(*(each for step in steps for each in old.failures.get(step.name, ())))
        if not self._is_there(handle := old.handle(name)):
            handle.require()
        return handle

    def _is_there(self, handle: DatasetHandle) -> bool:
        """Raises if it cannot be read. A collection may be empty, and a source that nothing reads missing."""
        if handle.partitions and holds_tables(handle.dataset):
            handle.table()
        return bool(handle.partitions or handle.dataset.partitioning)

    def _difference(
        self, before: DatasetHandle, after: DatasetHandle, tolerance: float, samples: int
    ) -> tuple[TableDiff | ObjectDiff | None, bool]:
        """What to report, and whether later steps get the same from both sides."""
        name, handles = after.dataset.name, (before, after)
        old, new = map(self._asked_for, handles)
        unseen = {*before.partitions, *after.partitions} - {*old, *new}
        is_whole = old == new and _has_same_bytes(before, after, unseen)
        tables = [_table(before, old), _table(after, new)]
        if not (old or new):
            return None, False
        if any(each is not None for each in tables) and all(
            each is not None or not keys for each, keys in zip(tables, (old, new), strict=True)
        ):
            for side, handle in zip((self._old, self._new), handles, strict=True):
                side.profiles.update({name: profile} if (profile := handle.profile()) else {})
            found = self._of_tables(name, tables, tolerance, samples)
            is_close = tolerance and not found and self._of_tables(name, tables, 0, 0)
            return found or None, is_whole and not (found or found.is_reordered or is_close)
        if {each.dataset.format for each in handles} <= {"json", "yaml"}:
            with suppress(CatalogError):
                values = changed_values(_object(before, old), _object(after, new), tolerance)
                return ObjectDiff(values) if values else None, False
        return None if _has_same_bytes(before, after, {*old, *new}) else ObjectDiff(), False

    def _of_tables(self, name: str, tables: list[Any], tolerance: float, samples: int) -> TableDiff:
        from catalog_core.sql.engine.query import Engine

        schema = next(each for each in tables if each is not None).schema
        old, new = (schema.empty_table() if each is None else each for each in tables)
        key = self._new.project.datasets[name].primary_key or self._old.project.datasets[name].primary_key
        engine = Engine(self._new.state.folder)
        is_unique = self._old.is_unique(name, key) and self._new.is_unique(name, key)
        return compare_tables(
            engine, old, new, key=key, is_unique=is_unique, tolerance=tolerance, samples=samples
        )

    # Contracts

    def _to_test(self, nodes: set[str]) -> Iterator[Dataset]:
        """Those whose rules were edited, or concern one of the nodes. They need all partitions."""
        for name, dataset in self._new.project.datasets.items() if not self._keys else ():
            if dataset.has_contract and holds_tables(dataset) and not dataset.is_kedro_managed:
                former = self._old.project.datasets.get(name)
                is_edited = former is None or contract_digest(former) != contract_digest(dataset)
                if is_edited or not nodes.isdisjoint(map(node_of, (name, *dataset.contract_inputs))):
                    yield dataset

    def _test(self, dataset: Dataset) -> None:
        """What no build has tested: sources, outputs that were read in place, and rules between datasets."""
        from catalog_core.contracts.evaluate import check_across

        new, names = self._new, {dataset.name, *dataset.contract_inputs}
        if not all(holds_tables(new.project.datasets[each]) and new.provide(each) for each in names):
            return
        is_tested = dataset.name in new.tested
        if dataset.name in self._broken or (is_tested and len(names) == 1):
            return
        try:
            handles = {each: new.handle(each, rules=True).detached() for each in names}
            own = handles[dataset.name]
            found = check_across(own.dataset, handles, and_rows=not is_tested) if own.partitions else []
        except CatalogError as failure:
            found = failure.findings
        if errors := errors_in(each for each in found if not new.project.ignores(each)):
            self._broken[dataset.name] = errors

    # Reporting

    @cached_property
    def _lineages(self) -> tuple[ColumnLineage, ColumnLineage]:
        """With the columns that the results turned out to have."""
        old, new = self._old, self._new
        return (
            ColumnLineage(old.project, old.profiles, old.state, slot="before"),
            ColumnLineage(new.project, new.profiles, new.state),
        )

    @cached_property
    def _privacy(self) -> Privacy:
        return Privacy(*self._lineages)

    def _failures(self, samples: int) -> Iterator[Change]:
        project = self._new.project
        failed: list[tuple[str, str | None, list[Finding]]] = [
            (project.transforms[name].outputs[0], name, found) for name, found in self._new.failures.items()
        ]
        for name, transform, found in [*failed, *((name, None, each) for name, each in self._broken.items())]:
            node, inputs = node_of(name), project.transforms[transform].inputs if transform else ()
            is_open = bool(samples) and not any(
                self._privacy.may_hold_any(node_of(e)) for e in (name, *inputs)
            )
            told = list(dict.fromkeys(_told(each, is_open) for each in found))
            detail = "; ".join([*told[:3], *[f"{len(told) - 3:,} more"] * (len(told) > 3)])
            user = f"transform '{transform}'" if transform else f"the contract of '{name}'"
            yield Change(node, None, "failed", detail, transform, owner_of(self._lineages[1], node), (user,))

    def _differences(self, ref: str) -> Iterator[Change]:
        if not self._found:
            return
        began: dict[str, tuple[str, ...] | None] = dict.fromkeys(self._edited & self._differing)
        for name, found in self._found.items():
            if (
                name in began
                and isinstance(found, TableDiff)
                and found.key
                and not (found.added or found.removed)
            ):
                began[name] = (*found.changed_columns, *found.added_columns, *found.retyped_columns)
        origins = ChangeOrigins(*self._lineages, began)
        for name, found in self._found.items():
            node = node_of(name)
            change = Change(node, None, "data", owner=owner_of(self._lineages[1], node))
            if isinstance(found, str):
                yield replace(change, detail=f"not compared, as it fails at {ref}{found and ': '}{found}")
            elif isinstance(found, TableDiff):
                edits = {each: origins.of(node, each) for each in found.changed_columns}
                edits |= (
                    {"": origins.of(node, None)}
                    if not edits or (found.key and (found.added or found.removed))
                    else {}
                )
                hidden = self._privacy.names_from_data(node, found.column_names)
                shown = found.without(partial(self._privacy.hides, node)).renamed(hidden)
                edits = {hidden.get(column, column): each for column, each in edits.items()}
                yield replace(change, detail=_summary(shown), difference=shown, edits=edits)
            else:
                values = self._shown_values(node, found)
                detail = counted(len(found.values), "value") if found.values else "its content differs"
                detail += f", {withheld:,} not shown" if (withheld := len(found.values) - len(values)) else ""
                yield replace(
                    change, detail=detail, difference=ObjectDiff(values), edits={"": origins.of(node, None)}
                )

    def _shown_values(self, node: str, found: ObjectDiff) -> dict[str, tuple[Any, Any]]:
        """Of an object that is made from tagged data, only what looks like a metric: a named number."""
        if self._privacy.is_tagged(node):
            return {}
        if not self._privacy.may_hold_any(node):
            return dict(found.values)
        tagged = self._privacy.tagged_names
        return {
            path: pair
            for path, pair in found.values.items()
            if _PLAIN_PATH.fullmatch(path)
            and tagged.isdisjoint(path.split("."))
            and all(isinstance(each, int | float | None) for each in pair)
        }


def _has_same_bytes(before: DatasetHandle, after: DatasetHandle, keys: set[Key]) -> bool:
    """And the same way to read them. A text file that we wrote is read back with the types it was given."""
    if not all(before.content_of(key) and before.content_of(key) == after.content_of(key) for key in keys):
        return False
    was, now = ([each.dataset.read_settings(), (p := each.profile()) and p.types] for each in (before, after))
    return not keys or was == now


def _table(handle: DatasetHandle, keys: list[Key]) -> Any:
    """None for an object, and for no partitions."""
    if not (keys and holds_tables(handle.dataset)) or handle.table().schema.rows is None:
        return None
    return (handle if len(keys) == len(handle.partitions) else handle.detached(keys)).query_input()


def _object(handle: DatasetHandle, keys: list[Key]) -> Any:
    def load(key: Key) -> Any:
        storage = handle.storage
        return storage.format.load(storage.source(handle.partitions[key][0]), handle.dataset.options_for(key))

    return {label(key): load(key) for key in keys} if handle.dataset.partitioning else keys and load(())


def _told(finding: Finding, is_open: bool) -> str:
    message = (
        finding.message if is_open else finding.redacted or _MAY_QUOTE.get(finding.rule, finding.message)
    )
    place = f" at {finding.file}:{finding.line}" if finding.rule == "python-error" and finding.line else ""
    return _TEMPORARY.sub("", message.partition("\n")[0]) + place


def _summary(found: TableDiff) -> str:
    counts = {"added": found.added, "removed": found.removed, "changed": found.changed}
    rows = counted(found.rows_after, "row")
    rows = rows if found.rows_before == found.rows_after else f"{found.rows_before:,} to {rows}"
    notes = [", ".join([rows, *(f"{number:,} {what}" for what, number in counts.items() if number)])]
    notes += [f"column {name} added" for name in found.added_columns]
    notes += [f"column {name} removed" for name in found.removed_columns]
    notes += [f"column {name} {was} to {now}" for name, (was, now) in found.retyped_columns.items()]
    notes += [f"matched as whole rows, as the key {found.key_fault}"] if found.key_fault else []
    return "; ".join(notes)

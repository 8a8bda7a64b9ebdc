"""The changes between two states of a project, each with what it reached in the old one."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from catalog_core.diff.declarations import dataset_edit, transform_edit
from catalog_core.diff.impact import ColumnUsers, dangling_names
from catalog_core.diff.objects import ObjectDiff
from catalog_core.diff.tables import TableDiff
from catalog_core.lineage.columns import ANYTHING, ColumnLineage, Point, walk
from catalog_core.lineage.dag import in_order
from catalog_core.model.dataset import node_of
from catalog_core.model.project import Transform
from catalog_core.sql.analysis.result import ALL_ROWS, VALUE

Kind = Literal["added", "removed", "retyped", "edited", "rows", "data", "failed"]

# Among more edits than this, each is traced as far as the next, or a chain of n would list n² columns.
_TRACED_IN_FULL = 50


class Affected(NamedTuple):
    dataset: str
    column: str | None
    """None for the columns that nobody knows."""
    via: str
    owner: str | None


@dataclass(frozen=True)
class Change:
    dataset: str | None
    """None for a transform that has no output."""
    column: str | None
    change: Kind
    detail: str = ""
    """The types, or the names of the keys that differ. Never a declared value, which may be secret."""
    transform: str | None = None
    owner: str | None = None
    used_by: tuple[str, ...] = ()
    """What the change breaks, or may."""
    affects: tuple[Affected, ...] = ()
    cause: str | None = None
    """The change upstream from which this one follows, as `dataset.column`."""
    allowed: bool = False
    difference: TableDiff | ObjectDiff | None = None
    """Of a `data` change, all that was found. None if the old side gave nothing to compare with."""
    edits: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Of a `data` change, the edited datasets that each changed column traces back to; under '', the rest."""

    @property
    def data(self) -> dict[str, Any] | None:
        return None if self.difference is None else self.difference.to_json()

    @property
    def breaking(self) -> bool:
        return bool(self.used_by) and not self.allowed

    @property
    def subject(self) -> str:
        """As `--allow` names it."""
        return ".".join(filter(None, [self.dataset or self.transform, self.column]))

    def to_json(self) -> dict[str, Any]:
        keys = ("dataset", "column", "change", "breaking", "allowed", "detail", "transform", "owner", "cause")
        lists = {"used_by": list(self.used_by), "affects": [each._asdict() for each in self.affects]}
        data = {"data": self.data} if self.change == "data" else {}
        return {key: getattr(self, key) for key in keys} | lists | data


class ProjectComparison:
    def __init__(self, old: ColumnLineage, new: ColumnLineage, edited_functions: Collection[str]) -> None:
        self._old, self._new, self._functions = old, new, edited_functions
        self._before, self._after = old.project.nodes, new.project.nodes
        self._usage = ColumnUsers(old, new)
        self._columns: dict[Point, Change] = {}
        producers = {node: (old.project.producer(node), new.project.producer(node)) for node in self._before}
        self._code = {node: transform_edit(*pair, edited_functions) for node, pair in producers.items()}
        self._edited = {node for node, edit in self._code.items() if edit.material and node in self._after}

    def changes(self) -> list[Change]:
        """Sources first, then in the order in which transforms run."""
        found: list[Change] = []
        users = dangling_names(self._new.project)
        for node in self._nodes():
            if node not in self._before:
                found.append(Change(node, None, "added"))
            elif node not in self._after:
                used_by = tuple(users.get(node.casefold(), ()))
                found.append(Change(node, None, "removed", used_by=used_by, affects=self._below(node)))
            else:
                found += self._edit(node)
                found += self._row_count(node)
                for change in self._column_changes(node):
                    self._columns[node, change.column] = self._traced(change, node)
                    found.append(change)
        self._find_users()
        found = [self._columns.get((each.dataset or "", each.column), each) for each in found]
        return [*(replace(each, owner=self._owner(each.dataset or "")) for each in found), *self._sinks()]

    def _nodes(self) -> list[str]:
        made = [node_of(name) for each in in_order(self._new.project) for name in each.outputs]
        rank = {node: at for at, node in enumerate(made)}
        return sorted({**self._before, **self._after}, key=lambda node: rank.get(node, -1))

    def _edit(self, node: str) -> Iterator[Change]:
        old, new = self._old.project.producer(node), self._new.project.producer(node)
        code, entry = self._code[node], dataset_edit(self._before[node], self._after[node])
        users = tuple(self._usage.of_reordered(node)) if (is_reordered := self._is_reordered(node)) else ()
        # A query's own order follows from its text or its inputs, so it is news only where it breaks.
        if users or (is_reordered and not self._is_query(node)):
            entry.material.append("order of columns")
        if keys := [*code.keys, *entry.keys]:
            transform = next((each.name for each in (new, old) if each and code.keys), None)
            if old and new and code.material == ["sql"] and not entry.material:
                affects = self._below_edited_columns(node, old, new)
            else:
                affects = self._below(node) if code.material or entry.material else ()
            yield Change(node, None, "edited", ", ".join(keys), transform, used_by=users, affects=affects)

    def _below_edited_columns(self, node: str, old: Transform, new: Transform) -> tuple[Affected, ...]:
        """A column that was removed or retyped is a change of its own."""
        from catalog_core.sql.analysis.compare import changed_columns

        shape = self._old.schemas.shape(node)
        if (
            not (old.sql and new.sql)
            or shape.open
            or not any(map(self._old.children.get, self._points(node)))
        ):
            return self._below(node)
        sides = ((old.sql, self._old.schemas.inputs_of(old)), (new.sql, self._new.schemas.inputs_of(new)))
        if (changed := changed_columns(*sides)) is None:
            return self._below(node)
        return self._reach([(node, shape.names[at]) for at in sorted(changed)]) if changed else ()

    def _points(self, node: str) -> list[Point]:
        return [(node, ALL_ROWS), (node, ANYTHING), *self._old.links.points(node)]

    def _row_count(self, node: str) -> Iterator[Change]:
        """What is built follows its sources."""
        before, after = (side.schemas.rows(node) for side in (self._old, self._new))
        if None not in (before, after) and before != after and not self._new.project.is_built(node):
            yield Change(node, None, "rows", f"{before:,} to {after:,}")

    def _is_reordered(self, node: str) -> bool:
        was, now = self._old.schemas.shape(node), self._new.schemas.shape(node)
        if was == now or was.open or now.open:
            return False
        kept = set(was.names) & set(now.names)
        return [each for each in was.names if each in kept] != [each for each in now.names if each in kept]

    def _sinks(self) -> Iterator[Change]:
        """Transforms with no output, which no dataset speaks for."""
        old, new = (
            {name: each for name, each in side.project.transforms.items() if not each.outputs}
            for side in (self._old, self._new)
        )
        for name in {**old, **new}:
            if keys := transform_edit(old.get(name), new.get(name), self._functions).keys:
                yield Change(None, None, "edited", ", ".join(keys), name)

    def _column_changes(self, node: str) -> Iterator[Change]:
        """A column is gone only if that is certain, or if all we ever knew of it was its declaration."""
        was, now = self._old.schemas.whole(node), self._new.schemas.whole(node)
        if was == now:
            return
        old, new = ({each.name: each.type for each in shape.columns} for shape in (was, now))
        declared_only = was.open and now.open and not self._is_query(node)
        for name, kind in old.items():
            if name not in new and (declared_only or not now.open):
                yield Change(node, name, "removed", f"was {kind}" if kind else "")
            elif not {kind, new.get(name)} & {None, "empty"} and kind != new[name]:
                yield Change(node, name, "retyped", f"{kind} to {new[name]}")
        if declared_only or not was.open:
            yield from (
                Change(node, name, "added", kind or "") for name, kind in new.items() if name not in old
            )

    def _is_query(self, node: str) -> bool:
        producers = (side.project.producer(node) for side in (self._old, self._new))
        return any(each and each.sql is not None for each in producers)

    def _traced(self, change: Change, node: str) -> Change:
        """One that only follows from a change upstream is traced one step, as its cause tells the rest."""
        point, side = (node, change.column), self._new if change.change == "added" else self._old
        links = () if node in self._edited else side.parents.get(point, ())
        above = (self._columns.get(each.point) for each in links if each.via == VALUE)
        cause = next(
            (each.cause or each.subject for each in above if each and each.change == change.change), None
        )
        affects = () if change.change == "added" else self._reach([point], 1 if cause else None)
        return replace(change, cause=cause, affects=affects)

    def _find_users(self) -> None:
        """From the far end up, since a column that a `*` handed on is in use if its copy is."""
        usage = self._usage
        removed = {point for point, each in self._columns.items() if each.change == "removed"}
        for (node, column), change in reversed(self._columns.items()):
            if change.change == "retyped":
                users = list(usage.of_retyped(node, column or ""))
            elif change.change == "added":
                users = list(usage.of_added(node, column or ""))
            elif change.change == "removed":
                users, copies = usage.of_removed(node, column or "", removed)
                users += [user for each in copies for user in self._columns[each].used_by]
            else:
                continue
            change = replace(change, used_by=tuple(dict.fromkeys(users)))
            if users and change.change == "added":
                change = replace(change, affects=self._below(node))
            self._columns[node, column] = change

    def _below(self, node: str) -> tuple[Affected, ...]:
        return self._reach([(node, ALL_ROWS), *self._old.links.points(node)])

    def _reach(self, points: list[Point], depth: int | None = None) -> tuple[Affected, ...]:
        starts = [(each, VALUE) for each in points]
        is_one_of_many = len(self._edited) > _TRACED_IN_FULL and points[0][0] in self._edited
        found = walk(self._old.children, starts, depth, self._edited if is_one_of_many else ())
        reached = self._old.reached(found, starts)
        owners = {dataset: self._owner(dataset) for dataset in {each.dataset for each in reached}}
        return tuple(Affected(*each, owners[each.dataset]) for each in reached)

    def _owner(self, node: str) -> str | None:
        return owner_of(self._new if node in self._after else self._old, node)


def owner_of(side: ColumnLineage, node: str) -> str | None:
    """A dataset with no owner belongs to the owner of the transform that makes it."""
    holders = (*side.project.nodes.get(node, ()), side.project.producer(node))
    return next((each.owner for each in holders if each and each.owner), None)

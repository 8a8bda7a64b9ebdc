"""What a change breaks: the users of what was removed or retyped, and queries that pair columns anew."""

from collections.abc import Container, Iterator
from functools import cached_property

from catalog_core.diff.declarations import has_other_query
from catalog_core.formats.registry import keeps_types
from catalog_core.lineage.columns import ANYTHING, ColumnLineage, Point
from catalog_core.model.dataset import Check, Dataset, node_of
from catalog_core.model.project import Project, Transform
from catalog_core.model.types import fits, widens
from catalog_core.sql.analysis.result import VALUE, Analysis, Origins
from catalog_core.sql.parser import fold
from catalog_core.sql.tables import goes_by_position


def dangling_names(project: Project) -> dict[str, dict[str, None]]:
    """For each name that is used but not declared, its users. Folded, since SQL may spell it in any case."""
    declared = set(map(node_of, project.datasets))
    users: dict[str, dict[str, None]] = {}
    for name, user in _mentions(project):
        if node_of(name) not in declared:
            users.setdefault(node_of(name).casefold(), {})[user] = None
    return users


def _mentions(project: Project) -> Iterator[tuple[str, str]]:
    for transform in project.transforms.values():
        yield from (
            (name, f"transform '{transform.name}'") for name in (*transform.inputs, *transform.outputs)
        )
    for dataset in project.datasets.values():
        yield from ((name, f"check '{check.name}'") for check in dataset.checks for name in check.inputs)
    yield from ((point[0], user) for point, user in _declared_links(project))


def _declared_links(project: Project) -> Iterator[tuple[tuple[str, str], str]]:
    for dataset in project.datasets.values():
        for column in dataset.columns:
            for point in filter(None, (column.references, *(column.derived_from or ()))):
                yield point, f"column '{dataset.name}.{column.name}'"


class ColumnUsers:
    def __init__(self, old: ColumnLineage, new: ColumnLineage) -> None:
        self._old, self._new = old, new

    def of_retyped(self, node: str, column: str) -> Iterator[str]:
        """A query may also fail on an expression whose result it never uses."""
        before, after = (dict(side.columns(node) or ()).get(column) for side in (self._old, self._new))
        if before and after and widens(before, after):
            yield from self._of_widened(node, column)
        else:
            yield from self._readers(node, column)
        yield from (
            f"transform '{each.name}'" for each in self._new.project.consumers(node) if self._fails(each)
        )

    def _of_widened(self, node: str, column: str) -> Iterator[str]:
        """Whatever DuckDB still binds is fine, unless its result is declared narrower than it now is."""
        yield from self._unseen(node)
        for dataset, check, analysis in self._new_checks:
            if analysis.bind_error and node in map(node_of, check.inputs):
                yield f"check '{check.name}' of '{dataset.name}'"
        for (target, name), via, transform in self._new.children.get((node, column), ()):
            if transform and (query := self._new.schemas.analyses.get(transform)) is None:
                yield f"transform '{transform}' (possibly)"
            elif transform and query and via == VALUE and not self._fits_declared(target, name, query):
                yield f"column '{target}.{name}'"

    def _fits_declared(self, node: str, column: str | None, analysis: Analysis) -> bool:
        found = next((each.type for each in analysis.shape.columns if each.name == column), None)
        declared = (
            (each, dict(each.declared_types).get(column or "")) for each in self._new.project.nodes[node]
        )
        return all(
            fits(found, kind, from_text=not keeps_types(each)) for each, kind in declared if found and kind
        )

    def of_added(self, node: str, column: str) -> Iterator[str]:
        for transform in self._new.project.consumers(node):
            now = self._new.schemas.analyses.get(transform.name)
            is_ambiguous = now and any(
                each.ambiguous and fold(each.name) == fold(column) for each in now.errors
            )
            if is_ambiguous or self._is_mismatched(transform, node):
                yield f"transform '{transform.name}'"

    def of_reordered(self, node: str) -> Iterator[str]:
        consumers = self._new.project.consumers(node)
        return (f"transform '{each.name}'" for each in consumers if self._is_mismatched(each, node))

    def _is_mismatched(self, transform: Transform, node: str) -> bool:
        """Whether a query that goes by position, or joins on all shared names, now pairs other columns."""
        was, now = (side.schemas.analyses.get(transform.name) for side in (self._old, self._new))
        if not (was and now and transform.sql and goes_by_position(transform.sql)):
            return False
        if self._fails(transform) or has_other_query(self._old.project.transforms[transform.name], transform):
            return self._fails(transform)
        before, after = (dict(zip(each.shape.names, each.origins, strict=True)) for each in (was, now))
        had = {each[:2] for origins in before.values() for each in origins}

        def is_paired_anew(name: str, origins: Origins) -> bool:
            values = {each[:2] for each in origins if each.via == VALUE}
            if name in before:
                return origins != before[name] and node in {each.dataset for each in origins}
            return len({fold(column or "") for _, column in values}) > 1 or not values.isdisjoint(had)

        joins_anew = "natural" in transform.sql.lower() and any(
            each.dataset == node for each in now.rows - was.rows
        )
        return joins_anew or any(is_paired_anew(*each) for each in after.items())

    @cached_property
    def _new_checks(self) -> list[tuple[Dataset, Check, Analysis]]:
        return self._new.schemas.of_checks()

    def of_removed(self, node: str, column: str, removed: Container[Point]) -> tuple[list[str], list[Point]]:
        """Its users, and the columns that were only its copies through a `*` and have gone with it."""
        users, copies = list(self._readers(node, column)), []
        feeds: dict[str | None, list[Point]] = {}
        for link in self._old.children.get((node, column), ()):
            feeds.setdefault(link.transform, []).append(link.point)
        # SQL still finds a column whose name changed in case only.
        respelt = fold(column) in map(fold, self._new.schemas.whole(node).names)
        for transform in self._new.project.consumers(node):
            if (analysis := self._new.schemas.analyses.get(transform.name)) is None:
                continue
            fed = feeds.get(transform.name, [])
            if _misses(analysis, node, column):
                users.append(f"transform '{transform.name}'")
            elif fed and not self._is_fixed(transform):
                copies += [each for each in fed if each in removed]
                if not (respelt or all(each in removed for each in fed)):  # As in a DISTINCT, or by position.
                    users.append(f"transform '{transform.name}'")
        users += [f"column '{each[0]}.{each[1]}'" for each in copies if self._is_promised(*each)]
        return users, copies

    def _is_promised(self, node: str, column: str | None) -> bool:
        """A build refuses an output that lacks a column of its declaration."""
        datasets = self._new.project.nodes[node]
        return any(column in (*(each.name for each in one.columns), *one.primary_key) for one in datasets)

    def _is_fixed(self, transform: Transform) -> bool:
        before = self._old.project.transforms[transform.name]
        return has_other_query(before, transform) and not self._fails(transform)

    def _fails(self, transform: Transform) -> bool:
        """Whether DuckDB has stopped accepting its query, for another reason than a column's name."""
        was, now = (side.schemas.analyses.get(transform.name) for side in (self._old, self._new))
        return bool(was and now and was.binds and not now.binds and not now.errors)

    def _readers(self, node: str, column: str) -> Iterator[str]:
        """Queries that depend on it, code that nobody can see into, checks, and other columns' entries."""
        links = self._new.children.get((node, column), ())
        yield from (f"transform '{each.transform}'" for each in links if each.transform)
        yield from self._unseen(node)
        yield from self._declared.get((node, fold(column)), ())

    def _unseen(self, node: str) -> Iterator[str]:
        assumed = {each.transform for each in self._new.children.get((node, ANYTHING), ())}
        for transform in self._new.project.consumers(node):
            if transform.name in assumed or not transform.outputs:
                yield f"transform '{transform.name}' (possibly)"

    @cached_property
    def _declared(self) -> dict[tuple[str, str], list[str]]:
        uses = list(_declared_links(self._new.project))
        for _, check, analysis in self._new_checks:
            # Which rows a check returns matters, and not what they hold.
            read = [(each.dataset, each.column or "") for each in analysis.rows]
            missed = [(dataset, each.name) for each in analysis.errors for dataset in each.datasets]
            uses += [(point, f"check '{check.name}'") for point in (*read, *missed)]
        found: dict[tuple[str, str], list[str]] = {}
        for (dataset, column), user in uses:
            found.setdefault((node_of(dataset), fold(column)), []).append(user)
        return found


def _misses(analysis: Analysis, node: str, column: str) -> bool:
    """A struct's field is named after its column, as in `address.city`."""
    return any(
        node in each.datasets and f"{fold(each.name)}.".startswith(f"{fold(column)}.")
        for each in analysis.errors
    )

"""Where a change of the data can start, and which of those places a changed column traces back to."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import PurePosixPath

from catalog_core.diff.checkout import Checkout
from catalog_core.diff.declarations import dataset_edit, transform_edit
from catalog_core.lineage.columns import ColumnLineage, walk
from catalog_core.model.dataset import node_of
from catalog_core.model.project import Project, Transform, reachable
from catalog_core.python.sources import Sources
from catalog_core.sql.analysis.compare import changed_columns
from catalog_core.sql.analysis.result import ALL_ROWS, VALUE


def edited_nodes(old: Project, new: Project, checkout: Checkout, functions: Collection[str]) -> set[str]:
    """The datasets that may differ even if all that they are made from is the same."""
    before, after = old.nodes, new.nodes
    edited = {*map(node_of, checkout.sources), *before.keys() ^ after.keys()}
    has_new_code = any(path.endswith(".py") for path in checkout.other_edits)
    for node in before.keys() & after.keys():
        sides, producers = (before[node], after[node]), (old.producer(node), new.producer(node))
        was, now = ([(each.name, each.declared_types) for each in side] for side in sides)
        is_edited = (
            was != now or dataset_edit(*sides).material or transform_edit(*producers, functions).material
        )
        if is_edited or (has_new_code and any(isinstance(each.keys, str) for each in after[node])):
            edited.add(node)
    return edited


def suspect_nodes(project: Project, checkout: Checkout) -> set[str]:
    """What Python makes that may follow an edit of something else than its code, and so has to run."""
    steps = [each for each in project.transforms.values() if each.python]
    if steps and not _names_a_file(project, checkout.other_edits):
        # A pickle holds a class by name, so the same bytes may now load as something else.
        has_classes = any(path.endswith(".py") for path in checkout.other_edits)
        pickles = {name for name, each in project.datasets.items() if has_classes and each.format == "pickle"}
        steps = [each for each in steps if not pickles.isdisjoint(each.inputs)]
    return {node_of(name) for each in steps for name in each.outputs}


def downstream(projects: Iterable[Project], nodes: Iterable[str]) -> set[str]:
    """Those, and all that is built from them in any of the projects."""
    made_from: dict[str, set[str]] = {}
    for transform in (each for project in projects for each in project.transforms.values() if each.has_code):
        for name in (*transform.inputs, *transform.outputs):
            made_from.setdefault(node_of(name), set()).update(map(node_of, transform.outputs))
    return reachable(nodes, lambda node: made_from.get(node, ()))


def _names_a_file(project: Project, paths: Iterable[str]) -> bool:
    """Whether code or a parameter may open one of these files: it spells the name, or that of its folder."""
    ours = ("index.json", *(PurePosixPath(each.sql_file or "").name for each in project.transforms.values()))
    files = [each for each in map(PurePosixPath, paths) if each.suffix != ".py" and each.name not in ours]
    if not files:
        return False
    sources = Sources(project.root)
    modules = filter(None, map(sources.find, sources.names))
    params = (repr(each.params) for each in project.transforms.values())
    text = "\n".join([*(each.source.decode(errors="replace") for each in modules), *params])
    folders = {each.parent.name for each in files} - {""}
    quoted = (start + name + end for name in folders for start in "\"'/" for end in "\"'/")
    return any(word in text for word in {*(each.name for each in files), *quoted})


class ChangeOrigins:
    def __init__(
        self, old: ColumnLineage, new: ColumnLineage, edited: Mapping[str, Collection[str] | None]
    ) -> None:
        """`edited` has the nodes where data began to differ, each with the columns that did, if known."""
        self._old, self._new, self._edited = old, new, edited
        self._columns = cache(self._edited_columns)

    def of(self, node: str, column: str | None) -> tuple[str, ...]:
        """The edited datasets that reach a column or, with none, any of the dataset."""
        points = [(node, column)] if column else [*self._new.links.points(node), (node, ALL_ROWS)]
        reached = walk(self._new.parents, [(each, VALUE) for each in points]).via
        found = (
            each
            for each, name in reached
            if each in self._edited and ((own := self._columns(each)) is None or name in own)
        )
        return tuple(dict.fromkeys(found)) or ((node,) if node in self._edited else ())

    def _edited_columns(self, node: str) -> Collection[str] | None:
        """Those that the edit itself can change. None for all, and for the rows."""
        old, new = (side.project.producer(node) for side in (self._old, self._new))
        if not (old and new and old.sql and new.sql and _only_query_differs(old, new)):
            return self._edited[node]
        was, now = (side.schemas.shape(node) for side in (self._old, self._new))
        sides = ((old.sql, self._old.schemas.inputs_of(old)), (new.sql, self._new.schemas.inputs_of(new)))
        if was.open or (changed := changed_columns(*sides)) is None:
            return self._edited[node]
        return {was.names[at] for at in changed} | (set(now.names) - set(was.names))


def _only_query_differs(old: Transform, new: Transform) -> bool:
    return transform_edit(old, new, ()).material == ["sql"]

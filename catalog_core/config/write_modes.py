"""An entry's `write`, `cursor` and `track`, and the combinations that cannot work."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from catalog_core.formats.registry import holds_tables
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import Finding
from catalog_core.model.project import Project, Transform
from catalog_core.util.text import listed

_Fault = tuple[str, str, str]
"""The key that it is about, what is wrong, and a fix."""
_MINDS_NULL = re.compile(r"\b(null|isnull|notnull|coalesce|ifnull|distinct\s+from|is\s+not)\b", re.IGNORECASE)
_NEW_ROWS = "`where $cursor is null or {} > $cursor`"


def implied_by_mode(keys: Mapping[str, Any], *, is_collection: bool) -> dict[str, Any]:
    """A partition that keeps old rows cannot be made again, so it outlasts its source."""
    is_stateful = keys.get("write", "replace") != "replace"
    return {"retain": True} if is_stateful and is_collection and "retain" not in keys else {}


def mode_findings(dataset: Dataset) -> Iterator[Finding]:
    for key, fault, hint in (*_misplaced(dataset), *(_unworkable(dataset) if dataset.is_stateful else ())):
        place = dataset.origins.get(key, dataset.place)
        yield Finding("bad-write-mode", f"'{dataset.name}' {fault}", "error", dataset.name, None, place, hint)


def _misplaced(dataset: Dataset) -> Iterator[_Fault]:
    if dataset.track and dataset.write != "history":
        yield "track", "has `track`, which only a history uses", "add `write: history`"
    if dataset.cursor and not dataset.is_stateful:
        yield "cursor", "has a `cursor`, but each write replaces its rows", "add `write: append` or `merge`"
    elif dataset.cursor and dataset.write == "history":
        hint = "remove `cursor`: a history needs every current row in each result"
        yield (
            "cursor",
            "has `write: history` and a `cursor`, so each key that a run skips would be closed",
            hint,
        )
    elif dataset.cursor in dataset.partitioning.columns:
        yield "cursor", "has a placeholder for its `cursor`", "name a column that differs within a partition"


def _unworkable(dataset: Dataset) -> Iterator[_Fault]:
    mode = f"has `write: {dataset.write}`"
    if dataset.library:
        yield "write", f"{mode}, but {dataset.library} writes it", "give it one of our types, such as parquet"
    elif not holds_tables(dataset):
        yield "write", f"{mode}, but its type stores no table", "give it a type such as parquet"
    if dataset.write == "append" and not dataset.cursor:
        hint = "name the column that grows with each new row, as in `cursor: loaded_at`"
        yield "write", f"{mode} and no `cursor`, so a rerun would repeat rows", hint
    if dataset.write != "append" and not dataset.primary_key:
        yield "write", f"{mode} and no `primary_key`", "name the columns that identify a row"
    if dataset.retain is False:
        hint = f"remove `retain: false`; `catalog build {dataset.name} --prune` deletes them when you ask"
        yield "retain", f"{mode}, so its partitions cannot be made again", hint
    for key, names in (("primary_key", dataset.primary_key), ("track", dataset.track)):
        if own := [name for name in names if name in dataset.added_columns]:
            yield key, f"has {listed(own)} in its `{key}`", "name only columns of the step's result"


def cursor_findings(project: Project, transform: Transform, used: set[str] | None) -> Iterator[Finding]:
    """`used` are the `$names` in its query, if it has one."""
    outputs = filter(None, map(project.datasets.get, transform.outputs))
    if not (followed := [each for each in outputs if each.cursor]):
        return
    dataset, name = followed[0], transform.name
    about: dict[str, Any] = {"dataset": dataset.name, "place": transform.sql_place or transform.place}
    is_used, new_rows = "cursor" in map(str.casefold, used or ()), _NEW_ROWS.format(dataset.cursor)
    if len(followed) > 1:
        message = f"'{name}' gets one `cursor`, but {listed(each.name for each in followed)} each have one"
        yield Finding("bad-write-mode", message, hint="split the transform in two", **about)
    elif "cursor" in (str(each).casefold() for each in (*transform.params, *dataset.partitioning.columns)):
        message = (
            f"'{name}' gets its `cursor` from '{dataset.name}', and has a param or placeholder of that name"
        )
        yield Finding("bad-write-mode", message, hint="rename it", **about)
    elif split := project.split(transform):
        message = f"'{dataset.name}' has a `cursor`, but one step writes all its partitions by {split}, "
        message += "so a kill between two of them would skip rows"
        hint = "use `write: merge` with no cursor, or take the keys from an input or from `keys`"
        yield Finding("bad-write-mode", message, hint=hint, **about)
    elif used is not None and not is_used and dataset.write == "append":
        message = f"the query of '{name}' does not use `$cursor`, so a rerun would repeat rows"
        yield Finding("bad-write-mode", message, hint=f"add {new_rows}", **about)
    elif is_used and not _MINDS_NULL.search(transform.sql or ""):
        message = f"`$cursor` is null at first, and then a comparison with it gives '{dataset.name}' no rows"
        yield Finding("bad-write-mode", message, "warning", hint=f"write {new_rows}", **about)

"""What a write mode asks of a result's columns. A write and `check` both apply these rules."""

from collections.abc import Collection, Iterable, Iterator

from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import Finding
from catalog_core.model.rules import Rule


def unfit_columns(dataset: Dataset, result: Collection[str]) -> Iterator[Finding]:
    """The result has the columns that the entry names, and none that the mode adds."""
    named = {
        "primary_key": dataset.primary_key,
        "cursor": filter(None, [dataset.cursor]),
        "track": dataset.track,
    }
    for key, names in named.items():
        for name in names:
            if name not in result and name not in dataset.partitioning.columns:
                message = f"'{dataset.name}' has '{name}' in its `{key}`, but the result has no such column"
                yield _finding("missing-column", message, dataset, name, "add it, or name another", key)
    for name in (each for each in result if each.lower() in dataset.added_columns):
        message = f"the result for '{dataset.name}' has the column '{name}', which a history adds by itself"
        yield _finding("duplicate-column", message, dataset, name, "rename it, or leave it out")


def lost_columns(dataset: Dataset, old: Iterable[str], given: Collection[str]) -> Iterator[Finding]:
    for name in (each for each in old if each not in given):
        message = f"the old rows of '{dataset.name}' have the column '{name}', which the result lacks"
        yield _finding(
            "lost-column", message, dataset, name, f"keep it, if only as null; {_or_refresh(dataset)}"
        )


def retyped_column(dataset: Dataset, name: str, before: str, after: str) -> Finding:
    message = f"column '{name}' of '{dataset.name}' is {before} in its old rows, and {after} in the result"
    return _finding("lost-column", message, dataset, name, f"cast it to {before}; {_or_refresh(dataset)}")


def _or_refresh(dataset: Dataset) -> str:
    return f"or drop the old rows with `catalog build {dataset.name} --full-refresh`"


def _finding(
    rule: Rule, message: str, dataset: Dataset, column: str, hint: str, key: str = "write"
) -> Finding:
    return Finding(
        rule, message, "error", dataset.name, column, dataset.origins.get(key, dataset.place), hint
    )

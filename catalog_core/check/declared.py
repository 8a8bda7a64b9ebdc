"""Holding an entry's `columns` and `primary_key` to the columns that the dataset is known to have."""

from collections.abc import Iterator, Mapping

from catalog_core.model.dataset import Column, Dataset
from catalog_core.model.finding import Finding, Place
from catalog_core.model.wording import did_you_mean

Kinds = Mapping[str, str | None]
"""Types by column; None where the type cannot be told."""

_ALSO_HOLDS = {"float": ("integer", "decimal"), "decimal": ("integer", "float"), "datetime": ("date",)}


def contradictions(dataset: Dataset, kinds: Kinds, witness: str, mend: str) -> Iterator[Finding]:
    """`witness` names what knows these columns, such as 'the index'; `mend` says how to change it."""
    named = dict.fromkeys(dataset.primary_key, dataset.origins.get("primary_key", dataset.place))
    for name, place in (named | {column.name: column.place for column in dataset.columns}).items():
        if name not in kinds and name != dataset.placeholder:
            message = f"'{dataset.name}' declares the column '{name}', which {witness} does not have"
            yield _missing(message, dataset, name, place, did_you_mean(name, kinds) or f"drop it, or {mend}")
    for column in dataset.columns:
        if not _holds(column.type, kind := kinds.get(column.name)):
            message = f"column '{column.name}' of '{dataset.name}' is declared as {column.type}, "
            message += f"but {witness} has it as {kind}"
            hint = f"change the declared type, or {mend}"
            yield Finding("wrong-type", message, "error", dataset.name, column.name, column.place, hint)


def dangling_reference(dataset: Dataset, column: Column, kinds: Kinds) -> Iterator[Finding]:
    """`kinds` are those of the dataset that the column refers to."""
    assert column.references is not None
    target, name = column.references
    if name not in kinds:
        message = f"column '{column.name}' of '{dataset.name}' refers to '{name}', which '{target}' lacks"
        yield _missing(message, dataset, column.name, column.place, did_you_mean(name, kinds))


def _holds(declared: str | None, found: str | None) -> bool:
    return declared is None or found in (None, "empty", declared, *_ALSO_HOLDS.get(declared, ()))


def _missing(message: str, dataset: Dataset, column: str, place: Place | None, hint: str | None) -> Finding:
    return Finding("missing-column", message, "error", dataset.name, column, place, hint)

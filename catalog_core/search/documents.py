"""All that search knows of one dataset, from its declaration and from the index."""

from typing import NamedTuple

from catalog_core.model.dataset import Dataset
from catalog_core.model.profile import Profile
from catalog_core.model.secrets import scrub

WEIGHTS = {
    "name": 12.0,
    "column": 4.0,
    "tag": 4.0,
    "owner": 3.0,
    "layer": 3.0,
    "description": 2.0,
    "path": 1.0,
}
"""The fields that terms are looked for in, and what a match in each is worth."""


class Document(NamedTuple):
    name: str
    rows: int | None
    values: dict[str, list[str]]
    """By field, and under `type` the dataset's types and its columns'."""
    columns: dict[str, list[str]]
    """For a field whose last values belong to columns, those columns."""

    def labelled(self, field: str) -> list[tuple[str, str | None]]:
        """A field's values, each with its column."""
        values, columns = self.values[field], self.columns.get(field, [])
        return list(zip(values, [*[None] * (len(values) - len(columns)), *columns], strict=True))


def document(dataset: Dataset, profile: Profile | None) -> Document:
    types = {column.name: column.type for column in profile.columns} if profile else {}
    tags, notes = [], {}
    for column in dataset.columns:
        types[column.name] = column.type or types.get(column.name, "")
        tags += [(tag, column.name) for tag in column.tags]
        if column.description:
            notes[column.name] = column.description
    path = dataset.filepath or dataset.options.get("table_name")
    values = {
        "name": [dataset.name],
        "column": list(types),
        "tag": [*dataset.tags, *(tag for tag, _ in tags)],
        "owner": [dataset.owner] if dataset.owner else [],
        "layer": [dataset.layer] if dataset.layer else [],
        "description": [scrub(text) for text in (dataset.description, *notes.values()) if text],
        "path": [scrub(str(path))] if path else [],
        "type": [dataset.type, dataset.format or "", *types.values()],
    }
    columns = {"tag": [name for _, name in tags], "description": list(notes), "type": list(types)}
    return Document(dataset.name, profile.rows if profile else None, values, columns)

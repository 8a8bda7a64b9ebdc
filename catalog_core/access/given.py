"""A value that `override` put in place of a dataset."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from catalog_core.access.arrow import as_table
from catalog_core.access.declared import typed_batches
from catalog_core.access.frames import convert, from_arrow, is_frame, kind_of
from catalog_core.access.located import holds_tables, refuse_stray_key
from catalog_core.access.members import Members
from catalog_core.access.naming import about
from catalog_core.access.values import lasting_folder
from catalog_core.access.write import staging
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import error
from catalog_core.model.wording import did_you_mean


def load(dataset: Dataset, value: Any, key: str | None, as_: str | None) -> Any:
    """What the dataset would load as, if it held the value."""
    if dataset.placeholder and key is None:
        members = members_of(dataset, value)
        return Members(
            dataset.name, dataset.placeholder, members, lambda each: _one(dataset, members[each], as_)
        )
    return _one(dataset, _member(dataset, value, key), as_)


def table(dataset: Dataset, value: Any, key: str | None, key_column: bool) -> pa.Table:
    """For SQL, where a whole collection is one table."""
    if not dataset.placeholder or key is not None:
        return _table(dataset, _member(dataset, value, key))
    if is_frame(value):
        return _table(dataset, value)
    tables = {name: _table(dataset, each) for name, each in members_of(dataset, value).items()}
    if key_column:
        tables = {name: _with_key(each, dataset.placeholder, name) for name, each in tables.items()}
    return pa.concat_tables(tables.values(), promote_options="permissive")


def members_of(dataset: Dataset, value: Any) -> Mapping[str, Any]:
    """A mapping as it is; a frame is split by its key column."""
    if isinstance(value, Mapping) and value:
        return {str(key): each for key, each in value.items()}
    whole, name = as_table(value) if is_frame(value) else None, dataset.placeholder
    if whole is None or name not in whole.column_names:
        message = f"'{dataset.name}' is a collection, and what overrides it has no keys"
        hint = f"give a mapping from key to member, or a frame with a column '{name}'"
        raise error("bad-key", message, dataset=dataset.name, hint=hint)
    import pyarrow.compute as pc

    keys, rest = whole[name].cast(pa.string()), whole.drop_columns([name])
    return {key: rest.filter(pc.equal(keys, key)) for key in sorted(keys.drop_null().unique().to_pylist())}


def stored(dataset: Dataset, root: Path, value: Any, format: str | None = None) -> Dataset:
    """A dataset that holds the value in a temporary folder, for what reads only files."""
    name = Path(dataset.location or "data").name if format else "data.parquet"
    if dataset.placeholder:
        name = f"{{{dataset.placeholder}}}/data{Path(name).suffix}"
    format = format or ("parquet" if is_table(dataset, value) else "pickle")
    location = (lasting_folder() / name).as_posix()
    kept = {
        key: getattr(dataset, key) for key in ("placeholder", "columns", "primary_key", "checks", "ignore")
    }
    copy = Dataset(dataset.name, format, format, filepath=location, location=location, private=True, **kept)
    if format == dataset.format and not dataset.loader:
        copy = replace(copy, load_args=dataset.load_args, save_args=dataset.save_args)
    each: Mapping[Any, Any] = members_of(dataset, value) if dataset.placeholder else {None: value}
    for key, member in each.items():
        with staging(copy, root, member, key=key, inputs=()) as pending:
            pending.commit()
    return replace(copy, place=dataset.place)


def is_table(dataset: Dataset, value: Any) -> bool:
    return is_frame(value) or (holds_tables(dataset) and dataset.format != "json")


def _member(dataset: Dataset, value: Any, key: str | None) -> Any:
    refuse_stray_key(dataset, key)
    if key is None or (is_frame(value) and dataset.placeholder not in as_table(value).column_names):
        return value
    if key not in (members := members_of(dataset, value)):
        message = f"what overrides '{dataset.name}' has no member '{key}'"
        raise error("missing-data", message, dataset=dataset.name, hint=did_you_mean(key, members))
    return members[key]


def _one(dataset: Dataset, value: Any, as_: str | None) -> Any:
    if not holds_tables(dataset) or not is_table(dataset, value):
        return convert(value, as_) if dataset.format == "memory" else value
    if (
        kind_of(value) == "pandas"
        and as_ in (None, "pandas")
        and not any(each.type for each in dataset.columns)
    ):
        return value.copy()  # A transform may change what it is given.
    return from_arrow(_table(dataset, value), as_ or ("polars" if dataset.loader == "polars" else None))


def _table(dataset: Dataset, value: Any) -> pa.Table:
    with about(dataset):
        return typed_batches(dataset, value).read_all()


def _with_key(member: pa.Table, name: str, key: str) -> pa.Table:
    return member if name in member.column_names else member.append_column(name, pa.repeat(key, len(member)))

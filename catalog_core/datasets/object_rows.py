"""A JSON or YAML object of numbers, such as a model's metrics, as one row for queries and contracts.

The index never sees it, since an object's keys may be data.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from catalog_core.datasets.schema import InferredTable, SchemaInferrer
from catalog_core.storage.base import DataFile, Storage, open_storage
from catalog_core.util.temporary import lasting

_MOST_KEYS = 10_000


def object_rows(storage: Storage, files: Sequence[DataFile]) -> InferredTable | None:
    """A copy with a row for each file. None unless all are mappings with numbers that fit one table."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    dataset = storage.dataset
    objects = [storage.format.load(storage.source(each), dataset.options_for(each.key)) for each in files]
    if not objects or not all(
        isinstance(each, Mapping) and len(each) <= _MOST_KEYS and _has_number(each) for each in objects
    ):
        return None
    try:
        rows = pa.Table.from_struct_array(pa.array(objects))
        with TemporaryDirectory(prefix="catalog-") as temporary:
            (folder := Path(temporary, "objects")).mkdir()
            for number in range(len(rows)):
                pq.write_table(rows.slice(number, 1), folder / f"{number}.parquet")
            root = lasting(folder)
    except (pa.ArrowException, TypeError, OverflowError):
        return None
    plain: dict[str, Any] = {key: {} for key in ("load_args", "save_args", "members", "fs_args")}
    location = "/".join(["rows", *(f"{{{each}}}" for each in dataset.partitioning.columns)])
    copy = replace(dataset, format="parquet", loader=None, location=location, versioned=False, **plain)
    parts = [
        DataFile(name, file.key, size=(root / name).stat().st_size)
        for number, file in enumerate(files)
        if (name := f"{number}.parquet")
    ]
    return SchemaInferrer(None).infer(open_storage(copy, root), parts, None)


def _has_number(value: Any) -> bool:
    return (
        any(map(_has_number, value.values()))
        if isinstance(value, Mapping)
        else isinstance(value, int | float)
    )

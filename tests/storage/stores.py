"""Using a storage directly, as the layers above it do."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from internals import Cache, Dataset, FileHashes, Partitioning, open_storage

from catalog_core import CatalogError


def storage(project, format, location=None, **fields):
    partitioning = Partitioning(("key",) if "{key}" in (location or "") else ())
    where = {"filepath": location, "location": location, "partitioning": partitioning}
    return open_storage(Dataset("data", format, format, **where, **fields), project.root)


def database(project, url, name="t", **fields):
    return storage(project, "table", options={"table_name": name}, credentials={"con": url}, **fields)


def iceberg(project, name="shop.t", **properties):
    catalog = {"uri": "sqlite:///lake/catalog.db", "warehouse": "lake", **properties}
    return storage(project, "iceberg", options={"table_name": name}, credentials=catalog)


def save(store, content, key=None):
    key = () if key is None else (key,)
    with store.stage(key, store.declared_mode(key)) as staged:
        if isinstance(content, str):
            staged.path.write_text(content)
        else:
            staged.format.write(pa.table(content).to_reader(), staged.path, {})
        staged.commit()


def load(store):
    batches = [batch for part in store.files() for batch in store.format.read(store.source(part), {})]
    return pa.Table.from_batches(batches)


def rows(store):
    return load(store).to_pydict()


def counts(store):
    return store.format.counts(store.source(store.files()[0]), {})


def version(store):
    return store.version(store.files()[0], FileHashes(Cache(None)))


def keys(store, wanted=None):
    return ["/".join(part.key) or None for part in store.files(wanted and [(each,) for each in wanted])]


def parquet(**columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


def refusal(action, *arguments):
    """The one finding that a call raises."""
    with pytest.raises(CatalogError) as raised:
        action(*arguments)
    [finding] = raised.value.findings
    return finding

"""Loading a partition that is not read as one of our tables: an object, a path, or a library's value."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path, PurePosixPath
from typing import Any

from catalog_core.datasets.frames import convert
from catalog_core.datasets.kedro import load_with_class
from catalog_core.formats.as_loaded import AsLoaded, refuse
from catalog_core.formats.library import BY_PIECES, library_arguments, load_with_library
from catalog_core.formats.signatures import refuse_pointer
from catalog_core.inference.options import read_options
from catalog_core.model.dataset import Dataset, about
from catalog_core.model.findings import CatalogError, error, error_from
from catalog_core.model.partitioning import Key
from catalog_core.model.rules import Rule
from catalog_core.storage.base import DataFile, Storage


def load_partition(
    dataset: Dataset,
    root: Path,
    storage: Storage | None,
    key: Key,
    files: Sequence[DataFile],
    as_: str | None,
) -> Any:
    """There is no `storage` where only a Kedro class knows where the data is."""
    with about(dataset):
        if storage and files:
            refuse_pointer(storage.source(files[0]), files[0].size)
        if storage and dataset.format == "folder":
            from catalog_core.datasets.folders import local_folder

            if folder := local_folder(storage, files):
                return folder
            with _downloaded(storage, files, storage.location(key), lasts=True) as path:
                return path
        if as_ == "path":
            if storage is None or dataset.is_in_table_store:
                raise error("bad-argument", f"'{dataset.name}' is not a file, so it has no path")
            with _local_path(storage, key, files, lasts=True) as path:
                return path
        if storage and files and dataset.library and dataset.format in ("csv", "excel"):
            _refuse_misreading(storage, files[0])
        if storage is None or dataset.library == "kedro":
            return convert(load_with_class(dataset, root, key), as_)
        if dataset.library:
            arguments = library_arguments(dataset, key, "load_args")
            with _local_path(storage, key, files, lasts=any(map(arguments.get, BY_PIECES))) as path:
                return convert(load_with_library(dataset, path, arguments), as_)
        with handling_objects(dataset, root, "load"):
            return storage.format.load(storage.source(files[0]), dataset.options_for(key))


def _refuse_misreading(storage: Storage, file: DataFile) -> None:
    """A library takes any first row for names, and a step would carry those into the index."""
    format, source = storage.format, storage.source(file)
    options = read_options(storage.dataset, format, file.key, None).args
    if isinstance(format, AsLoaded):
        format.refuse_misreading(source, options)
    elif storage.dataset.options_for(file.key).keys().isdisjoint(("header", "has_header", "names")):
        refuse(format, source, options, {"doubtful-header"})


def _local_path(
    storage: Storage, key: Key, files: Sequence[DataFile], *, lasts: bool
) -> AbstractContextManager[Path]:
    """The file or folder itself, or a copy of it."""
    top = files[0].location if storage.dataset.versioned else storage.location(key)
    inner = [
        file.location.removeprefix(top).lstrip("/") if file.location.startswith(top) else "" for file in files
    ]
    if path := storage.source(files[0]).path:
        return nullcontext(path.parents[inner[0].count("/")] if inner[0] else path)
    named = [file._replace(name=each) for file, each in zip(files, inner, strict=True)]
    return _downloaded(storage, named, top, lasts=lasts)


@contextmanager
def _downloaded(storage: Storage, files: Sequence[DataFile], top: str, *, lasts: bool) -> Iterator[Path]:
    """A copy that is deleted after the block, unless it `lasts`."""
    from tempfile import TemporaryDirectory

    from catalog_core.datasets.folders import download
    from catalog_core.util.temporary import lasting

    with TemporaryDirectory(prefix="catalog-") as folder:
        copy = download(storage, files, Path(folder, PurePosixPath(top).name))
        yield lasting(copy) if lasts else copy


@contextmanager
def handling_objects(dataset: Dataset, root: Path, doing: str) -> Iterator[None]:
    """In this block a pickle finds the project's classes, and what it or a figure raises is a finding."""
    try:
        if dataset.format == "pickle":
            from catalog_core.python.importer import importable

            with importable(root):
                yield
        else:
            yield
    except (CatalogError, OSError):
        raise
    except Exception as failure:
        rule: Rule = "unreadable-data" if doing == "load" else "unwritable-value"
        raise error_from(failure, rule, f"cannot {doing} '{dataset.name}':") from failure

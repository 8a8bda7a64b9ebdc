"""Loading Kedro's dataset types through their class, and saving them through that or pandas or polars."""

import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any

from catalog_core.datasets.frames import convert
from catalog_core.datasets.partitions import KeySource
from catalog_core.formats.header import has_header
from catalog_core.formats.library import (
    innermost_entry,
    library_arguments,
    library_errors,
    library_kind,
    own_entry,
)
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Key
from catalog_core.model.path_template import PathTemplate
from catalog_core.model.rules import Rule
from catalog_core.util.extras import is_frame, kind_of

# What Kedro's classes pass unless they are told otherwise.
_WITHOUT_INDEX = ("csv", "excel", "xml")
# A file that is written without the layout that its `load_args` state would not load back.
_LAYOUT = {
    ("pandas", "csv"): ("sep", "decimal", "encoding", "quotechar", "compression"),
    ("pandas", "json"): ("orient", "lines", "compression"),
    ("pandas", "excel"): ("sheet_name",),
    ("polars", "csv"): ("separator", "quote_char", "decimal_comma"),
}


def load_with_class(dataset: Dataset, root: Path, key: Key) -> Any:
    with _class_errors(dataset, "unreadable-data", "load"):
        return _instance(dataset, root, key).load()


def class_finds_data(dataset: Dataset, root: Path) -> bool:
    with _class_errors(dataset, "unreadable-data", "find"):
        return bool(_instance(dataset, root, ()).exists())


def save_with_class(dataset: Dataset, root: Path, value: Any, key: Key) -> None:
    """Straight to its place, as Kedro would."""
    with _class_errors(dataset, "unwritable-value", "save"):
        _instance(dataset, root, key).save(value)


def stage_with_class(dataset: Dataset, root: Path, value: Any, key: Key, staged: Path) -> bool:
    """Write the staged file, unless the class makes anything other than one file."""
    with _class_errors(dataset, "unwritable-value", "save"), tempfile.TemporaryDirectory() as folder:
        file = Path(folder, _path(dataset, root, key).rpartition("/")[2])
        if staged.exists():
            shutil.move(staged, file)
        _instance(dataset, root, key, file).save(value)
        if list(Path(folder).iterdir()) != [file] or not file.is_file():
            return False
        shutil.move(file, staged)
        return True


def _instance(dataset: Dataset, root: Path, key: Key, staged: Path | None = None) -> Any:
    if not find_spec("kedro"):
        message = f"'{dataset.name}' has the type '{dataset.type}', which only Kedro can load and save"
        raise error("missing-extra", message, hint="run: pip install kedro kedro-datasets")
    from kedro.io import AbstractDataset

    # Kedro puts a project's `src` on the path in the same way, for the project's own classes.
    sys.path += [folder for folder in map(str, (root / "src", root)) if folder not in sys.path]
    entry = own_entry(dataset)
    for which in ("load_args", "save_args"):
        # A wrapper does not take the arguments of the entry inside it.
        if (given := dataset.options_for(key, which)) and given != innermost_entry(dataset).get(which):
            entry[which] = given
    if staged is None:
        reach = {"credentials": dict(dataset.credentials), "fs_args": dict(dataset.fs_args)}
        entry |= {name: each for name, each in (reach | {"versioned": dataset.versioned}).items() if each}
    elif opening := {name: each for name, each in dataset.fs_args.items() if name.startswith("open_args")}:
        entry["fs_args"] = opening
    if dataset.location is not None:
        entry = _at(entry, str(staged or _path(dataset, root, key)), is_staged=staged is not None)
    return AbstractDataset.from_config(dataset.name, entry)


def _at(entry: dict[str, Any], path: str, *, is_staged: bool) -> dict[str, Any]:
    """A wrapper, such as CachedDataset, leaves the path and the versions to the entry inside it."""
    unversioned = {key: each for key, each in entry.items() if key != "versioned"}
    for name in ("dataset", "data_set"):
        if isinstance(inner := entry.get(name), Mapping) and "filepath" in inner:
            return unversioned | {name: _at(dict(inner), path, is_staged=is_staged)}
    return (unversioned if is_staged else entry) | {"path" if "path" in entry else "filepath": path}


def _path(dataset: Dataset, root: Path, key: Key) -> str:
    location = dataset.location or ""
    location = PathTemplate(location, dataset.partitioning).location(key) if key else location
    return location if "://" in location else (root / location).as_posix()


@contextmanager
def _class_errors(dataset: Dataset, rule: Rule, verb: str) -> Iterator[None]:
    try:
        yield
    except CatalogError:
        raise
    except Exception as failure:
        lead = f"Kedro cannot {verb} '{dataset.name}'"
        message = f"{lead}: {' '.join(str(failure).split())}"
        raise error(rule, message, dataset=dataset.name, place=dataset.place, redacted=lead) from failure


def save_with_library(
    dataset: Dataset, value: Any, path: Path, key: Key, made_from: Iterable[KeySource]
) -> None:
    kind, arguments = (
        library_kind(dataset),
        _layout(dataset, key) | library_arguments(dataset, key, "save_args"),
    )
    if "partition_cols" in arguments:
        raise error("unwritable-value", f"'{dataset.name}' is one file, so it takes no `partition_cols`")
    if dataset.loader == "pandas" and kind in _WITHOUT_INDEX and "file_format" not in own_entry(dataset):
        arguments.setdefault("index", _writes_index(dataset, key, value))
    with library_errors(dataset, "unwritable-value", "save"):
        if dataset.loader == "polars":
            getattr(_frame(value, "polars", made_from).lazy().collect(), f"write_{kind}")(path, **arguments)
        elif kind == "excel":
            _save_workbook(value, path, arguments, made_from)
        else:
            getattr(_frame(value, "pandas", made_from), f"to_{kind}")(path, **arguments)


def holds_plain_values(dataset: Dataset) -> bool:
    """Whether it is Kedro's JSON or YAML class, also inside a partitioned dataset."""
    inner = dataset.options.get("dataset", dataset.type)
    name = str(inner.get("type") if isinstance(inner, Mapping) else inner).lower()
    return dataset.loader is None and name.endswith(("jsondataset", "yamldataset"))


def text_as_kedro(dataset: Dataset, value: Any, key: Key) -> str:
    """A later step sees the difference: Kedro sorts YAML's keys, and turns JSON's into text."""
    import json

    import yaml

    from catalog_core.formats.objects import plain

    arguments = dataset.options_for(key, "save_args")
    if dataset.format == "yaml":
        return str(yaml.dump(plain(value, "yaml"), **{"default_flow_style": False, **arguments}))
    return json.dumps(value, **{"indent": 2, "default": lambda each: plain(each, "json"), **arguments})


def _layout(dataset: Dataset, key: Key) -> dict[str, Any]:
    """The arguments for writing that follow from those for reading."""
    read, library, kind = (
        library_arguments(dataset, key, "load_args"),
        str(dataset.loader),
        library_kind(dataset),
    )
    read = {"sep": read.get("delimiter"), **read}
    layout = {
        name: read[name]
        for name in _LAYOUT.get((library, kind), ())
        if isinstance(read.get(name), str | bool)
    }
    if len(sep := layout.get("sep", ",").replace(r"\t", "\t")) > 1:  # A pattern does not say what to write.
        del layout["sep"]
    elif "sep" in layout:
        layout["sep"] = sep
    if layout.get("lines"):
        layout.setdefault("orient", "records")
    if library == "pandas" and kind in ("csv", "excel") and not has_header(read):
        layout["header"] = False
    if (library, kind) == ("polars", "csv") and read.get("has_header") is False:
        layout["include_header"] = False
    return layout


def _writes_index(dataset: Dataset, key: Key, value: Any) -> bool:
    """Kedro writes none. But the columns that `index_col` took out of the file must go back into it."""
    taken = dataset.options_for(key).get("index_col")
    if taken is None or taken is False or kind_of(value) != "pandas":
        return False
    taken = taken if isinstance(taken, list) else [taken]
    if not all(isinstance(each, str) for each in taken):
        if taken != list(range(len(taken))):
            message = f"'{dataset.name}' would not load back, since pandas writes the index first"
            raise error("unwritable-value", message, hint="give `index_col` by name")
        return type(value.index).__name__ != "RangeIndex" or value.index.name is not None
    return set(taken) <= set(value.index.names)


def _save_workbook(value: Any, path: Path, arguments: dict[str, Any], made_from: Iterable[KeySource]) -> None:
    """A mapping of frames is a sheet for each."""
    import pandas as pd

    # This engine refuses to append, so no sheet is lost.
    writer = {**arguments.pop("writer", {}), "engine": "xlsxwriter"}
    arguments.pop("engine", None)
    writer["engine_kwargs"] = {
        "options": {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    }
    name = arguments.pop("sheet_name", "Sheet1")
    sheets = value if isinstance(value, Mapping) and all(map(is_frame, value.values())) else {name: value}
    # All in memory: on a full disk XlsxWriter leaves files open, and they print tracebacks when collected.
    with pd.ExcelWriter(archive := BytesIO(), **writer) as workbook:
        for name, sheet in sheets.items():
            _frame(sheet, "pandas", made_from).to_excel(workbook, sheet_name=name, **arguments)
    path.write_bytes(archive.getbuffer())


def _frame(value: Any, library: str, made_from: Iterable[KeySource]) -> Any:
    from catalog_core.datasets.to_arrow import as_table

    return value if kind_of(value) == library else convert(as_table(value, made_from), library)

"""Formats that hold an object and no table: pickle, text, YAML, any other file, and a folder."""

import datetime
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from catalog_core.formats import limits, streams
from catalog_core.formats.options import TEXT, option
from catalog_core.formats.seam import Format, Options, Source
from catalog_core.model.findings import CatalogError, error


class Pickle(Format):
    extensions = (".pkl", ".pickle")
    holds_tables = False
    load_options = save_options = {"compression": TEXT["compression"]}

    def load(self, source: Source, options: Options) -> Any:
        import pickle

        with streams.reading(source, options) as stream:
            return pickle.loads(stream.read())

    def dump(self, value: Any, path: Path, options: Options) -> None:
        import pickle

        from catalog_core.formats.pickling import ByNamePickler

        try:
            with streams.writing(path, options) as stream:
                pickle.dump(value, stream, protocol=5)
        except pickle.PicklingError:
            with streams.writing(path, options) as stream:
                ByNamePickler(stream, protocol=5).dump(value)


class Text(Format):
    extensions = (".txt", ".md")
    holds_tables = False
    load_options = save_options = TEXT

    def load(self, source: Source, options: Options) -> str:
        return streams.read_text(source, options)

    def dump(self, value: Any, path: Path, options: Options) -> None:
        if not isinstance(value, str):
            message = f"a text dataset takes a str, not a {type(value).__name__}"
            hint = "to store the file at that path, use `type: file`"
            raise error("unwritable-value", message, hint=hint if isinstance(value, os.PathLike) else None)
        with streams.writing_text(path, options) as file:
            file.write(streams.keeping_mark(value))


class Yaml(Format):
    extensions = (".yml", ".yaml")
    holds_tables = False
    load_options = save_options = TEXT

    def load(self, source: Source, options: Options) -> Any:
        import yaml

        try:
            value = yaml.safe_load(streams.read_text(source, options))
        except yaml.MarkedYAMLError as fault:
            line = fault.problem_mark.line + 1 if fault.problem_mark else None
            raise source.error("unreadable-data", f"the YAML is not valid: {fault.problem}", line) from None
        except RecursionError:
            raise limits.nested_too_deep(source) from None
        if is_too_deep(value):
            raise limits.nested_too_deep(source)
        return value

    def dump(self, value: Any, path: Path, options: Options) -> None:
        import yaml

        class Dumper(yaml.SafeDumper):
            def choose_scalar_style(self) -> Any:
                """Unless it is escaped, the next-line character is read as a space."""
                return '"' if "\x85" in getattr(self.event, "value", "") else super().choose_scalar_style()

        with streams.writing_text(path, options) as file:
            yaml.dump(plain(value, "yaml"), file, Dumper, allow_unicode=True, sort_keys=False)


class File(Format):
    holds_tables = False
    save_options = {
        "dpi": option("number", "A figure's dots per inch."),
        "format": option("string", "A figure's format. Default: by the extension."),
        "bbox_inches": option("string", "`tight` trims a figure's margins."),
        "transparent": option("boolean", "Whether a figure has no background."),
    }

    def load(self, source: Source, options: Options) -> Path:
        return source.path or _downloaded(source)

    def dump(self, value: Any, path: Path, options: Options) -> None:
        import shutil

        if not hasattr(value, "savefig"):  # pyplot has it, and its `figure` is a function.
            value = getattr(value, "figure", value)  # What `frame.plot()` gives is one of a figure's axes.
        if isinstance(value, bytes | bytearray | memoryview):
            path.write_bytes(value)
        elif isinstance(value, os.PathLike):
            shutil.copyfile(value, path)
        elif hasattr(value, "savefig"):
            value.savefig(path, **{"format": path.suffix[1:].lower() or "png", **options})
        elif hasattr(value, "write_html") and path.suffix.lower() == ".html":
            value.write_html(path)
        else:
            message = f"a file dataset takes bytes, a pathlib.Path or a figure, not a {type(value).__name__}"
            hint = "if it names a file, return `pathlib.Path(name)`; if it is the content, use `type: text`"
            if isinstance(value, list | dict):
                hint = "for several files, return a dict by key to a collection, such as a PartitionedDataset"
            raise error(
                "unwritable-value", message, hint=hint if isinstance(value, str | list | dict) else None
            )


class Folder(Format):
    """Its storage lists and replaces the files, which are never opened."""

    holds_tables = False

    def dump(self, value: Any, path: Path, options: Options) -> None:
        message = f"a folder dataset takes the pathlib.Path of a folder, not a {type(value).__name__}"
        raise error("unwritable-value", message, hint="write the files into a new folder, and give its path")


def _downloaded(source: Source) -> Path:
    """A copy that lasts as long as the process."""
    import shutil
    from tempfile import TemporaryDirectory

    from catalog_core.util.temporary import lasting

    with TemporaryDirectory(prefix="catalog-") as folder:
        copy = Path(folder, source.name.partition("?")[0].rpartition("/")[2] or "file")
        with source.open() as remote, copy.open("wb") as local:
            shutil.copyfileobj(remote, local)
        return lasting(copy)


def plain(value: Any, format: str, depth: int = 1) -> Any:
    """The value in Python's own types: NumPy's numbers are numbers, and arrays and tuples are lists."""
    if _has_no_more_than_items(value):
        value = value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, datetime.date) and format == "yaml":
        return value
    if depth > limits.NESTING:
        raise error("limit", f"the value is nested deeper than the limit of {limits.NESTING} levels")
    if isinstance(value, Mapping):
        return {_key(key, format): plain(each, format, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return [plain(each, format, depth + 1) for each in value]
    raise _unsavable(f"a value of the type {type(value).__name__}", format)


def _has_no_more_than_items(value: Any) -> bool:
    """`tolist` drops the labels of a series and the names of fields, and counts nanoseconds as integers."""
    if not hasattr(value, "tolist"):
        return False
    dtype, labels = getattr(value, "dtype", None), getattr(value, "index", None)
    if labels is not None and not callable(labels) and list(labels) != list(range(len(value))):
        return False
    return getattr(dtype, "kind", None) not in ("m", "V") and not str(dtype).startswith("datetime64[ns")


def _key(key: Any, format: str) -> Any:
    key = plain(key, format)
    if isinstance(key, list) or (format == "json" and not isinstance(key, str)):
        raise _unsavable("a key that is not text", format)
    return key


def _unsavable(what: str, format: str) -> CatalogError:
    message = f"{what} cannot be saved as {format}"
    return error("unwritable-value", message, hint="convert it, or use `type: pickle`")


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        nested = {id(each): each for each in level if isinstance(each, dict | list)}.values()
        if not nested:
            return False
        level = [item for each in nested for item in (each.values() if isinstance(each, dict) else each)]
    return True

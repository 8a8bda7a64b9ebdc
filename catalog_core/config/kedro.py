"""What Kedro's class names mean here. No class is ever imported to find out."""

import re
from functools import cache
from typing import NamedTuple

from catalog_core.formats.registry import BUILT_IN
from catalog_core.model.wording import did_you_mean

_PREFIX = re.compile(r"^(kedro_datasets|kedro\.io|kedro\.extras\.datasets)\.")


class Kind(NamedTuple):
    format: str | None
    loader: str | None = None


UNKNOWN = Kind(None, "kedro")
CLASSES = {
    "pandas.CSVDataset": Kind("csv", "pandas"),
    "pandas.ParquetDataset": Kind("parquet", "pandas"),
    "pandas.ExcelDataset": Kind("excel", "pandas"),
    "pandas.JSONDataset": Kind("json", "pandas"),
    "pandas.SQLTableDataset": Kind("table"),
    "pandas.DeltaTableDataset": Kind("delta"),
    "polars.CSVDataset": Kind("csv", "polars"),
    "json.JSONDataset": Kind("json"),
    "yaml.YAMLDataset": Kind("yaml"),
    "pickle.PickleDataset": Kind("pickle"),
    "text.TextDataset": Kind("text"),
    "matplotlib.MatplotlibDataset": Kind("file"),
    "matplotlib.MatplotlibWriter": Kind("file"),
    "MemoryDataset": Kind("memory"),
}
BY_FILE_FORMAT = {"pandas.GenericDataset": "pandas", "polars.EagerPolarsDataset": "polars"}
"""Classes that load through a library whatever `file_format` names."""
PARTITIONED = ("PartitionedDataset", "IncrementalDataset")
ALWAYS_VERSIONED = ("tracking.MetricsDataset", "tracking.JSONDataset")
CONSTRUCTOR_KEYS = frozenset(
    {"version", "filename", "table", "column", "schema", "data", "format", "key"}
    | {"bq_credentials", "fs_credentials"}
)
"""Keys that Kedro's classes do take, though they look like slips for ours."""


@cache
def class_name(typed: str) -> str:
    """Today's short spelling: `kedro_datasets.pandas.csv_dataset.CSVDataSet` is `pandas.CSVDataset`."""
    short = _PREFIX.sub("", typed).replace("DataSet", "Dataset")
    return re.sub(r"(^|(?<=\.))\w+_(dataset|writer)\.|^partitions\.(\w+\.)?", "", short)


@cache
def is_class(typed: str) -> bool:
    """What has a capital, a module or a variable. A lower-case word, or `csv.gz`, is meant as one of ours."""
    is_dotted = re.fullmatch(r"\w+(\.\w+)+", typed) and typed.partition(".")[0] not in BUILT_IN
    return typed != typed.lower() or "{" in typed or bool(is_dotted)


@cache
def misspelt(typed: str) -> str | None:
    """A hint, if an unknown class is one slip away from a known one."""
    from difflib import SequenceMatcher

    name = class_name(typed).lower()[:100]
    near = [
        known
        for known in CLASSES
        if len(known) - 2 <= len(name) <= len(known) + 1
        and SequenceMatcher(None, known.lower(), name).ratio() > 0.92
    ]
    return did_you_mean(name, near[:1])


@cache
def slip_for(key: str, known: tuple[str, ...]) -> str | None:
    """The known key that this is a near miss of. Stricter than a suggestion, since it may well be right."""
    from difflib import get_close_matches

    near = get_close_matches(key[:100].lower(), known, n=1, cutoff=0.83)
    return near[0] if near and key not in CONSTRUCTOR_KEYS else None

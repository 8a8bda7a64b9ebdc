"""The options that name some of a file's columns or rows."""

from collections.abc import Sequence

from catalog_core.formats.seam import Options
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import error
from catalog_core.model.partitioning import Key
from catalog_core.util.text import counted, did_you_mean

PARTIAL = ("usecols", "nrows")
SELECTING = (*PARTIAL, "index_col")


def selection_of(dataset: Dataset, key: Key, names: Sequence[str] = SELECTING) -> Options:
    """Those that are set, if our own reader follows them."""
    options = dataset.options_for(key) if dataset.format == "csv" and dataset.library is None else {}
    return {name: options[name] for name in names if options.get(name) is not None}


def index_columns(options: Options) -> list[str | int]:
    given = options.get("index_col")
    return [] if given is None or given is False else list(given) if isinstance(given, list) else [given]


def used_columns(names: Sequence[str], options: Options) -> list[str]:
    """In the file's order. A position in `index_col` counts among these, as in pandas."""
    used = set(named(options.get("usecols") or names, names, "usecols"))
    kept = [name for name in names if name in used]
    named(index_columns(options), kept, "index_col")
    return kept


def named(wanted: Sequence[str | int], names: Sequence[str], option: str) -> list[str]:
    known = set(names)
    for each in wanted:
        if isinstance(each, str) and each not in known:
            message = f"`{option}` names the column '{each}', which the table does not have"
            raise error("missing-column", message, hint=did_you_mean(each, names))
        if not isinstance(each, str) and (each is True or not 0 <= each < len(names)):
            message = f"`{option}` has the position {each}, but the table has {counted(len(names), 'column')}"
            raise error("missing-column", message, hint="give a name, or a position from 0")
    return [each if isinstance(each, str) else names[each] for each in wanted]

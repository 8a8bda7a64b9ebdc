"""What a query reads: rows that we give DuckDB, or files that it opens. It imports neither library."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from catalog_core.sql.engine.keys import KeyColumn
from catalog_core.sql.parser import is_sql_text

if TYPE_CHECKING:
    import pyarrow as pa

FILE_NUMBER = "file_index"
"""A column that DuckDB gives a scan of files, unless they have one of that name."""


class Rereadable(Protocol):
    """Typed rows that can be read any number of times, as `datasets.reader.Reader` gives them."""

    @property
    def schema(self) -> pa.Schema: ...
    @property
    def rows(self) -> int: ...
    def batches(self) -> Any: ...
    def select(self, columns: Sequence[str]) -> Rereadable: ...


class Partitioned(Rereadable, Protocol):
    """Rows in files, some of which a query may not need."""

    @property
    def key_values(self) -> Sequence[KeyColumn]: ...
    def only(self, positions: Sequence[int]) -> Partitioned: ...


class InFiles(Partitioned, Protocol):
    """Rows in files that DuckDB may be able to read by itself."""

    @property
    def names(self) -> list[str]: ...
    def native_files(self, used: Callable[[list[str]], list[str]]) -> NativeFiles | None: ...


@dataclass(frozen=True)
class NativeFiles:
    """Local files for DuckDB to read by itself."""

    paths: list[Path]
    reader: InFiles
    """What they stand for, which may have only some of their columns."""
    function: str = "read_parquet"
    arguments: Sequence[str] = ()
    require_unchanged: Callable[[], None] = lambda: None

    @property
    def is_text(self) -> bool:
        return self.function != "read_parquet"

    @cached_property
    def real_paths(self) -> list[str]:
        """Resolving a whole path takes a look at each of its folders, which most files share."""

        @cache
        def real(path: str) -> str:
            folder, name = os.path.split(path)
            is_plain = name not in ("", ".", "..") and not os.path.islink(path)
            return os.path.join(real(folder), name) if is_plain else os.path.realpath(path)

        return [real(str(path)) for path in self.paths]

    @cached_property
    def patterns(self) -> list[str]:
        """DuckDB takes every path for a glob."""
        return list(map(glob.escape, self.real_paths))

    @property
    def can_be_named(self) -> bool:
        """DuckDB takes only UTF-8, and in a glob it takes any backslash for a separator."""
        text = "".join(self.patterns)
        return is_sql_text(text) and not (os.sep == "/" and "\\" in text)

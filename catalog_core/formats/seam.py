"""What a format is, whether built in or plugged in through the entry-point group `catalog_core.formats`.

A format turns one file into Arrow batches and back. Finding, staging and replacing files is not its job.
Its module must import quickly, because validating a catalog reads its options.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, NamedTuple

from catalog_core.model.findings import CatalogError, Finding, Place, Severity
from catalog_core.model.rules import Rule

if TYPE_CHECKING:
    import pyarrow as pa


Options = Mapping[str, Any]

LINE = "\0line"
"""A batch may end with a column of this name: the line, from 1, on which each row starts."""

# The flavours of cells whose type is still to be inferred; see `cells.cell_field`.
BARE = b"bare"
"""Cells as in CSV, which may spell any type."""
QUOTED = b"quoted"
"""Strings in a format that has numbers of its own: they may spell dates, but digits are text."""
PLAIN = b"plain"
"""That format's own numbers, spelt out because words stand among them."""


@dataclass(frozen=True)
class Source:
    """One file to read."""

    name: str
    """Its location, for messages and for its extension."""
    open: Callable[[], BinaryIO]
    """Opens it anew on each call; the file can seek."""
    path: Path | None = None
    """Where it is, if that is on this machine."""
    columns: Sequence[str] | None = None
    """The columns that are wanted. A format may give more."""
    verbatim: bool = False
    """We wrote it, so it has no titles, blank rows or null words to allow for."""
    notes: list[Finding] = field(default_factory=list)
    """A format adds what the user should know of how it read the file."""
    layout: list[str] = field(default_factory=list)
    """Our formats fill it in at the end of a file so regular that DuckDB finds the same cells in it."""

    def note(
        self,
        rule: Rule,
        message: str,
        line: int | None = None,
        hint: str | None = None,
        severity: Severity = "note",
    ) -> None:
        place = Place(self.name, line)
        self.notes.append(Finding(rule, message, severity, place=place, hint=hint, in_data=True))

    def error(
        self, rule: Rule, message: str, line: int | None = None, hint: str | None = None, **details: Any
    ) -> CatalogError:
        place = Place(self.name, line)
        return CatalogError(Finding(rule, message, place=place, hint=hint, in_data=True, **details))

    def changed(self) -> CatalogError:
        return self.error("changed-meanwhile", "the file changed while it was in use", hint="try again")


class Counts(NamedTuple):
    """What a file or table says of itself, so that a scan need not read its rows."""

    schema: pa.Schema
    rows: int
    nulls: Mapping[str, int]
    """A column that is left out is read and counted."""
    beyond_signed: Collection[str] = ()
    """The unsigned columns that may hold an integer beyond signed 64 bits."""


class NotATable(Exception):
    """From `read`: this file holds an object, which `load` gives."""


class Format:
    """Subclass it. A format of tables has `read` and `write`; one of objects has `load` and `dump`."""

    extensions: ClassVar[tuple[str, ...]] = ()
    """In lower case with the dot. The first is used for a dataset that declares no filepath."""
    load_options: ClassVar[Options] = {}
    """A JSON Schema for each option of `load_args`."""
    save_options: ClassVar[Options] = {}
    holds_tables: ClassVar[bool] = True
    keeps_types: ClassVar[bool] = True
    """If not, the index notes the types that a file was written with."""

    def read(self, source: Source, options: Options) -> Iterator[pa.RecordBatch]:
        """At least one batch, even with no rows. Later ones may bring new columns."""
        raise NotATable

    def write(self, batches: pa.RecordBatchReader, path: Path, options: Options) -> None:
        """Write a new file, or raise a `CatalogError` that names a column it cannot store."""
        raise NotImplementedError

    def load(self, source: Source, options: Options) -> Any:
        raise NotImplementedError

    def dump(self, value: Any, path: Path, options: Options) -> None:
        raise NotImplementedError

    def counts(self, source: Source, options: Options) -> Counts | None:
        return None

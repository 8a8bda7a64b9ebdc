"""Naming what a file is, by its first bytes, when that is not what it was declared to be."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from catalog_core.formats.seam import Format, Source
from catalog_core.model.findings import CatalogError

_POINTER_SIZES = range(120, 150)
_HEAD_BYTES = 2048


class FileKind(NamedTuple):
    what: str
    fix: str
    extension: str | None = None
    """That of the binary format which may read it."""


_POINTER = FileKind("only a Git LFS pointer", "run `git lfs pull` to fetch its content")
_WORKBOOK = FileKind("a workbook", "set `type: excel`, or export the sheet from it", ".xlsx")
_PARQUET = FileKind("a Parquet file", "set `type: parquet`", ".parquet")
_ZIP = FileKind("a zip archive", "unpack it, or for text set `load_args: {compression: zip}`", ".xlsx")
_GZIP = FileKind("compressed with gzip", "unpack it, or for text set `load_args: {compression: gzip}`")
_RESAVE = "open it in a spreadsheet program and save it as .xlsx or .csv"
_PAGE = FileKind("an HTML page", f"if it shows the table, {_RESAVE}; if not, download the file again")
_XML = FileKind("XML", _RESAVE)
_JSON = FileKind("JSON", "set `type: json`, or `jsonl` if each line is a record")
_TEXT = FileKind("text, such as CSV", "set `type: csv`")
_WIDE_TEXT = FileKind("text in UTF-16, such as CSV", "set `type: csv` and `load_args: {encoding: utf-16}`")

_IS_POINTER = re.compile(rb"version https://git-lfs\.\S+\s+(ext-.*\s+)*oid sha256:[0-9a-f]{64}\s+size \d+\s*")
_IN_WORKBOOK = re.compile(rb"\[Content_Types\]\.xml|_rels/|docProps/|xl/|opendocument\.spreadsheet")
_IS_PAGE = re.compile(rb"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html[\s>])", re.IGNORECASE)
_HAS_PAGE = re.compile(r"(?is)\s*(?=<|mime-version:).*?<(!doctype html|html|head|meta|body|div|table)\b")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


def refuse_binary(file: BinaryIO, source: Source, compression: str | None) -> None:
    """Raise if what is about to be read as text is known to be something else."""
    kind = _marked(file.read(_HEAD_BYTES))
    file.seek(0)
    if kind and (compression is None or kind is _POINTER):
        raise _error(source, kind)


def refuse_page(top: bytes, source: Source) -> None:
    if _IS_PAGE.match(top):
        raise _error(source, _PAGE)


def refuse_pointer(source: Source, size: int | None) -> None:
    """For a file that may be read by code that would take a pointer for data."""
    if size in _POINTER_SIZES and _marked(_head(source)) is _POINTER:
        raise _error(source, _POINTER)


@contextmanager
def naming_the_kind(source: Source, format: Format) -> Iterator[None]:
    """If a format cannot read a file that is of another kind, that is the error."""
    try:
        yield
    except CatalogError as failure:
        if failure.findings[0].rule == "unreadable-data" and (kind := _other_kind(source, format)):
            raise _error(source, kind) from None
        raise


def _other_kind(source: Source, format: Format) -> FileKind | None:
    head = _head(source)
    kind = _marked(head)
    if not (own := {".xlsx", ".parquet"}.intersection(format.extensions)):
        # Text is checked before it is read, and a plug-in may read anything.
        return kind if kind is _POINTER else None
    kind = kind or (None if head.startswith(b"PAR1") else _textual(head))
    return kind if kind and kind.extension not in own else None


def _head(source: Source) -> bytes:
    try:
        with source.open() as file:
            return file.read(_HEAD_BYTES)
    except Exception:  # Reading it says why.
        return b""


def _marked(head: bytes) -> FileKind | None:
    if head.startswith(b"PK\x03\x04"):
        return _WORKBOOK if _IN_WORKBOOK.search(head, 30, 200) else _ZIP
    if head.startswith(b"\xd0\xcf\x11\xe0\xa1\xb1"):
        return _WORKBOOK
    if head.startswith(b"PAR1\x15"):
        return _PARQUET
    if head.startswith(b"\x1f\x8b\x08"):
        return _GZIP
    return _POINTER if _IS_POINTER.fullmatch(head) else None


def _textual(head: bytes) -> FileKind | None:
    is_wide = head.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    text = head.decode("utf-16" if is_wide else "utf-8-sig", "replace").lstrip()
    if _CONTROL.search(text) or not text:
        return None
    if text.startswith("<?xml") and "<html" not in text:
        return _XML
    if _HAS_PAGE.match(text):
        return _PAGE
    if re.match(r'[\[{]\s*["{\[]', text):
        return _JSON
    return (_WIDE_TEXT if is_wide else _TEXT) if re.search(r"[\r\n,;\t]", text) else None


def _error(source: Source, kind: FileKind) -> CatalogError:
    return source.error("unreadable-data", f"the file is {kind.what}", hint=kind.fix)

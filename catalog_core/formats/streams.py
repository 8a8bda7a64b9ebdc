"""A text file's bytes: decompressed, as UTF-8, in blocks of whole lines; and the way back."""

import io
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from os.path import splitext
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from catalog_core.formats import limits, signatures
from catalog_core.formats.registry import COMPRESSIONS
from catalog_core.formats.seam import Options, Source
from catalog_core.model.findings import CatalogError, error
from catalog_core.util.threads import CORES

BLOCK_BYTES = (18 << 20) // (max(2, CORES) + 1)
"""Large blocks are quicker, and one for each core is in memory at once."""
_FIRST_BYTES = 100_000  # Most files are small, and a large buffer is slow to get.


@contextmanager
def reading(source: Source, options: Options) -> Iterator[BinaryIO]:
    """The file's bytes, decompressed."""
    with source.open() as raw, ExitStack() as stack:
        compression = compression_of(source.name, options)
        signatures.refuse_binary(raw, source, compression)
        yield _wrapped(raw, compression, "r", stack, source.name)


def text_pieces(source: Source, options: Options) -> Iterator[str]:
    """The text, cut anywhere."""
    encoding = options.get("encoding") or "UTF-8"
    with reading(source, options) as stream:
        decoded = io.TextIOWrapper(stream, encoding, newline="")
        try:
            yield decoded.read(BLOCK_BYTES).removeprefix("\ufeff")
            yield from iter(lambda: decoded.read(BLOCK_BYTES), "")
        except UnicodeError:
            raise undecodable(source, encoding) from None


def read_text(source: Source, options: Options) -> str:
    return "".join(text_pieces(source, options))


def _chunks(source: Source, options: Options) -> Iterator[bytes]:
    """The text as UTF-8, cut anywhere. With no `encoding` it is passed on unchecked; see `decode`."""
    if options.get("encoding"):
        yield from (piece.encode(errors="surrogatepass") for piece in text_pieces(source, options))
        return
    with reading(source, options) as stream:
        is_on_disk = source.path is not None and isinstance(stream, io.BufferedReader)
        yield stream.read(min(BLOCK_BYTES, _FIRST_BYTES)).removeprefix(BOM_UTF8)
        while chunk := stream.read(_to_line_end(stream) if is_on_disk else BLOCK_BYTES):
            _keep_freed_blocks()
            yield chunk


def _to_line_end(file: BinaryIO) -> int:
    """The size of a block that ends with a line, and so need not be copied to be cut there."""
    start = file.tell()
    file.seek(start + BLOCK_BYTES)
    rest = file.readline(_FIRST_BYTES)
    file.seek(start)
    return BLOCK_BYTES + len(rest)


@cache
def _keep_freed_blocks() -> None:
    """glibc returns freed memory to the system, to fault it in again, until it has freed a larger piece."""
    bytes(30 << 20)


def line_blocks(source: Source, options: Options) -> Iterator[bytes]:
    """The text as UTF-8, cut at line ends. The last line gets an end if it has none."""
    pending: list[bytes] = []
    for chunk in _chunks(source, options):
        # A CR at the very end may be half of a CRLF.
        cut = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if sum(map(len, pending)) + (0 if cut else len(chunk)) > limits.RECORD_BYTES:
            raise limits.record_too_long(source)
        if cut:
            yield b"".join([*pending, memoryview(chunk)[:cut] if cut < len(chunk) else chunk])
            pending.clear()
        pending += filter(None, [chunk[cut:]])
    if rest := b"".join(pending).removesuffix(b"\x1a"):  # DOS ends a file with Ctrl-Z.
        yield rest + b"\n"


def has_short_lines(block: bytes) -> bool:
    """Under 1 MB. DuckDB refuses lines that are much longer."""
    half = 1 << 19
    return all(block.find(b"\n", at, at + half) >= 0 for at in range(0, len(block), half))


def decode(block: bytes, source: Source, first_line: int) -> str:
    try:
        return block.decode()
    except UnicodeDecodeError as failure:
        line = first_line + len((block[: failure.start] + b".").splitlines()) - 1
        raise undecodable(source, "UTF-8", line) from None


def undecodable(source: Source, encoding: str, line: int | None = None) -> CatalogError:
    hint = "name the file's encoding, as in `load_args: {encoding: cp1252}` or `utf-16`, or its `compression`"
    return source.error("wrong-encoding", f"the file is not text in the encoding {encoding}", line, hint)


@contextmanager
def writing(path: Path, options: Options) -> Iterator[BinaryIO]:
    """A new file, compressed so that the same content gives the same bytes."""
    with path.open("wb") as raw, ExitStack() as stack:
        yield _wrapped(raw, compression_of(path.name, options), "w", stack, path.name)


def keeping_mark(start: str) -> str:
    """The start of a file. Reading drops one byte order mark, so text that starts with one gets a second."""
    return "\ufeff" + start if start.startswith("\ufeff") else start


@contextmanager
def writing_text(path: Path, options: Options) -> Iterator[TextIO]:
    encoding = options.get("encoding") or "utf-8"
    try:
        with writing(path, options) as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
            yield text
    except UnicodeEncodeError:
        message = f"the data holds a character that the encoding {encoding} lacks"
        raise error("unwritable-value", message, hint="set `save_args: {encoding: utf-8}`") from None


def compression_of(name: str, options: Options) -> str | None:
    declared: str | None = options.get("compression", "infer")
    return COMPRESSIONS.get(splitext(name)[1].lower()) if declared == "infer" else declared


def _wrapped(raw: BinaryIO, compression: str | None, mode: Any, stack: ExitStack, name: str) -> Any:
    if compression is None:
        return raw
    if compression == "xz":
        import lzma

        return stack.enter_context(lzma.open(raw, mode))
    if compression == "zip":
        return stack.enter_context(_zip_member(raw, mode, name))
    import pyarrow as pa

    codec = pa.CompressedInputStream if mode == "r" else pa.CompressedOutputStream
    return stack.enter_context(codec(raw, compression))


def zip_members(archive: Any) -> list[Any]:
    return [each for each in archive.infolist() if not each.is_dir() and "__MACOSX" not in each.filename]


@contextmanager
def _zip_member(raw: BinaryIO, mode: Any, name: str) -> Iterator[Any]:
    import zipfile

    with zipfile.ZipFile(raw, mode) as archive:
        members = zip_members(archive)
        if mode == "w":
            members = [zipfile.ZipInfo("data" + splitext(splitext(name)[0])[1])]
            members[0].compress_type = zipfile.ZIP_DEFLATED
        if len(members) != 1:
            raise ValueError(f"the archive holds {len(members)} files, not one")
        with archive.open(members[0], mode, force_zip64=True) as member:
            yield member

"""NumPy's files: one array, or several by name. Neither way is a pickle allowed, as it could run code."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from catalog_core.formats import streams
from catalog_core.formats.registry import extension_of
from catalog_core.formats.seam import Format, Options, Source
from catalog_core.model.findings import error

_PICKLE = "convert it, or use `type: pickle`"


class Numpy(Format):
    extensions = (".npy", ".npz")
    holds_tables = False

    def load(self, source: Source, options: Options) -> Any:
        import zipfile
        import zlib

        import numpy as np

        is_packed = streams.compression_of(source.name, options)
        with streams.reading(source, options) if is_packed else source.open() as stream:
            try:
                found = np.load(io.BytesIO(stream.read()) if is_packed else stream, allow_pickle=False)
                return found if isinstance(found, np.ndarray) else dict(found)
            except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as failure:
                cause = "it is another kind of file, or holds Python objects, whose pickles are never loaded"
                message = (
                    f"the file cannot be read as NumPy's: {cause if 'pickle' in str(failure) else failure}"
                )
                raise source.error("unreadable-data", message) from None

    def dump(self, value: Any, path: Path, options: Options) -> None:
        import zipfile

        ending, is_several = extension_of(path.name), isinstance(value, Mapping)
        if ending == (".npy" if is_several else ".npz"):
            message = "a .npy file takes one array, and a .npz file a mapping of arrays by name"
            raise error("unwritable-value", message, hint="change the ending of `filepath`")
        with streams.writing(path, options) as stream:
            if not is_several:
                _write(value, stream)
                return
            with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:  # `savez` reserves some names.
                for name, each in value.items():
                    if not isinstance(name, str):
                        raise error("unwritable-value", "an array's name must be text", hint=_PICKLE)
                    with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                        _write(each, member)
            stream.write(packed.getbuffer())


def _write(value: Any, stream: Any) -> None:
    from types import SimpleNamespace

    import numpy as np

    if not isinstance(value, np.ndarray | np.generic) or isinstance(value, np.ma.MaskedArray):
        message = f"a numpy dataset takes plain arrays, not a {type(value).__name__}"
        raise error("unwritable-value", message, hint=_PICKLE)
    if value.dtype.hasobject:
        raise error("unwritable-value", "an array of Python objects would need a pickle", hint=_PICKLE)
    # Given a real file, NumPy would write past any compression.
    np.lib.format.write_array(SimpleNamespace(write=stream.write), np.asarray(value), allow_pickle=False)

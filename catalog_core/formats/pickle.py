"""Any Python object. Loading one runs code, so a scan never does."""

from pathlib import Path
from typing import Any

from catalog_core.formats import streams
from catalog_core.formats.options import TEXT
from catalog_core.formats.seam import Format, Options, Source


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

        with streams.writing(path, options) as stream:
            pickle.dump(value, stream, protocol=5)

"""A text file, as one string with its line ends as they are."""

from pathlib import Path
from typing import Any

from catalog_core.formats import streams
from catalog_core.formats.options import TEXT
from catalog_core.formats.seam import Format, Options, Source
from catalog_core.model.finding import error


class Text(Format):
    extensions = (".txt", ".md")
    holds_tables = False
    load_options = save_options = TEXT

    def load(self, source: Source, options: Options) -> str:
        return streams.read_text(source, options)

    def dump(self, value: Any, path: Path, options: Options) -> None:
        if not isinstance(value, str):
            raise error("unwritable-value", f"a text dataset takes a str, not a {type(value).__name__}")
        with streams.writing_text(path, options) as file:
            file.write(value)

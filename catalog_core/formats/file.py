"""Any file. It loads as a path, and saves bytes, the file at a path, or a figure."""

import os
from pathlib import Path
from typing import Any

from catalog_core.formats.options import option
from catalog_core.formats.seam import Format, Options, Source
from catalog_core.model.finding import error


class File(Format):
    holds_tables = False
    save_options = {
        "dpi": option("number", "A figure's dots per inch."),
        "format": option("string", "A figure's format; by the extension if not given."),
        "bbox_inches": option("string", "`tight` trims a figure's margins."),
        "transparent": option("boolean", "Whether a figure has no background."),
    }

    def load(self, source: Source, options: Options) -> Path:
        return source.path or _downloaded(source)

    def dump(self, value: Any, path: Path, options: Options) -> None:
        import shutil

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
            raise error("unwritable-value", message, hint="for a str, use `type: text`")


def _downloaded(source: Source) -> Path:
    """A copy that lasts as long as the process."""
    import atexit
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="catalog-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    copy = Path(folder, source.name.partition("?")[0].rpartition("/")[2] or "file")
    with source.open() as remote, copy.open("wb") as local:
        shutil.copyfileobj(remote, local)
    return copy

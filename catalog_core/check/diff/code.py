"""Which Python functions were edited, told from their source as `build` tells it. Nothing is imported."""

from collections.abc import Collection, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from catalog_core.model.finding import CatalogError

if TYPE_CHECKING:
    from catalog_core.python.fingerprints import Fingerprints


def edited_functions(root: Path, old: Mapping[str, bytes], references: Collection[str]) -> set[str]:
    """Those of the `module:function` references whose code, or code that they can reach, differs."""
    modules = {path: old.get(path, b"") for path in (old if references else ()) if _is_module(path)}
    if all((root / path).is_file() and (root / path).read_bytes() == each for path, each in modules.items()):
        return set()
    from catalog_core.python.fingerprints import Fingerprints
    from catalog_core.python.sources import Sources

    with TemporaryDirectory() as folder:
        for path, source in modules.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(source)
        before, after = Fingerprints(Sources(Path(folder))), Fingerprints(Sources(root))
        return {each for each in references if _fingerprint(before, each) != _fingerprint(after, each)}


def _is_module(path: str) -> bool:
    return path.endswith(".py") and all(part.isidentifier() for part in path.removesuffix(".py").split("/"))


def _fingerprint(fingerprints: "Fingerprints", reference: str) -> str | None:
    try:
        return fingerprints.of(reference).fingerprint
    except CatalogError:
        return None

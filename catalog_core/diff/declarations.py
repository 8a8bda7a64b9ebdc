"""Which keys of an entry, and which Python functions, were edited."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.diff.git import changed_files
from catalog_core.lineage.code_files import has_edited_files
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError
from catalog_core.model.project import Project, Transform
from catalog_core.sql.parser import same_query

if TYPE_CHECKING:
    from catalog_core.python.fingerprint import CodeFingerprints


_STORAGE = (
    "type",
    "location",
    "keys",
    "members",
    "versioned",
    "write",
    "cursor",
    "track",
    "load_args",
    "save_args",
    "fs_args",
    "options",
)
_ABOUT_DATASETS = ("description", "owner", "layer", "tags", "primary_key", "ignore", "retain", "freshness")
_ABOUT_TRANSFORMS = ("name", "refresh", "description", "owner", "tags")
_AS_TYPED = {"location": "filepath", "credentials_name": "credentials"}


class Edit(NamedTuple):
    material: list[str]
    """The keys whose change may change the data."""
    other: list[str]

    @property
    def keys(self) -> list[str]:
        return [*self.material, *self.other]


def dataset_edit(old: Sequence[Dataset], new: Sequence[Dataset]) -> Edit:
    """Each side holds one dataset, or the several transcodings of one."""
    edit = Edit(_differing(old, new, (*_STORAGE, "credentials_name")), _differing(old, new, _ABOUT_DATASETS))
    for key in ("columns", "checks", "tests"):
        before, after = ([getattr(each, key) for each in side] for side in (old, new))
        if before != after and _unplaced(before) != _unplaced(after):
            edit.other.append(key)
    return edit


def transform_edit(old: Transform | None, new: Transform | None, edited_functions: Collection[str]) -> Edit:
    if old is None or new is None:
        return Edit([] if old is new else ["transform added" if new else "transform removed"], [])
    material = ["sql"] if has_other_query(old, new) else []
    if (old.python, old.binding) != (new.python, new.binding) or new.python in edited_functions:
        material.append("python")
    material += _differing([old], [new], ("cmd", "deps"))
    material += ["code files"] if _files_of(new) in edited_functions else []
    # Those of SQL are read off the query.
    edges = () if old.sql is not None and new.sql is not None else ("inputs", "outputs")
    material += _differing([old], [new], (*edges, "params", "window", "credentials_name"))
    return Edit(material, [f"transform's {key}" for key in _differing([old], [new], _ABOUT_TRANSFORMS)])


def has_other_query(old: Transform, new: Transform) -> bool:
    if old.sql is None or new.sql is None:
        return old.sql != new.sql
    return not same_query(old.sql, new.sql)


def _differing(old: Sequence[object], new: Sequence[object], keys: Sequence[str]) -> list[str]:
    def differ(*some: str) -> bool:
        values = attrgetter(*some)
        return list(map(values, old)) != list(map(values, new))

    return [_AS_TYPED.get(key, key) for key in keys if differ(key)] if differ(*keys) else []


def _unplaced(declarations: list[Sequence[Any]]) -> list[dict[str, Any]]:
    return [{each.name: replace(each, place=None) for each in one} for one in declarations]


def edited_functions(root: Path, old: Mapping[str, bytes], references: Collection[str]) -> set[str]:
    """Those of the `module:function` references whose code, or code that they can reach, differs."""
    modules = {path: old.get(path, b"") for path in (old if references else ()) if _is_module(path)}
    if all((root / path).is_file() and (root / path).read_bytes() == each for path, each in modules.items()):
        return set()
    from catalog_core.python.fingerprint import CodeFingerprints
    from catalog_core.python.sources import Sources

    with TemporaryDirectory() as folder:
        for path, source in modules.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(source)
        before, after = CodeFingerprints(Sources(Path(folder))), CodeFingerprints(Sources(root))
        return {each for each in references if _fingerprint(before, each) != _fingerprint(after, each)}


def edited_code_files(project: Project, ref: str) -> set[str]:
    """To go with the edited functions: a mark for each transform whose scripts or `deps` differ."""
    steps = [each for each in project.transforms.values() if each.cmd or each.deps]
    edited = changed_files(project.root, ref) if steps else []
    return {_files_of(each) for each in steps if has_edited_files(project.root, each, edited)}


def _files_of(transform: Transform) -> str:
    return f"files of {transform.name}"


def _is_module(path: str) -> bool:
    return path.endswith(".py") and "." not in path.removesuffix(".py")


def _fingerprint(fingerprints: "CodeFingerprints", reference: str) -> str | None:
    try:
        return fingerprints.of(reference)
    except CatalogError:
        return None

"""What a new dataset is called, what its entry says, and which file that goes into."""

import os
import re
from pathlib import Path

from catalog_core.config.discover import BASE
from catalog_core.config.kedro import is_class
from catalog_core.config.loader import Loader
from catalog_core.config.sources import Sources
from catalog_core.config.storage import escaped, located
from catalog_core.edit.init import CATALOG
from catalog_core.edit.kedro_nodes import is_kedro_project
from catalog_core.edit.likeness import Found, top_of
from catalog_core.edit.spelling import Value
from catalog_core.model.finding import error
from catalog_core.model.project import Project

_KEDRO_CATALOG = "conf/base/catalog.yml"
_CLASSES = {
    "csv": "pandas.CSVDataset",
    "parquet": "pandas.ParquetDataset",
    "excel": "pandas.ExcelDataset",
    "json": "pandas.JSONDataset",
    "yaml": "yaml.YAMLDataset",
    "pickle": "pickle.PickleDataset",
    "text": "text.TextDataset",
}
_SPECIAL = r"[{}@\x00-\x1f]|\$(?=\{)"


def name_for(stem: str) -> str:
    """The stem, but for what would make it a template, a factory, a transcoding or a reserved key."""
    name = re.sub(f"(?:{_SPECIAL})+", "_", stem).lstrip("_. ").rstrip()
    name = name if stem.endswith("_") else name.rstrip("_")
    return {"": "data", "transforms": "transforms_data", "<<": "data"}.get(name, name)


def check_name(name: str) -> str:
    if name_for(name.replace("@", "x")) != name.replace("@", "x"):
        message = f"'{name}' cannot be a dataset's name"
        hint = f"a name holds no braces, starts with no '_' and is not 'transforms'; try '{name_for(name)}'"
        raise error("not-added", message, hint=hint)
    return name


class Entries:
    """New entries go into the base, so that every environment has them."""

    def __init__(self, loader: Loader, project: Project) -> None:
        files = Sources(loader.root).paths(BASE, "catalog")
        self._ours, self._kedros = (_spelt(each, files) for each in (CATALOG, _KEDRO_CATALOG))
        beside = (each for each in project.datasets.values() if str(each.place).startswith("conf/base/"))
        self._is_kedro = is_kedro_project(loader.root) or any(is_class(each.type) for each in beside)
        if self._ours not in files and self._kedros in files and not self._is_kedro:
            self._ours = self._kedros
        projects = [project, loader.for_env(None).project()] if loader.env else [project]
        roots = (os.path.expanduser(located(".", each.data_root)) for each in projects)
        self._starts = [Path(os.path.abspath(loader.root / each)) for each in roots if "://" not in each]

    def entry(self, found: Found) -> tuple[str, dict[str, Value]]:
        """The file and the entry. In a Kedro project they are such that Kedro has the dataset too."""
        path = self._filepath(found.path)
        if self._is_kedro and "{" not in path.replace("${", "") and (entry := _as_kedro(found, path)):
            return self._kedros, entry
        members = "" if found.members is None else f"/{{key}}{found.members}"
        return self._ours, {"type": found.format, "filepath": path + members}

    def _filepath(self, path: Path) -> str:
        start = next((each for each in self._starts if path.is_relative_to(each)), None)
        if start is None and self._starts and _in_one_repository(self._starts[-1], path):
            start = self._starts[-1]
        text = (Path(os.path.relpath(path, start)) if start else path).as_posix()
        if re.search(r"[\\\ud800-\udfff]", text):
            message = f"'{text}' cannot be declared, since it holds a backslash or is not UTF-8"
            raise error("not-added", message, hint="rename it")
        return escaped(text)


def _in_one_repository(folder: Path, path: Path) -> bool:
    """Then a path through `..` holds in every clone, and an absolute one would not."""
    return any((each / ".git").exists() and path.is_relative_to(each) for each in folder.parents)


def _spelt(file: str, files: list[str]) -> str:
    other = file.replace(".yml", ".yaml")
    return other if other in files and file not in files else file


def _as_kedro(found: Found, path: str) -> dict[str, Value] | None:
    """None where no class of Kedro's would read what we do."""
    schema = top_of(found.sample or found.path)
    kind = _CLASSES.get(found.format)
    if kind is None or (found.format == "json" and schema is None):
        return None
    entry: dict[str, Value] = {"type": kind}
    if schema and (sep := (schema.metadata or {}).get(b"catalog.sep", b",").decode()) != ",":
        entry["load_args"] = entry["save_args"] = {"sep": sep}
    if found.members is None:
        return {"type": kind, "filepath": path} | entry
    partitioned = "partitions.PartitionedDataset"
    return {"type": partitioned, "path": path, "dataset": entry, "filename_suffix": found.members}

"""Declaring files, and scanning them."""

from __future__ import annotations

import os
import re
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from catalog_core.config.files import BASE, ProjectFiles
from catalog_core.config.kedro import is_class
from catalog_core.config.loader import Loader
from catalog_core.config.paths import escaped, located
from catalog_core.datasets.registry import Datasets
from catalog_core.datasets.scan import scan
from catalog_core.edit.discover import DeclaredPaths, Discovery, Found, by_sheet, is_pattern, top_of
from catalog_core.edit.importers.kedro import is_kedro_project
from catalog_core.edit.init import CATALOG
from catalog_core.edit.transaction import Transaction, environments
from catalog_core.edit.yaml_text import Value, adding
from catalog_core.formats.header import distinct
from catalog_core.model.findings import CatalogError, Finding, error, errors_in
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.util.disks import relative_path
from catalog_core.util.logging import Progress, silent
from catalog_core.util.text import listed

_New = dict[str, tuple[str, dict[str, Value]]]
"""For each new name, the file that its entry goes into, and that entry."""
_NOTHING_ADDED = Finding("not-added", "the other files were not added either", "note")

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


class Added(NamedTuple):
    added: list[str]
    refreshed: list[str]
    """Datasets that had those files already."""
    profiles: dict[str, Profile]
    findings: list[Finding]

    def to_json(self) -> dict[str, object]:
        findings = [each.to_json() for each in self.findings]
        return {"added": self.added, "refreshed": self.refreshed, "findings": findings}


def add(
    loader: Loader,
    paths: Sequence[Path],
    *,
    name: str | None = None,
    load_args: Mapping[str, Value] | None = None,
    progress: Progress = silent,
) -> Added:
    """Nothing is written until every file has been read. Only folders and workbooks may be added in part."""
    with loader.state.lock():
        before = loader.project().without_errors()
        if any(path.suffix.lower() == ".sql" for path in paths):
            if load_args:
                raise error("not-added", "a query takes no `load_args`")
            return _add_models(loader, before, paths, name)
        if name is None and (code := next((path for path in paths if path.suffix == ".py"), None)):
            entry = f"result: {{type: parquet, python: {code.stem}:FUNCTION, inputs: [NAME]}}"
            hint = f"to run a function, declare its result in {CATALOG}: `{entry}`"
            raise error("not-added", f"'{code}' is Python code, not data", hint=hint)
        found, known, notes = _discovered(before, paths, name)
        if load_args and known:
            dataset = before.datasets[known[0]]
            message, hint = f"'{dataset.name}' is declared already", "set its `load_args` there"
            raise error("not-added", message, dataset=dataset.name, place=dataset.place, hint=hint)
        named = _named(loader, before, found, name, "sheet_name" in (load_args or {}))
        new = _entries(loader, before, named, load_args or {})
        draft, project = _declared(loader, before, new)
        if (loader.root / loader.state.index.file).exists():
            loader.state.index.repair()
        report = scan(Datasets(project, loader.state), [*new, *known], progress=progress, record=False)
        if errors := errors_in(report.findings):
            encoded = {each.dataset for each in errors if each.rule == "wrong-encoding"}
            unread = (each for each in new if each not in report.profiles)
            left_out = [_left_out(each, named[each], loader.root, each in encoded) for each in unread]
            new = {each: entry for each, entry in new.items() if each in report.profiles}
            names_files = any(_existing(loader.root, path).is_file() for path in paths)
            if not report.profiles or (names_files and (len(paths) > 1 or not new)):
                raise CatalogError(*errors, *left_out, *([_NOTHING_ADDED] if new else []))
            draft, project = _declared(loader, before, new)
            known, notes = [each for each in known if each in report.profiles], [*notes, *left_out]
        with draft.saving():
            loader.state.index.update(project, report.profiles)
    return Added(list(new), known, report.profiles, [*report.findings, *notes])


def _add_models(loader: Loader, project: Project, paths: Sequence[Path], name: str | None) -> Added:
    """Each query becomes a Parquet dataset, which `build` makes."""
    if any(path.suffix.lower() != ".sql" for path in paths) or (name and len(paths) > 1):
        raise error(
            "not-added",
            "add .sql files and data files in separate commands, and give a name to one file only",
        )
    declared = {each.sql_file: each.outputs[0] for each in project.transforms.values() if each.sql_file}
    files = [Path(relative_path(_existing(project.root, path), project.root)) for path in paths]
    known = [declared[each.as_posix()] for each in files if each.as_posix() in declared]
    found = [Found(project.root / each, "parquet") for each in files if each.as_posix() not in declared]
    entries = NewEntries(loader, project)
    new = {
        own: entries.model(Path(relative_path(each.path, project.root)))
        for own, each in _named(loader, project, found, name).items()
    }
    with _declared(loader, project, new)[0].saving():
        return Added(list(new), known, {}, [])


def _entries(
    loader: Loader, project: Project, named: dict[str, Found], load_args: Mapping[str, Value]
) -> _New:
    if not named:
        return {}
    entries = NewEntries(loader, project)
    return {name: entries.entry(found, load_args) for name, found in named.items()}


def _declared(loader: Loader, project: Project, new: _New) -> tuple[Transaction, Project]:
    draft = Transaction(loader.root)
    for file in dict.fromkeys(file for file, _ in new.values()):
        entries = {name: entry for name, (home, entry) in new.items() if home == file}
        draft.write(file, adding(*draft.read(file), entries, under=None))
    return draft, draft.tried(loader, project) if new else project


def _discovered(
    project: Project, paths: Sequence[Path], name: str | None
) -> tuple[list[Found], list[str], list[Finding]]:
    """What is new, the datasets that have the rest, and what was left out."""
    owners, known = DeclaredPaths(project), dict[str, None]()

    def is_declared(path: Path) -> bool:
        owner = owners.of(path)
        if name not in (None, owner) and path.is_file() and path in wanted and not owners.exactly(path):
            return False  # One partition, under a name of its own.
        return owner is not None and known.setdefault(owner) is None

    wanted = [_existing(project.root, path) for path in paths]
    discovery = Discovery(project.root, is_declared, named=name is not None)
    every = (each for path in wanted for each in discovery.at(path))
    found = list(
        {(os.path.realpath(each.path), each.prefix, each.partitions): each for each in every}.values()
    )
    if not found and not known:
        hint = "name a file to add it whatever its format"
        raise error(
            "not-added", f"there are no data files in {listed(map(str, paths)) or 'no path'}", hint=hint
        )
    if name is not None and len(found) + len(known) > 1:
        message = f"a name is for one dataset, and these paths hold {len(found) + len(known)}"
        raise error("not-added", message, hint="add them one at a time, or without a name")
    if name is not None and known and name not in known:
        dataset = project.datasets[next(iter(known))]
        message = f"'{paths[0]}' is declared already, as '{dataset.name}'"
        hint = f"to call it '{name}', change the name there"
        raise error("not-added", message, dataset=dataset.name, place=dataset.place, hint=hint)
    return found, list(known), discovery.notes()


def _existing(root: Path, path: Path) -> Path:
    """Relative paths start at the working directory, or failing that at the root, as filepaths do."""
    path = next((each for each in (path, root / os.path.expanduser(path)) if each.exists()), path)
    if not (path.is_file() or path.is_dir()):
        if pattern := next(filter(is_pattern, (path, root / os.path.expanduser(path))), None):
            return _existing(root, pattern.parent) / pattern.name
        is_url = str(path).partition("/")[0].endswith(":")
        hint = "`add` takes local files; type a URL into the catalog as a filepath" if is_url else None
        raise error("missing-data", f"there is no file or folder '{path}'", hint=hint)
    # A link inside the project keeps the name by which the project knows it.
    plain = Path(os.path.abspath(path))
    if plain.is_relative_to(root) and plain.exists() and plain.samefile(path):
        return plain
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _named(
    loader: Loader, project: Project, found: list[Found], given: str | None, has_sheet: bool = False
) -> dict[str, Found]:
    named: dict[str, Found] = {}
    errors = []
    # An entry of that name in another environment would override the new one.
    everywhere = [project, *(each.project() for each in environments(loader) if each.env != loader.env)]
    for name, each in (pair for whole in found for pair in _with_names(whole, given, has_sheet)):
        path = relative_path(each.path, project.root)
        hint = "add it by itself first, with another name under `--name`"
        if taken := next((other.datasets[name] for other in everywhere if name in other.datasets), None):
            message = f"'{path}' cannot be added as '{name}', which is the name of another dataset"
            errors.append(Finding("name-taken", message, dataset=name, place=taken.place, hint=hint))
        elif named.setdefault(name, each) is not each:
            other = relative_path(named[name].path, project.root)
            errors.append(Finding("name-taken", f"'{path}' and '{other}' would both be '{name}'", hint=hint))
    if errors:
        raise CatalogError(*errors)
    return named


def _with_names(found: Found, given: str | None, has_sheet: bool) -> list[tuple[str, Found]]:
    """Where a workbook gives several datasets, each name ends in that of its sheet."""
    name = name_for(_without_spaces(found.stem)) if given is None else check_name(given)
    sheets = [found] if has_sheet else by_sheet(found)
    if len(sheets) == 1:
        return [(name, sheets[0])]
    endings = distinct([_snake_case(str(each.sheet)) for each in sheets])
    return [(f"{name}_{ending}", each) for ending, each in zip(endings, sheets, strict=True)]


def _without_spaces(stem: str) -> str:
    """A name with spaces would need quotes in every query and command."""
    return _snake_case(stem) if " " in stem.strip() else stem


def _snake_case(text: str) -> str:
    return re.sub(r"\W+", "_", unicodedata.normalize("NFC", text)).strip("_").lower()


def _left_out(name: str, found: Found, root: Path, is_encoding: bool) -> Finding:
    """A scan's hints speak of `load_args`, and there is no entry yet to put them in."""
    path = found.path if found.partitions is None else found.path / f"{found.prefix}*{found.partitions}"
    option = "encoding=cp1252" if is_encoding else "KEY=VALUE"
    command = f"catalog add {shlex.quote(relative_path(path, root))} --load-arg {option}"
    return Finding(
        "not-added", f"'{name}' was not added", "note", hint=f"give any `load_args` as in `{command}`"
    )


def name_for(stem: str) -> str:
    """The stem, but for what would make it a template, a factory, a transcoding or a reserved key."""
    name = re.sub(f"(?:{_SPECIAL})+", "_", stem).lstrip("_. ").rstrip()
    name = name if stem.endswith("_") else name.rstrip("_")
    return {"": "data", "transforms": "transforms_data", "<<": "data"}.get(name, name)


def check_name(name: str) -> str:
    if name_for(name.replace("@", "x")) != name.replace("@", "x"):
        message = f"'{name}' cannot be a dataset's name"
        hint = f"a name cannot have braces, start with '_' or be 'transforms'; try '{name_for(name)}'"
        raise error("not-added", message, hint=hint)
    return name


class NewEntries:
    """New entries go into the base, so that every environment has them."""

    def __init__(self, loader: Loader, project: Project) -> None:
        files = ProjectFiles(loader.root).paths(BASE, "catalog")
        self._ours, self._kedros = (_yml_or_yaml(each, files) for each in (CATALOG, _KEDRO_CATALOG))
        beside = (each for each in project.datasets.values() if str(each.place).startswith("conf/base/"))
        self._is_kedro = is_kedro_project(loader.root) or any(is_class(each.type) for each in beside)
        if self._ours not in files and self._kedros in files and not self._is_kedro:
            self._ours = self._kedros
        projects = [project, loader.for_env(None).project()] if loader.env else [project]
        roots = (os.path.expanduser(located(".", each.data_root)) for each in projects)
        self._starts = [Path(os.path.abspath(loader.root / each)) for each in roots if "://" not in each]

    def entry(self, found: Found, load_args: Mapping[str, Value]) -> tuple[str, dict[str, Value]]:
        """The file and the entry. In a Kedro project they are such that Kedro has the dataset too."""
        path = self._filepath(found.path)
        if (
            self._is_kedro
            and "{" not in path.replace("${", "")
            and (entry := _as_kedro(found, path, load_args))
        ):
            return self._kedros, entry
        if found.partitions is not None:
            name = f"{escaped(found.prefix)}{{{found.placeholder}}}{escaped(found.partitions)}"
            path = name if path == "." else f"{path}/{name}"
        return self._ours, {"type": found.format, "filepath": path} | _load_args(found, load_args)

    def model(self, query: Path) -> tuple[str, dict[str, Value]]:
        return self._ours, {"type": "parquet", "sql_file": query.as_posix().replace("${", "\\${")}

    def _filepath(self, path: Path) -> str:
        start = next((each for each in self._starts if path.is_relative_to(each)), None)
        if start is None and self._starts and _in_one_repository(self._starts[-1], path):
            start = self._starts[-1]
        text = (Path(relative_path(path, start)) if start else path).as_posix()
        if re.search(r"[\\\ud800-\udfff]", text):
            message = f"'{text}' cannot be declared, since it holds a backslash or is not UTF-8"
            raise error("not-added", message, hint="rename it")
        return escaped(text)


def _in_one_repository(folder: Path, path: Path) -> bool:
    """Then a path through `..` holds in every clone, and an absolute one would not."""
    return any((each / ".git").exists() and path.is_relative_to(each) for each in folder.parents)


def _yml_or_yaml(file: str, files: list[str]) -> str:
    other = file.replace(".yml", ".yaml")
    return other if other in files and file not in files else file


def _load_args(found: Found, given: Mapping[str, Value]) -> dict[str, Value]:
    sheet = {"sheet_name": found.sheet.replace("${", "\\${")} if found.sheet else {}
    return {"load_args": {**sheet, **given}} if sheet or given else {}


def _as_kedro(found: Found, path: str, load_args: Mapping[str, Value]) -> dict[str, Value] | None:
    """None where no class of Kedro's would read what we do."""
    schema = top_of(found.sample or found.path, load_args)
    kind = _CLASSES.get(found.format)
    if kind is None or found.prefix or (found.format == "json" and schema is None):
        return None
    entry: dict[str, Value] = {"type": kind} | _load_args(found, load_args)
    if (
        schema
        and "sep" not in load_args
        and (sep := (schema.metadata or {}).get(b"catalog.sep", b",").decode()) != ","
    ):
        entry |= {"load_args": {"sep": sep, **load_args}, "save_args": {"sep": sep}}
    if found.partitions is None:
        return {"type": kind, "filepath": path} | entry
    partitioned = "partitions.PartitionedDataset"
    return {"type": partitioned, "path": path, "dataset": entry, "filename_suffix": found.partitions}

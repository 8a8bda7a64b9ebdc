"""Declaring files, and scanning them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from catalog_core.config.loader import Loader
from catalog_core.edit.draft import Draft, environments
from catalog_core.edit.entries import Entries, check_name, name_for
from catalog_core.edit.likeness import Found
from catalog_core.edit.owners import Owners
from catalog_core.edit.spelling import Value, inline
from catalog_core.edit.survey import Survey
from catalog_core.edit.text import adding
from catalog_core.model.finding import CatalogError, Finding, error, errors_in
from catalog_core.model.profile import Profile
from catalog_core.model.progress import Progress, silent
from catalog_core.model.project import Project
from catalog_core.model.wording import listed
from catalog_core.scan.run import scan

_New = dict[str, tuple[str, dict[str, Value]]]
"""For each new name, the file that its entry goes into, and that entry."""
_NOTHING_ADDED = Finding("not-added", "the other files were not added either", "note")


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
    loader: Loader, paths: Sequence[Path], *, name: str | None = None, progress: Progress = silent
) -> Added:
    """Nothing is written until every file has been read. Only folders may be added in part."""
    with loader.store.lock():
        before = loader.project().without_errors()
        found, known, notes = _surveyed(before, paths, name)
        new = _entries(loader, before, _named(loader, before, found, name))
        draft, project = _declared(loader, before, new)
        if (loader.root / loader.store.index.file).exists():
            loader.store.index.mend()
        report = scan(project, loader.store, [*new, *known], progress=progress, record=False)
        if errors := errors_in(report.findings):
            unread = [each for each in new if each not in report.profiles]
            left_out = [_left_out(each, *new.pop(each)) for each in unread]
            if not report.profiles or any(_existing(loader.root, path).is_file() for path in paths):
                raise CatalogError(*errors, *left_out, *([_NOTHING_ADDED] if new else []))
            draft, project = _declared(loader, before, new)
            known, notes = [each for each in known if each in report.profiles], [*notes, *left_out]
        with draft.saving():
            loader.store.index.update(project, report.profiles)
    return Added(list(new), known, report.profiles, [*report.findings, *notes])


def _entries(loader: Loader, project: Project, named: dict[str, Found]) -> _New:
    if not named:
        return {}
    entries = Entries(loader, project)
    return {name: entries.entry(found) for name, found in named.items()}


def _declared(loader: Loader, project: Project, new: _New) -> tuple[Draft, Project]:
    draft = Draft(loader.root)
    for file in dict.fromkeys(file for file, _ in new.values()):
        entries = {name: entry for name, (home, entry) in new.items() if home == file}
        draft.write(file, adding(*draft.read(file), entries, under=None))
    return draft, draft.tried(loader, project) if new else project


def _surveyed(
    project: Project, paths: Sequence[Path], name: str | None
) -> tuple[list[Found], list[str], list[Finding]]:
    """What is new, the datasets that have the rest, and what was left out."""
    owners, known = Owners(project), dict[str, None]()

    def is_declared(path: Path) -> bool:
        owner = owners.of(path)
        if name not in (None, owner) and path.is_file() and path in wanted and not owners.exactly(path):
            return False  # One member, under a name of its own.
        return owner is not None and known.setdefault(owner) is None

    wanted = [_existing(project.root, path) for path in paths]
    survey = Survey(project.root, is_declared, named=name is not None)
    found = list({os.path.realpath(each.path): each for path in wanted for each in survey.at(path)}.values())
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
    return found, list(known), survey.notes()


def _existing(root: Path, path: Path) -> Path:
    """Relative paths start at the working directory, or failing that at the root, as filepaths do."""
    path = next((each for each in (path, root / os.path.expanduser(path)) if each.exists()), path)
    if not (path.is_file() or path.is_dir()):
        is_url = str(path).partition("/")[0].endswith(":")
        hint = "`add` takes local files; type a URL into the catalog as a filepath" if is_url else None
        raise error("missing-data", f"there is no file or folder '{path}'", hint=hint)
    # A link inside the project keeps the name by which the project knows it.
    plain = Path(os.path.abspath(path))
    if plain.is_relative_to(root) and plain.exists() and plain.samefile(path):
        return plain
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _named(loader: Loader, project: Project, found: list[Found], given: str | None) -> dict[str, Found]:
    named: dict[str, Found] = {}
    refusals = []
    # An entry of that name in another environment would come to lie over the new one.
    everywhere = [project, *(each.project() for each in environments(loader) if each.env != loader.env)]
    for each in found:
        name = name_for(each.stem) if given is None else check_name(given)
        path = os.path.relpath(each.path, project.root)
        hint = "add it by itself first, with another name under `--name`"
        if taken := next((other.datasets[name] for other in everywhere if name in other.datasets), None):
            message = f"'{path}' cannot be added as '{name}', which is the name of another dataset"
            refusals.append(Finding("name-taken", message, dataset=name, place=taken.place, hint=hint))
        elif named.setdefault(name, each) is not each:
            other = os.path.relpath(named[name].path, project.root)
            refusals.append(
                Finding("name-taken", f"'{path}' and '{other}' would both be '{name}'", hint=hint)
            )
    if refusals:
        raise CatalogError(*refusals)
    return named


def _left_out(name: str, file: str, entry: dict[str, Value]) -> Finding:
    """A scan's hints speak of options, which need an entry to stand in."""
    hint = f"if it needs `load_args`, put them into this entry in {file}, which `catalog init` starts: "
    return Finding("not-added", f"'{name}' was not added", "note", hint=hint + inline({name: entry})[1:-1])

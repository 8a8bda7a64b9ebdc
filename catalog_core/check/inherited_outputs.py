"""No environment may overwrite the data of one that it inherits from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

from catalog_core.check.environments import named
from catalog_core.check.structure import path_place
from catalog_core.config.loader import Loader
from catalog_core.config.lookup import find, from_factories
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, Finding
from catalog_core.model.project import Project
from catalog_core.storage.base import open_storage
from catalog_core.storage.overlap import LocationIndex
from catalog_core.util.text import listed


def inherited_outputs(loader: Loader, names: Iterable[str]) -> list[Finding]:
    """An error for each of these datasets that this environment must not write."""
    if loader.env is None:
        return []
    project = loader.project(secrets=True)
    outputs = [find(project, name) for name in names]
    if loader.env == "local":
        outputs = _at_risk_from_local(loader, project, outputs)
    found: dict[str, Finding] = {}
    for env in project.inherited if outputs else ():
        inherited = loader.for_env(env, keep_params=True).project(secrets=True)
        for output in _also_in(inherited, outputs):
            found.setdefault(output.name, _error(output, project, inherited))
    return list(found.values())


def _at_risk_from_local(loader: Loader, project: Project, outputs: list[Dataset]) -> list[Dataset]:
    """`local` shares the checkout's own outputs. Those outside it are other people's too."""
    outside = [each for each in outputs if each.private and _is_outside(each, project)]
    by_local_alone = loader.for_env("local").project(secrets=True).datasets if outside else {}
    return [each for each in outside if by_local_alone.get(each.name, each).private]


def _is_outside(dataset: Dataset, project: Project) -> bool:
    with suppress(CatalogError):
        if (path := open_storage(dataset, project.root).local_location()) is not None:
            return not (project.root / path).resolve().is_relative_to(project.root.resolve())
    return True


def unbuildable(project: Project, inherited: Iterable[Project]) -> Iterator[Finding]:
    """A note for `check`: an environment that is only read from may well share its outputs."""
    outputs = [each for each in project.datasets.values() if each.location and project.is_built(each.name)]
    for other in inherited if outputs and project.env != "local" else ():
        if shared := list(_also_in(other, outputs)):
            names = listed(each.name for each in shared)
            message = f"`catalog build` will refuse to write {names} over the data of {named([other.env])}"
            yield Finding("inherited-output", message, "note", hint=_hint(project))
            return


def _also_in(inherited: Project, outputs: list[Dataset]) -> Iterator[Dataset]:
    theirs = [*inherited.datasets.values(), *_from_factories(inherited, outputs)]
    locations = LocationIndex(inherited.root, (each for each in theirs if each.location))
    tables = set()
    if not all(output.location for output in outputs):
        tables = {_table(each, inherited) for each in theirs if not each.location} - {None}
    for output in outputs:
        if not output.location:
            shared = _table(output, inherited) in tables
        else:
            shared = any(locations.stored_at(place) for place in locations.of(output))
        if shared:
            yield output


def _from_factories(inherited: Project, outputs: list[Dataset]) -> Iterator[Dataset]:
    undeclared = (each.name for each in outputs if each.name not in inherited.datasets)
    return filter(None, (from_factories(inherited.factories, name) for name in undeclared))


def _table(dataset: Dataset, project: Project) -> str | None:
    """Credentials of one name lead to another database in each environment, so ask the storage."""
    with suppress(CatalogError):
        return open_storage(dataset, project.root).location() if dataset.is_stored else None
    return None


def _error(output: Dataset, project: Project, inherited: Project) -> Finding:
    where = output.location or _table(output, project)
    message = f"writing '{output.name}' in '{project.env}' would overwrite the data of "
    message += f"{named([inherited.env])} at {where}"
    hint = _hint(project)
    return Finding("inherited-output", message, dataset=output.name, place=path_place(output), hint=hint)


def _hint(project: Project) -> str:
    return f"set `output_root` under `_catalog` in conf/{project.env}/catalog.yml, or give it another place"

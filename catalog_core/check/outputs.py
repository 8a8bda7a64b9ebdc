"""Staging never overwrites production: an environment may not write where one beneath it keeps data."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from catalog_core.check.environment import named
from catalog_core.check.places import Places
from catalog_core.check.structure import path_place
from catalog_core.config.factories import from_factories
from catalog_core.config.loader import Loader
from catalog_core.config.lookup import find
from catalog_core.formats.storage import open_storage
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, Finding
from catalog_core.model.project import Project
from catalog_core.model.wording import listed


def inherited_outputs(loader: Loader, names: Iterable[str]) -> list[Finding]:
    """A refusal for each of these datasets that this environment must not write."""
    if loader.env in (None, "local"):
        return []
    project = loader.project(secrets=True)
    outputs = [find(project, name) for name in names]
    found: dict[str, Finding] = {}
    for env in project.beneath if outputs else ():
        beneath = loader.for_env(env, keep_params=True).project(secrets=True)
        for output in _also_in(beneath, outputs):
            found.setdefault(output.name, _refusal(output, project, beneath))
    return list(found.values())


def unbuildable(project: Project, beneath: Iterable[Project]) -> Iterator[Finding]:
    """A note for `check`: an environment that is only read from may well share its outputs."""
    outputs = [each for each in project.datasets.values() if each.location and project.is_built(each.name)]
    for other in beneath if outputs and project.env != "local" else ():
        if shared := list(_also_in(other, outputs)):
            names = listed(each.name for each in shared)
            message = f"`catalog build` will refuse to write {names} over the data of {named([other.env])}"
            yield Finding("inherited-output", message, "note", hint=_hint(project))
            return


def _also_in(beneath: Project, outputs: list[Dataset]) -> Iterator[Dataset]:
    theirs = [*beneath.datasets.values(), *_from_factories(beneath, outputs)]
    places = Places(beneath.root, (each for each in theirs if each.location))
    tables = set()
    if not all(output.location for output in outputs):
        tables = {_table(each, beneath) for each in theirs if not each.location} - {None}
    for output in outputs:
        if not output.location:
            shared = _table(output, beneath) in tables
        else:
            shared = any(places.holding(place) for place in places.of(output))
        if shared:
            yield output


def _from_factories(beneath: Project, outputs: list[Dataset]) -> Iterator[Dataset]:
    undeclared = (each.name for each in outputs if each.name not in beneath.datasets)
    return filter(None, (from_factories(beneath.factories, name) for name in undeclared))


def _table(dataset: Dataset, project: Project) -> str | None:
    """Credentials of one name lead to another database in each environment, so ask the storage."""
    with suppress(CatalogError):
        return open_storage(dataset, project.root).location() if dataset.is_stored else None
    return None


def _refusal(output: Dataset, project: Project, beneath: Project) -> Finding:
    where = output.location or _table(output, project)
    message = f"writing '{output.name}' in '{project.env}' would overwrite the data of "
    message += f"{named([beneath.env])} at {where}"
    hint = _hint(project)
    return Finding("inherited-output", message, dataset=output.name, place=path_place(output), hint=hint)


def _hint(project: Project) -> str:
    return f"set `output_root` under `_catalog` in conf/{project.env}/catalog.yml, or give it another place"

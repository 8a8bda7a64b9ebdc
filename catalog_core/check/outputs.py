"""Staging never overwrites production: an environment may not write where one beneath it keeps data."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from catalog_core.check.environment import named
from catalog_core.check.places import Places
from catalog_core.check.structure import path_place
from catalog_core.config.loader import Loader
from catalog_core.config.lookup import find
from catalog_core.formats.storage import open_storage
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, Finding
from catalog_core.model.project import Project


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


def _also_in(beneath: Project, outputs: list[Dataset]) -> Iterator[Dataset]:
    theirs = [*beneath.datasets.values(), *_from_factories(beneath, outputs)]
    places = Places(beneath.root, (each for each in theirs if each.location))
    tables = {_table(each, beneath) for each in theirs if not each.location} - {None}
    for output in outputs:
        if not output.location:
            shared = _table(output, beneath) in tables
        else:
            shared = any(places.holding(place) for place in places.of(output))
        if shared:
            yield output


def _from_factories(beneath: Project, outputs: list[Dataset]) -> Iterator[Dataset]:
    for output in outputs if beneath.factories else ():
        with suppress(CatalogError):
            yield find(beneath, output.name)


def _table(dataset: Dataset, project: Project) -> str | None:
    """Credentials of one name lead to another database in each environment, so ask the storage."""
    with suppress(CatalogError):
        return open_storage(dataset, project.root).location() if dataset.is_stored else None
    return None


def _refusal(output: Dataset, project: Project, beneath: Project) -> Finding:
    where = output.location or _table(output, project)
    message = f"writing '{output.name}' in '{project.env}' would overwrite the data of "
    message += f"{named([beneath.env])} at {where}"
    hint = f"set `output_root` under `_catalog` in conf/{project.env}/catalog.yml, "
    hint += "or give the dataset a place of its own there"
    return Finding("inherited-output", message, dataset=output.name, place=path_place(output), hint=hint)

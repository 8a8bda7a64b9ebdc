"""Whether the Python functions that the catalog names exist. Their source tells; none is imported."""

from collections.abc import Iterator
from dataclasses import replace

from catalog_core.model.finding import CatalogError, Finding, Place
from catalog_core.model.project import Project


def unknown_functions(project: Project) -> Iterator[Finding]:
    if not (references := list(_references(project))):
        return
    from catalog_core.python.fingerprints import Fingerprints
    from catalog_core.python.sources import Sources

    code = Fingerprints(Sources(project.root))
    for reference, dataset, place in references:
        try:
            code.of(reference)
        except CatalogError as absent:
            # A warning, since the module may be generated later.
            yield replace(absent.findings[0], severity="warning", dataset=dataset, place=place)


def _references(project: Project) -> Iterator[tuple[str, str | None, Place | None]]:
    for transform in project.transforms.values():
        if transform.python and not transform.unresolved:
            yield transform.python, next(iter(transform.outputs), None), transform.place
    for dataset in project.datasets.values():
        if isinstance(dataset.keys, str) and not dataset.unresolved:
            yield dataset.keys, dataset.name, dataset.origins.get("keys")

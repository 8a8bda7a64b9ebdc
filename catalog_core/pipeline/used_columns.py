"""Which columns of an input a query uses, so that a change of the others need not concern it."""

from dataclasses import replace

from catalog_core.datasets.registry import Datasets
from catalog_core.model.dataset import node_of
from catalog_core.model.project import Transform


def used_columns(datasets: Datasets, transform: Transform, name: str) -> set[str] | None:
    """By the data as it is now. None if it may be any, as for a function."""
    from catalog_core.lineage.schemas import Schemas

    alone = replace(datasets.project, transforms={transform.name: transform})
    stored = (each for each in map(datasets.__getitem__, transform.inputs) if each.dataset.is_stored)
    known = {each.dataset.name: profile for each in stored if (profile := each.profile())}
    analysis = Schemas(alone, known, datasets.state, slot="build").analyses.get(transform.name)
    if analysis is None or analysis.shape.open or analysis.errors or analysis.bind_error:
        return None
    origins = analysis.rows.union(analysis.rest, *analysis.origins)
    return {each.column for each in origins if each.dataset == node_of(name) and each.column}

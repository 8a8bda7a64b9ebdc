"""Which datasets are one person's own, and so stay out of the index that is committed."""

from collections.abc import Mapping
from dataclasses import replace
from operator import attrgetter

from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.project import Project
from catalog_core.model.transform import Transform

_STORAGE = attrgetter(
    *("format", "loader", "location", "keys", "members", "versioned"),
    *("load_args", "save_args", "fs_args", "options", "credentials_name"),
)
_CODE = attrgetter("sql", "python", "params")
_NO_CODE = Transform("")


def with_private(project: Project, shared: Project) -> Project:
    """Marks what the shared project stores or computes otherwise, and whatever is built from that."""
    theirs = {**shared.datasets, **shared.factories}
    private = {
        node_of(name)
        for name, dataset in {**project.datasets, **project.factories}.items()
        if name not in theirs or _STORAGE(dataset) != _STORAGE(theirs[name])
    }
    for name, transform in project.transforms.items():
        if transform.has_code and _CODE(transform) != _CODE(shared.transforms.get(name, _NO_CODE)):
            private.update(map(node_of, transform.outputs))
    made_from: dict[str, list[str]] = {}
    for transform in project.transforms.values():
        for name in transform.inputs if transform.has_code else ():
            made_from.setdefault(node_of(name), []).extend(map(node_of, transform.outputs))
    pending = list(private)
    while pending:
        reached = set(made_from.get(pending.pop(), ())) - private
        private |= reached
        pending += reached
    return replace(
        project, datasets=_marked(project.datasets, private), factories=_marked(project.factories, private)
    )


def _marked(datasets: Mapping[str, Dataset], private: set[str]) -> dict[str, Dataset]:
    return {
        name: replace(each, private=True) if node_of(name) in private else each
        for name, each in datasets.items()
    }

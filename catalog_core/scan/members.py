"""Which keys a collection has now."""

from collections.abc import Iterable

from catalog_core.formats.storage import open_storage
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, error
from catalog_core.model.project import Project
from catalog_core.model.transform import Transform


def current_keys(project: Project, dataset: Dataset) -> list[str] | None:
    """Its declared keys, or those of what it is built from. None means whatever files match."""
    seen: set[str] = set()
    keys: set[str] | None = None
    pending = [dataset]
    while pending:
        each = pending.pop()
        if each.name in seen or not each.placeholder:
            continue
        seen.add(each.name)
        producer = project.producer(each.name)
        if each.keys is not None:
            own = _declared_keys(project, each)
        elif producer and producer.has_code and (drivers := driving_inputs(project, producer)):
            pending += drivers
            continue
        elif each is dataset or not each.is_stored:
            continue
        elif not (
            own := [part.key for part in open_storage(each, project.root).parts() if part.key is not None]
        ):
            continue  # A missing source says nothing about what was built from it.
        keys = set(own) if keys is None else keys | set(own)
    return None if keys is None else sorted(keys)


def driving_inputs(project: Project, transform: Transform) -> list[Dataset]:
    """The inputs that give a transform one member for each key of its output."""
    placeholders = {project.datasets[name].placeholder for name in transform.outputs} - {None}
    return [each for name in transform.inputs if (each := project.datasets[name]).placeholder in placeholders]


def _declared_keys(project: Project, dataset: Dataset) -> list[str]:
    if not isinstance(dataset.keys, str):
        return list(dataset.keys or ())
    from catalog_core.python.functions import load_function

    try:
        keys = load_function(project.root, dataset.keys)()
        if isinstance(keys, str) or not isinstance(keys, Iterable):
            raise TypeError(f"it returned a {type(keys).__name__}, not a list")
        return [str(key) for key in keys]
    except CatalogError:
        raise
    except Exception as failure:
        message = f"the keys function {dataset.keys} failed: {type(failure).__name__}: {failure}"
        raise error("bad-keys", message, dataset=dataset.name, place=dataset.origins.get("keys")) from failure

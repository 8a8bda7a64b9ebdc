"""Which partitions a collection should have, and a loaded collection in Python."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Key, PartitionMapping, label
from catalog_core.model.project import Project
from catalog_core.util.text import counted, listed


def expected_keys(
    project: Project, dataset: Dataset, keys_of: Callable[[Dataset], Collection[Key]]
) -> list[Key] | None:
    """A collection's declared keys, or those of what it is built from. None means whatever files match.

    `keys_of` gives the declared keys of another dataset, the retained ones of a built one, or a source's.
    """
    if dataset.keys is not None:
        return _declared_keys(project, dataset)
    seen = {dataset.name}
    keys: set[Key] = set()
    retained: set[Key] = set()
    is_known = False
    pending = _drivers(project, dataset)
    while pending:
        if (each := pending.pop()).name in seen:
            continue
        seen.add(each.name)
        if each.keys is None and (drivers := _drivers(project, each)):
            pending += drivers
            retained.update(
                map(PartitionMapping(dataset.partitioning, each.partitioning).output_key, keys_of(each))
            )
        elif each.is_stored or each.keys is not None:
            own = keys_of(each)
            keys.update(map(PartitionMapping(dataset.partitioning, each.partitioning).output_key, own))
            # A missing source says nothing about what was built from it.
            is_known = is_known or bool(own) or each.keys is not None
    return sorted(keys.union(without_renamed(retained, keys))) if is_known else None


def without_renamed(keys: Iterable[Key], current: Iterable[Key]) -> set[Key]:
    """Without those that differ from a current key in letter case alone. They did not lose their source."""
    folded = {label(key).casefold() for key in current} if keys else set()
    return {key for key in keys if label(key).casefold() not in folded}


def _drivers(project: Project, dataset: Dataset) -> list[Dataset]:
    producer = project.producer(dataset.name)
    return project.driving_inputs(producer) if producer and producer.has_code else []


def _declared_keys(project: Project, dataset: Dataset) -> list[Key]:
    labels = _call_keys_function(project, dataset) if isinstance(dataset.keys, str) else dataset.keys or ()
    return sorted(set(map(dataset.partitioning.parse, labels)))


def _call_keys_function(project: Project, dataset: Dataset) -> list[str]:
    from catalog_core.python.importer import load_function

    try:
        keys = load_function(project.root, str(dataset.keys))()
        if isinstance(keys, str) or not isinstance(keys, Iterable):
            raise TypeError(f"it returned a {type(keys).__name__}, not a list")
        return [str(key) for key in keys]
    except CatalogError:
        raise
    except Exception as failure:
        message = f"the keys function {dataset.keys} failed: {type(failure).__name__}: {failure}"
        raise error("bad-keys", message, dataset=dataset.name, place=dataset.origins.get("keys")) from failure


class Partitions(Mapping[str, Any]):
    """Partitions by key. One is read each time it is asked for, so a loop holds one at a time."""

    def __init__(self, dataset: Dataset, keys: Iterable[Key], load: Callable[[Key], Any]) -> None:
        self._dataset, self._load = dataset, load
        self._keys = {label(key): key for key in sorted(keys)}

    def __getitem__(self, key: str) -> Any:
        return self._load(self._keys[key])

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        dataset = self._dataset
        return (
            f"<'{dataset.name}': {counted(len(self), 'partition')} by {dataset.partitioning}: {listed(self)}>"
        )


class KeySource(NamedTuple):
    """A collection that a frame may be made from. `pandas.concat` leaves its keys in an unnamed level."""

    column: str
    labels: frozenset[str]

    @classmethod
    def of(cls, dataset: Dataset, keys: Iterable[Key]) -> "KeySource":
        return cls(str(dataset.partitioning), frozenset(map(label, keys)))

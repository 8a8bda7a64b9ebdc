"""A collection in Python."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from catalog_core.model.wording import counted, listed

# The keys last handed out for each collection, by which `save` knows the level that `pandas.concat` made.
_handed_out: dict[str, tuple[str, frozenset[str]]] = {}


class Members(Mapping[str, Any]):
    """Members by key. One is read each time it is asked for, so a loop over them holds one at a time."""

    def __init__(self, name: str, placeholder: str, keys: Iterable[str], read: Callable[[str], Any]) -> None:
        self.name = name
        self.placeholder = placeholder
        self._keys = dict.fromkeys(keys)
        self._read = read
        _handed_out.pop(name, None)
        _handed_out[name] = (placeholder, frozenset(self._keys))

    def __getitem__(self, key: str) -> Any:
        if key not in self._keys:
            raise KeyError(key)
        return self._read(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return f"<'{self.name}': {counted(len(self), 'member')} by {self.placeholder}: {listed(self)}>"


def placeholder_of(keys: set[Any], inputs: Iterable[Any] | None) -> str | None:
    """The placeholder of a collection with all these keys: one of `inputs`, or else any that was loaded."""
    if inputs is None:
        known = list(_handed_out.values())[::-1]
    else:
        known = [(each.placeholder, frozenset(each)) for each in inputs if isinstance(each, Members)]
    return next((placeholder for placeholder, has in known if keys and keys <= has), None)

"""How large a catalog may be once its aliases and variables are expanded."""

from typing import Any

from catalog_core.model.findings import CatalogError, Place, error

MOST_BYTES = 64 * 1024 * 1024
MOST_LEVELS = 100
MOST_NODES = 10_000_000
# Otherwise one long text, repeated by aliases, would fill the memory as a few nodes.
_CHARACTERS_PER_NODE = 32


def too_large(place: Place | None, what: str = "the file") -> CatalogError:
    return error("catalog-limit", f"{what} is larger than the limit of 64 MB", place=place)


def too_deep(place: Place | None) -> CatalogError:
    return error("catalog-limit", f"nesting is deeper than the limit of {MOST_LEVELS} levels", place=place)


def too_many(place: Place | None) -> CatalogError:
    message = "with aliases and variables expanded, this is past the limit of 10 million nodes"
    return error("catalog-limit", message, place=place)


class Ruler:
    """Measures values without expanding them: a part that is shared is visited once."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[int, int]] = {}
        self._alive: list[Any] = []

    def measure(self, value: Any) -> tuple[int, int]:
        """Its nodes and its levels."""
        if not isinstance(value, dict | list):
            return 1 + (len(value) // _CHARACTERS_PER_NODE if isinstance(value, str) else 0), 0
        if id(value) not in self._known:
            nodes, levels = 1, 0
            for part in (*value, *value.values()) if isinstance(value, dict) else value:
                more, below = self.measure(part)
                nodes, levels = nodes + more, max(levels, below)
            self._known[id(value)] = nodes, levels + 1
            self._alive.append(value)
        return self._known[id(value)]

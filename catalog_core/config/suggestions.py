"""Suggestions for unknown names, in a catalog that may hold thousands of both."""

from collections.abc import Collection

from catalog_core.model.wording import did_you_mean

_MOST_COMPARISONS = 300_000


class Suggestions:
    """Each costs a pass over all names, and nobody reads thousands of them, so they run out."""

    def __init__(self) -> None:
        self._compared = 0

    def near(self, name: str, known: Collection[str]) -> str | None:
        if self._compared > _MOST_COMPARISONS:
            return None
        self._compared += len(known)
        return did_you_mean(name[:200], known)

"""Which project to open, as a value that can be sent to another process."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from catalog_core.catalog import Catalog


class Address(NamedTuple):
    root: Path
    env: str | None
    params: Mapping[str, Any] | None

    def open(self, *, allow_errors: bool = False) -> Catalog:
        return Catalog.open(self.root, self.env, params=self.params, allow_errors=allow_errors)

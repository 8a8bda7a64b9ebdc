"""What Delta and Iceberg tables share."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from catalog_core.formats.storage.base import Part
from catalog_core.formats.storage.credentials import reason
from catalog_core.formats.storage.table import Table
from catalog_core.model.finding import CatalogError
from catalog_core.store.digests import Digests

_DENIED = re.compile(
    r"access.denied|forbidden|unauthori[sz]ed|authentication|InvalidAccessKey", re.IGNORECASE
)
_COMMON = re.compile("bool|int|float|double|string|binary|date32|timestamp|decimal128|list|struct|map")


class Lake(Table):
    def version(self, part: Part, digests: Digests, *, exact: bool = True) -> str | None:
        return part.version

    @contextmanager
    def failing(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (CatalogError, GeneratorExit, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as failure:  # A panic in a library's Rust is no Exception.
            said = reason(getattr(failure, "orig", None) or failure, self._settings)
            said, _, row = said.partition(" Preview of invalid data:")  # Of a broken Delta constraint.
            denied = bool(_DENIED.search(said))
            raise self._failure(verb, said.rstrip("."), denied=denied, cells=(row,) if row else ()) from None

    def _stored_as(self, kind: pa.DataType) -> pa.DataType | None:
        if pa.types.is_null(kind):
            return pa.string()
        return kind if _COMMON.match(str(kind)) else None

    @property
    @abstractmethod
    def _settings(self) -> Mapping[str, Any]:
        """All that the entry says of how to connect."""


def as_text(settings: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Both libraries take flat names and text, where YAML gives nesting, numbers and booleans."""
    flat: dict[str, str] = {}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            flat |= as_text(value, f"{prefix}{name}.")
        elif value is not None:
            flat[f"{prefix}{name}"] = str(value).lower() if isinstance(value, bool) else str(value)
    return flat

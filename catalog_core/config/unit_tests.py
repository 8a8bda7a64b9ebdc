"""From the `tests` of an entry to `UnitTest` values."""

from collections.abc import Callable
from functools import partial
from typing import Any

from catalog_core.config.names import Names
from catalog_core.config.validation import Validator
from catalog_core.config.yaml.nodes import (
    NULLS,
    Map,
    Mark,
    Plain,
    Seq,
    Unresolved,
    as_param,
    is_null,
    place_of,
)
from catalog_core.model.dataset import Fixture, FixtureRow, UnitTest
from catalog_core.model.findings import CatalogError
from catalog_core.model.keys import seconds_at

_AS_GIVEN = {"description", "params", "key", "tolerance", "ordered"}


def unit_tests(
    validator: Validator, names: Names, dataset: str, node: Map, keys: dict[str, Any]
) -> tuple[UnitTest, ...]:
    if "tests" not in keys:
        return ()
    reader = _TestReader(validator, names, dataset)
    return tuple(reader.test(node["tests"], name, each) for name, each in keys["tests"].items())


class _TestReader:
    def __init__(self, validator: Validator, names: Names, dataset: str) -> None:
        self._validator, self._names, self._dataset = validator, names, dataset

    def test(self, tests: Map, name: str, keys: dict[str, Any]) -> UnitTest:
        node = tests[name] if isinstance(tests[name], Map) else Map.of()
        given = (
            self._fixture(
                self._names.dataset(each, partial(node["given"].key_place, each)), node["given"], each, rows
            )
            for each, rows in keys.get("given", {}).items()
        )
        return UnitTest(
            name,
            self._fixture(self._dataset, node, "expect", keys.get("expect", [])),
            tuple(given),
            **{key: keys[key] for key in keys.keys() & _AS_GIVEN},
            now=self._now(node, keys.get("now")),
            unresolved=tuple(dict.fromkeys(_reasons(node))),
            place=tests.key_place(name),
        )

    def _fixture(self, dataset: str, node: Map, key: str, given: Any) -> Fixture:
        place = node.key_place(key)
        if isinstance(given, str):
            return Fixture(dataset, path=given.replace("\\", "/"), place=place)
        if key in node and key != "expect" and is_null(node[key]):
            hint = "write `[]` for a table with no rows"
            self._validator.report("invalid-value", f"'{key}' is given neither rows nor a file", place, hint)
        written = node.get(key)
        rows = zip(written, written.marks, strict=True) if isinstance(written, Seq) else ()
        return Fixture(
            dataset, tuple(self._row(*each) for each in rows if isinstance(each[0], Map)), place=place
        )

    def _row(self, row: Map, mark: Mark | None) -> FixtureRow:
        cells, guessed = self._cell(row, str), self._cell(row, as_param)
        return FixtureRow(
            cells, {key: each for key, each in guessed.items() if each != cells[key]}, place_of(mark)
        )

    def _cell(self, value: Any, typed: Callable[[str], Any]) -> Any:
        if isinstance(value, dict):
            return {str(key): self._cell(each, typed) for key, each in value.items()}
        if isinstance(value, list):
            return [self._cell(each, typed) for each in value]
        if type(value) is Plain:
            value = None if value in NULLS else typed(value)
        return self._validator.masker.text(value) if isinstance(value, str) else value

    def _now(self, node: Map, text: str | None) -> float | None:
        if text is None or isinstance(node["now"], Unresolved):
            return None
        try:
            return seconds_at(text)
        except CatalogError:
            message = "'now' must be written like 2026-01-31 or 2026-01-31T08:00:00Z"
            self._validator.report("invalid-value", message, node.value_place("now"))
            return None


def _reasons(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return [reason for each in inner for reason in _reasons(each)]
    return list(value.reasons) if isinstance(value, Unresolved) else []

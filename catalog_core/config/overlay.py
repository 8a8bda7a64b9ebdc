"""Laying an environment's entries over those beneath them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from catalog_core.config import kedro
from catalog_core.config.conform import Reading
from catalog_core.config.definitions import CODE, DOCUMENTATION, LANGUAGES, Schema
from catalog_core.config.factories import is_pattern
from catalog_core.config.layers import SETTINGS, TRANSFORMS, deep_merged
from catalog_core.config.nodes import Map, Unresolved, is_null
from catalog_core.config.objections import kinds_of
from catalog_core.model.finding import Place
from catalog_core.model.wording import did_you_mean

_OURS = {**DOCUMENTATION, **CODE, "keys": {"type": ["array", "string"]}, "members": {"type": "object"}}
_CARRIED = (*DOCUMENTATION, *CODE)
FOREIGN = "\0"
"""Put before a key that has one of our names but is meant for a Kedro class."""


class Entry(NamedTuple):
    keys: Map
    place: Place | None


@dataclass
class Overlay:
    """All that the layers declare. `broken` has the names whose entries could not be used."""

    reading: Reading
    whole: bool
    datasets: dict[str, Entry] = field(default_factory=dict)
    transforms: dict[str, Entry] = field(default_factory=dict)
    settings: Map = field(default_factory=Map.of)
    broken: set[str] = field(default_factory=set)

    def add(self, layer: Map, *, is_base: bool) -> None:
        for name, value in layer.items():
            self.reading.start(None)
            if name == TRANSFORMS and not (isinstance(value, Map) and isinstance(value.get("type"), str)):
                steps = self._mapping(layer, name) or Map.of()
                for each in steps:
                    self._add_transform(steps, each, is_base)
            elif name == SETTINGS:
                self.settings = Map.of(self.settings, self._mapping(layer, name) or Map.of())
            elif not name.startswith("_"):
                self._add_dataset(layer, str(name), is_base)

    def _add_dataset(self, layer: Map, name: str, is_base: bool) -> None:
        self.reading.start(name)
        keys, place = layer[name], layer.key_place(name)
        if isinstance(keys, Unresolved):
            keys = Map.of()
            keys["type"], keys.marks["type"] = layer[name], layer.marks[name]
        if not isinstance(keys, Map):
            hint = "indent its `type` and other keys beneath it; the name of a variable starts with `_`"
            self.reading.report("invalid-value", f"'{name}' must be a dataset's keys", place, hint)
        elif under := self.datasets.get(name):
            over = self._lifted(keys, keys.get("type", under.keys.get("type")))
            self.datasets[name] = Entry(_over(under.keys, over, replaces="type" in keys), under.place)
        elif not is_null(keys.get("type")):
            self.datasets[name] = Entry(self._lifted(keys, keys["type"]), place)
        elif is_base:
            self._report_no_type(name, keys, place)
        elif name not in self.broken:
            self._report_unmatched(
                name, "dataset", self.datasets, place, "give it a `type` to declare a new one"
            )
            return
        if name not in self.datasets:
            self.broken.add(name)

    def _add_transform(self, steps: Map, name: str, is_base: bool) -> None:
        keys, place = self._mapping(steps, name) or Map.of(), steps.key_place(name)
        if under := self.transforms.get(name):
            self.transforms[name] = Entry(_over(under.keys, keys, replaces=False), under.place)
        elif is_base or "outputs" in keys:
            self.transforms[str(name)] = Entry(keys, place)
        else:
            self._report_unmatched(name, "transform", self.transforms, place, "a new one needs `outputs`")

    def _mapping(self, parent: Map, key: str) -> Map | None:
        if isinstance(value := parent[key], Map):
            return value
        if not is_null(value):
            message = f"'{key}' must be a mapping of keys to values"
            self.reading.report("invalid-value", message, parent.key_place(key))
        return None

    def _report_no_type(self, name: str, keys: Map, place: Place | None) -> None:
        slip = next((key for key in keys if did_you_mean(key[:100], ["type"])), None)
        if hint := did_you_mean(name[:100], [TRANSFORMS, SETTINGS]):
            self.reading.report("missing-key", f"'{name}' has no 'type'", place, hint)
        elif slip and slip != "type":
            message = f"unknown key '{slip}' in '{name}'"
            self.reading.report("unknown-key", message, keys.key_place(slip), "did you mean 'type'?")
        else:
            self.reading.report(
                "missing-key", f"'{name}' has no 'type'", place, "add one, such as `type: csv`"
            )

    def _report_unmatched(self, name: str, kind: str, known: Any, place: Place | None, mend: str) -> None:
        if self.whole:
            hint = did_you_mean(name, (each for each in known if is_pattern(each) == is_pattern(name)))
            message = f"'{name}' overrides nothing: no {kind} beneath this environment has that name"
            self.reading.report("unmatched-override", message, place, hint or mend)

    def _lifted(self, keys: Map, type: Any) -> Map:
        """With our keys out of `metadata`, and those that are a class's own set apart."""
        foreign = _foreign_keys(keys, type) if isinstance(type, str) and kedro.is_class(type) else ()
        if not foreign and not isinstance(keys.get("metadata"), Map):
            return keys
        made = Map.of(keys)
        for key in foreign:
            made[FOREIGN + key] = made.pop(key)
            made.marks[FOREIGN + key] = made.marks.pop(key)
        if isinstance(notes := made.get("metadata"), Map):
            del made["metadata"]
            self._lift(notes, made)
        return made

    def _lift(self, notes: Map, made: Map) -> None:
        """`metadata` is free, so what does not have the shape of our key is somebody else's."""
        has_code = any(key in notes or key in made for key in LANGUAGES) or "type" not in made
        for key, value in notes.items():
            if key not in _OURS:
                self._warn_of_slip(key, notes)
            elif key in made and made[key] != value:
                message = f"'{key}' stands both in the entry and under 'metadata'"
                self.reading.report("duplicate-key", message, notes.key_place(key))
            elif _has_shape(value, _OURS[key]) and (has_code or key not in CODE):
                made.take(key, notes)
        viz = notes.get("kedro-viz")
        if isinstance(viz, Map) and "layer" in viz and "layer" not in notes:
            made.take("layer", viz)

    def _warn_of_slip(self, key: str, notes: Map) -> None:
        if meant := kedro.slip_for(key, tuple(_OURS)):
            message = f"'{key}' under 'metadata' is not one of our keys"
            self.reading.report(
                "unknown-key", message, notes.key_place(key), f"did you mean '{meant}'?", "warning"
            )


def _foreign_keys(keys: Map, type: str) -> list[str]:
    """`sql` means a query to `pandas.SQLQueryDataset`, and `params` a request's to `api.APIDataset`."""
    ours = keys.keys() & _OURS.keys()
    if not ours or kedro.class_name(type) in kedro.CLASSES:
        return []
    has_code = not kedro.takes_sql(type) and any(key in keys for key in LANGUAGES)
    return [key for key in ours if (key in CODE and not has_code) or not _has_shape(keys[key], _OURS[key])]


def _has_shape(value: Any, schema: Schema) -> bool:
    kind = "object" if isinstance(value, dict) else "array" if isinstance(value, list) else "string"
    flat = kind != "array" or not any(isinstance(each, dict | list) for each in value)
    return is_null(value) or (kind in kinds_of(schema) and flat)


def _over(under: Map, over: Map, *, replaces: bool) -> Map:
    """`replaces` drops how the dataset was stored. Code in another language drops the old code."""
    dropped = {key for key in under if replaces and key not in _CARRIED}
    if any(key in over for key in LANGUAGES):
        dropped |= {*LANGUAGES, *([] if "python" in over else ["inputs"])}
    kept = Map.of()
    for key in under:
        if key not in dropped:
            kept.take(key, under)
    merged: Map = Map.of(kept, over) if replaces else deep_merged(kept, over)
    return merged

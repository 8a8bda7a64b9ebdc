"""Laying an environment's entries over those beneath them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from catalog_core.config.conform import Reading
from catalog_core.config.definitions import CODE, DOCUMENTATION, LANGUAGES
from catalog_core.config.layers import SETTINGS, TRANSFORMS, deep_merged
from catalog_core.config.metadata import sorted_keys
from catalog_core.config.nodes import Map, Unresolved, is_null
from catalog_core.config.suggestions import Suggestions
from catalog_core.model.finding import Place
from catalog_core.model.wording import did_you_mean

_CARRIED = (*DOCUMENTATION, *CODE)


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
    _suggestions: Suggestions = field(default_factory=Suggestions)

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
        if name != name.strip() or not name:
            message = "a dataset's name may not be empty, or start or end with a space"
            self.reading.report("invalid-value", message, place, "indent with ordinary spaces")
        elif not isinstance(keys, Map):
            hint = "indent its `type` and other keys beneath it; the name of a variable starts with `_`"
            self.reading.report("invalid-value", f"'{name}' must be a dataset's keys", place, hint)
        elif under := self.datasets.get(name):
            over = sorted_keys(self.reading, keys, under.keys)
            self.datasets[name] = Entry(_over(under.keys, over, replaces="type" in keys), under.place)
        elif not is_null(keys.get("type")):
            self.datasets[name] = Entry(sorted_keys(self.reading, keys), place)
        elif is_base:
            self._add_untyped(name, keys, place)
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

    def _add_untyped(self, name: str, keys: Map, place: Place | None) -> None:
        """A misspelt `type` is taken as meant, so that the entry's other mistakes are found too."""
        reserved = did_you_mean(name[:100], [TRANSFORMS, SETTINGS])
        slip = next((key for key in keys if key != "type" and did_you_mean(key[:100], ["type"])), None)
        if slip and not reserved:
            message = f"unknown key '{slip}' in '{name}'"
            self.reading.report("unknown-key", message, keys.key_place(slip), "did you mean 'type'?")
            meant = Map.of(keys)
            meant["type"], meant.marks["type"] = meant.pop(slip), meant.marks.pop(slip)
            self.datasets[name] = Entry(sorted_keys(self.reading, meant), place)
        else:
            holds_entries = any(isinstance(each, Map) and "type" in each for each in keys.values())
            hint = (
                "move the datasets in it to the top level"
                if holds_entries
                else "add one, such as `type: csv`"
            )
            self.reading.report("missing-key", f"'{name}' has no 'type'", place, reserved or hint)

    def _report_unmatched(self, name: str, kind: str, known: Any, place: Place | None, mend: str) -> None:
        if self.whole:
            hint = self._suggestions.near(name, known)
            message = f"'{name}' overrides nothing: no {kind} beneath this environment has that name"
            self.reading.report("unmatched-override", message, place, hint or mend)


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

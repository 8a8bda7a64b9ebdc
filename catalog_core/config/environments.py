"""Environments: reading each one's files, and overriding the entries that it inherits."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

from catalog_core.config.files import BASE, ProjectFiles
from catalog_core.config.interpolation import Context, Variables
from catalog_core.config.kedro import sorted_keys
from catalog_core.config.params import overridden_by, typed_as_kedro
from catalog_core.config.schema import CODE, DOCUMENTATION, LANGUAGES, WRITING
from catalog_core.config.ties import Kept, Ties
from catalog_core.config.validation import Validator
from catalog_core.config.yaml import limits
from catalog_core.config.yaml.nodes import Map, Unresolved, is_null
from catalog_core.config.yaml.parser import parse_file
from catalog_core.model.findings import CatalogError, Finding, Place
from catalog_core.util.text import Suggestions, did_you_mean

SETTINGS = "_catalog"
TRANSFORMS = "transforms"

_CARRIED = (*DOCUMENTATION, *CODE, *WRITING)


class Layer(NamedTuple):
    """The files of one role in one environment, as they were typed."""

    keys: Map
    findings: list[Finding]
    has_variables: bool
    whole: bool
    """Every file could be read, so a name that is not here is really absent."""


class Layers:
    """Parses each file once, however many environments are made from it."""

    def __init__(self, sources: ProjectFiles, kept: Kept | None = None) -> None:
        self.sources = sources
        self.kept = kept or Kept()
        self.ties = Ties()
        self.parsed: dict[str, Map] = {}
        """Each file's keys."""
        self.models: dict[str, list[str]] = {}
        """By environment, the names of all its models."""
        self._read: dict[tuple[str, str], Layer] = {}

    def get(self, name: str, role: str) -> Layer:
        if (name, role) not in self._read:
            self._read[name, role] = self._join(self.sources.paths(name, role), role)
        return self._read[name, role]

    def chain(self, env: str | None, findings: list[Finding]) -> list[str]:
        """The layers' names, from the base up."""
        names = [env or BASE]
        while isinstance(settings := self.get(names[0], "catalog").keys.get(SETTINGS), Map):
            parent = settings.get("extends")
            if not isinstance(parent, str) or is_null(parent) or parent == BASE:
                break
            if failure := self._error(str(parent), names, settings.value_place("extends")):
                findings.append(failure)
                break
            names.insert(0, str(parent))
        return names if names[0] == BASE else [BASE, *names]

    def with_kept(self, chain: list[str], read: Collection[str]) -> list[str]:
        """The names of the datasets that were read and of those that were kept, in declared order."""
        if not self.kept.names:
            return list(read)
        written = [*(name for layer in chain for name in self.kept.order[layer]), *self.models[chain[-1]]]
        return list(dict.fromkeys([*(n for n in written if n in self.kept.names or n in read), *read]))

    def resolved(self, names: list[str], role: str, context: Context) -> list[Map]:
        """Each layer's keys with their variables filled in, from the base up."""
        done: list[Map] = []
        for layer in (self.get(name, role) for name in names):
            context.findings += layer.findings
            plain = not layer.has_variables
            done.append(layer.keys if plain else Variables(layer.keys, done[::-1], context).resolved())
        return done

    def credentials(self, names: list[str], context: Context) -> Map:
        """This fills in the context's globals and parameters too, since credentials may use them."""
        context.globals = Map.of(*self.resolved(names, "globals", context))
        context.parameters = cache(partial(self._parameters, names, replace(context, parameters=Map.of)))
        return Map.of(*self.resolved(names, "credentials", context))

    def _parameters(self, names: list[str], context: Context) -> Map:
        """An environment replaces a top-level key whole. `--param` comes before variables."""
        done: list[Map] = []
        for layer in (self.get(name, "parameters") for name in names):
            context.findings += layer.findings
            done.append(Variables(overridden_by(layer.keys, context), done[::-1], context).resolved())
        return Map.of(typed_as_kedro(Map.of(*done)))

    def _error(self, parent: str, names: list[str], place: Place | None) -> Finding | None:
        known = self.sources.environments()
        if names[0] == BASE:
            return Finding(
                "invalid-value", "'extends' has no effect outside an environment", "warning", place=place
            )
        if parent in names:
            loop = " -> ".join([*reversed(names), parent])
            return Finding("invalid-value", f"environments extend each other: {loop}", place=place)
        if parent not in known:
            self.sources.paths(parent, "catalog")
            message = f"there is no environment '{parent}' to extend"
            return Finding("unknown-environment", message, place=place, hint=did_you_mean(parent, known))
        return None

    def _join(self, paths: list[str], role: str) -> Layer:
        keys, has_variables, whole = Map.of(), False, True
        findings: list[Finding] = []
        for path in paths:
            try:
                content = self.sources.read(path)
                found, errors, nodes = parse_file(path, self.kept.remainders.get(path, content))
            except OSError as failure:
                message = f"cannot read the file: {str(failure.strerror).lower()}"
                found, errors, whole = Map.of(), [Finding("io-error", message, place=Place(path))], False
            except CatalogError as failure:
                found, errors, whole = Map.of(), failure.findings, False
            else:
                has_variables |= b"${" in content
                self.parsed[path] = found
                self.ties.note_fullness(nodes / limits.MOST_NODES)
            findings += errors
            join = _with_parameters if role == "parameters" else _joined
            keys = Map.of(keys, found) if role == "globals" or not keys else join(keys, found, findings)
        return Layer(keys, findings, has_variables, whole)


def _joined(keys: Map, more: Map, findings: list[Finding], *, top: bool = True) -> Map:
    """Add a file's keys. Templates are merged, as in Kedro; any other name may stand only once."""
    for key, value in more.items():
        old = keys.get(key)
        if key not in keys or (top and key in (TRANSFORMS, SETTINGS) and is_null(old)):
            keys.take(key, more)
        elif top and key in (TRANSFORMS, SETTINGS) and isinstance(old, Map) and isinstance(value, Map):
            keys[key] = _joined(Map.of(old), value, findings, top=False)
        elif top and key.startswith("_") and key != SETTINGS:
            keys[key] = deep_merged(old, value)
        elif not (top and key in (TRANSFORMS, SETTINGS) and is_null(value)):
            message = f"'{key}' is written twice; the first is at {keys.key_place(key)}"
            findings.append(Finding("duplicate-key", message, place=more.key_place(key)))
    return keys


def _with_parameters(keys: Map, more: Map, findings: list[Finding]) -> Map:
    """As in Kedro, the files of one environment may share a mapping, but not a value."""
    made = Map.of(keys, more)
    for key in keys.keys() & more.keys():
        if isinstance(keys[key], Map) and isinstance(more[key], Map):
            made[key] = _with_parameters(keys[key], more[key], findings)
        elif not key.startswith("_"):
            message = f"the parameter '{key}' is written twice; the first is at {keys.key_place(key)}"
            findings.append(Finding("duplicate-key", message, place=more.key_place(key)))
    return made


def deep_merged(under: Any, over: Any) -> Any:
    """Mappings are merged at every level; anything else is replaced."""
    if not (isinstance(under, Map) and isinstance(over, Map)):
        return over
    made = Map.of(under, over)
    for key in (under.keys() & over.keys()) - {"credentials"}:
        made[key] = deep_merged(under[key], over[key])
    return made


class RawEntry(NamedTuple):
    keys: Map
    place: Place | None


@dataclass
class Overlay:
    """All that the layers declare. `broken` has the names whose entries could not be used."""

    validator: Validator
    whole: bool
    datasets: dict[str, RawEntry] = field(default_factory=dict)
    models: dict[str, RawEntry] = field(default_factory=dict)
    """Those that no entry has added to yet. They come last."""
    transforms: dict[str, RawEntry] = field(default_factory=dict)
    settings: Map = field(default_factory=Map.of)
    broken: set[str] = field(default_factory=set)
    _suggestions: Suggestions = field(default_factory=Suggestions)

    def add_settings(self, layer: Map) -> None:
        """Those of all layers come first, since they may declare models."""
        if isinstance(given := layer.get(SETTINGS), Map):
            self.settings = deep_merged(self.settings, given)

    def add(self, layer: Map, *, is_base: bool) -> None:
        for name, value in layer.items():
            self.validator.start(None)
            if name == TRANSFORMS and not (isinstance(value, Map) and isinstance(value.get("type"), str)):
                steps = self._mapping(layer, name) or Map.of()
                for each in steps:
                    self._add_transform(steps, each, is_base)
            elif name == SETTINGS:
                self._mapping(layer, name)
            elif not name.startswith("_"):
                self._add_dataset(layer, str(name), is_base)

    def _add_dataset(self, layer: Map, name: str, is_base: bool) -> None:
        self.validator.start(name)
        keys, place = layer[name], layer.key_place(name)
        if isinstance(keys, Unresolved):
            keys = Map.of()
            keys["type"], keys.marks["type"] = layer[name], layer.marks[name]
        if name != name.strip() or not name:
            message = "a dataset's name may not be empty, or start or end with a space"
            self.validator.report("invalid-value", message, place, "indent with ordinary spaces")
        elif not isinstance(keys, Map):
            hint = "indent its `type` and other keys beneath it; the name of a variable starts with `_`"
            self.validator.report("invalid-value", f"'{name}' must be a dataset's keys", place, hint)
        elif under := self.datasets.get(name) or self.models.pop(name, None):
            over = sorted_keys(self.validator, keys, under.keys)
            self.datasets[name] = RawEntry(_over(under.keys, over, replaces="type" in keys), under.place)
        elif not is_null(keys.get("type")):
            self.datasets[name] = RawEntry(sorted_keys(self.validator, keys), place)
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
            self.transforms[name] = RawEntry(_over(under.keys, keys, replaces=False), under.place)
        elif is_base or "outputs" in keys:
            self.transforms[str(name)] = RawEntry(keys, place)
        else:
            self._report_unmatched(name, "transform", self.transforms, place, "a new one needs `outputs`")

    def _mapping(self, parent: Map, key: str) -> Map | None:
        if isinstance(value := parent[key], Map):
            return value
        if not is_null(value):
            message = f"'{key}' must be a mapping of keys to values"
            self.validator.report("invalid-value", message, parent.key_place(key))
        return None

    def _add_untyped(self, name: str, keys: Map, place: Place | None) -> None:
        """A misspelt `type` is taken as meant, so that the entry's other errors are found too."""
        reserved = did_you_mean(name[:100], [TRANSFORMS, SETTINGS])
        misspelt = next((key for key in keys if key != "type" and did_you_mean(key[:100], ["type"])), None)
        if misspelt and not reserved:
            message = f"unknown key '{misspelt}' in '{name}'"
            self.validator.report("unknown-key", message, keys.key_place(misspelt), "did you mean 'type'?")
            meant = Map.of(keys)
            meant["type"], meant.marks["type"] = meant.pop(misspelt), meant.marks.pop(misspelt)
            self.datasets[name] = RawEntry(sorted_keys(self.validator, meant), place)
        else:
            holds_entries = any(isinstance(each, Map) and "type" in each for each in keys.values())
            hint = (
                "move the datasets in it to the top level"
                if holds_entries
                else "add one, such as `type: csv`"
            )
            self.validator.report(
                "missing-key",
                f"'{name}' has no 'type'",
                place,
                reserved or self._suggestions.near(name, self.models) or hint,
            )

    def _report_unmatched(self, name: str, kind: str, known: Any, place: Place | None, fix: str) -> None:
        if self.whole:
            hint = self._suggestions.near(name, known)
            message = f"'{name}' overrides nothing: no inherited {kind} has that name"
            self.validator.report("unmatched-override", message, place, hint or fix)


def _over(under: Map, over: Map, *, replaces: bool) -> Map:
    """`replaces` drops how the dataset was stored. Code in another language drops the old code."""
    dropped = {key for key in under if replaces and key not in _CARRIED}
    if any(key in over for key in LANGUAGES):
        dropped |= {*LANGUAGES, *([] if "python" in over else ["inputs"])}
        dropped |= set() if "python" in over or "cmd" in over else {"deps"}
    kept = Map.of()
    for key in under:
        if key not in dropped:
            kept.take(key, under)
    merged: Map = Map.of(kept, over) if replaces else deep_merged(kept, over)
    return merged

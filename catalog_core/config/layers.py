"""An environment's layers: the base and those over it, each joined from its files and resolved."""

from typing import Any, NamedTuple

from catalog_core.config.discover import BASE
from catalog_core.config.nodes import Map, is_null
from catalog_core.config.parse import parse_file
from catalog_core.config.sources import Sources
from catalog_core.config.variables import Context, Variables
from catalog_core.model.finding import CatalogError, Finding, Place
from catalog_core.model.wording import did_you_mean

SETTINGS = "_catalog"
TRANSFORMS = "transforms"


class Layer(NamedTuple):
    """The files of one role in one environment, as they were typed."""

    keys: Map
    findings: list[Finding]
    has_variables: bool
    whole: bool
    """Every file could be read, so a name that is not here is really absent."""


class Layers:
    """Parses each file once, however many environments are made from it."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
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
            if refusal := self._refusal(str(parent), names, settings.value_place("extends")):
                findings.append(refusal)
                break
            names.insert(0, str(parent))
        return names if names[0] == BASE else [BASE, *names]

    def resolved(self, names: list[str], role: str, context: Context) -> list[Map]:
        """Each layer's keys with their variables filled in, from the base up."""
        done: list[Map] = []
        for layer in (self.get(name, role) for name in names):
            context.findings += layer.findings
            plain = not layer.has_variables
            done.append(layer.keys if plain else Variables(layer.keys, done[::-1], context).resolved())
        return done

    def credentials(self, names: list[str], context: Context) -> Map:
        """This fills in the context's globals too, since credentials may use them."""
        context.globals = Map.of(*self.resolved(names, "globals", context))
        return Map.of(*self.resolved(names, "credentials", context))

    def _refusal(self, parent: str, names: list[str], place: Place | None) -> Finding | None:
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
        # Kedro reads only globals.yml today, so that one has the last word.
        for path in sorted(paths, key=lambda path: path.endswith("/globals.yml")):
            try:
                content = self.sources.read(path)
                found, mistakes = parse_file(path, content)
            except OSError as failure:
                message = f"cannot read the file: {str(failure.strerror).lower()}"
                found, mistakes, whole = Map.of(), [Finding("io-error", message, place=Place(path))], False
            except CatalogError as refusal:
                found, mistakes, whole = Map.of(), refusal.findings, False
            else:
                has_variables |= b"${" in content
            findings += mistakes
            keys = Map.of(keys, found) if role == "globals" or not keys else _joined(keys, found, findings)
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


def deep_merged(under: Any, over: Any) -> Any:
    """Mappings are merged at every level; anything else is replaced."""
    if not (isinstance(under, Map) and isinstance(over, Map)):
        return over
    made = Map.of(under, over)
    for key in (under.keys() & over.keys()) - {"credentials"}:
        made[key] = deep_merged(under[key], over[key])
    return made

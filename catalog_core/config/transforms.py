"""From an entry, or from the code on a dataset, to a transform."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from catalog_core.config.commands import Braces, split_words
from catalog_core.config.datasets import credential_fields, words
from catalog_core.config.environments import RawEntry
from catalog_core.config.files import ProjectFiles
from catalog_core.config.interpolation import Context
from catalog_core.config.lookup import is_pattern
from catalog_core.config.names import Names
from catalog_core.config.params import overridden_by
from catalog_core.config.schema import CODE, LANGUAGES, TRANSFORM
from catalog_core.config.validation import Validator
from catalog_core.config.write_modes import cursor_findings, mode_findings
from catalog_core.config.yaml.nodes import Map, Unresolved, is_null, real
from catalog_core.model.binding import Binding
from catalog_core.model.command import names_in
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, Finding, Place
from catalog_core.model.project import Project, Transform, as_tuple
from catalog_core.util.text import did_you_mean, listed, seconds_in


def with_params(entry: RawEntry, context: Context, name: str | None = None) -> RawEntry:
    """With the values of `--param` in place of its params. `name` is its transform's."""
    params, outputs = entry.keys.get("params"), entry.keys.get("outputs")
    if not (isinstance(params, Map) and context.params):
        return entry
    keys = Map.of(entry.keys)
    owners = [*(outputs if isinstance(outputs, list) else [outputs]), name]
    keys["params"] = overridden_by(params, context, (each for each in owners if isinstance(each, str)))
    return RawEntry(keys, entry.place)


def has_code(node: Mapping[str, Any]) -> bool:
    return any(not is_null(node[key]) for key in LANGUAGES if key in node)


def queries_in(entries: Iterable[RawEntry], files: ProjectFiles) -> Iterator[tuple[str, Place | None]]:
    """Each with its start."""
    for keys, _ in entries:
        if isinstance(sql := keys.get("sql"), str):
            yield real(sql), keys.value_place("sql")
        elif type(path := keys.get("sql_file")) is str:
            with suppress(CatalogError):
                yield files.read_sql(path), Place(path, 1, 1)


@dataclass
class Transforms:
    validator: Validator
    names: Names
    context: Context
    _wanted: dict[str, set[str]] = field(default_factory=dict)
    """The `$names` in each transform's query."""

    def declared(self, name: str, entry: RawEntry) -> Transform:
        self.validator.start(None)
        keys = self.validator.entry(entry.keys, TRANSFORM, name, entry.place)
        outputs = self._datasets(entry.keys, keys, "outputs")
        is_query = "sql" in keys or "sql_file" in keys
        if is_query and not entry.keys.get("outputs") and len(keys) == len(entry.keys):
            self.validator.report("missing-key", f"'{name}' has no 'outputs'", entry.place)
        elif not entry.keys:
            self.validator.report("missing-key", f"'{name}' has no 'inputs' and no 'outputs'", entry.place)
        elif len(outputs) > 1 and is_query:
            self.validator.report(
                "invalid-value", "a query has one output", entry.keys.value_place("outputs")
            )
        about: dict[str, Any] = {
            "description": keys.get("description"),
            "owner": keys.get("owner"),
            "tags": words(keys.get("tags")),
        }
        credentials = credential_fields(self.validator, entry.keys, keys, as_mapping=False)
        return self._with_code(
            Transform(name, outputs=outputs, place=entry.place, **about, **credentials), entry, keys
        )

    def on_dataset(self, name: str, entry: RawEntry, keys: dict[str, Any]) -> Transform | None:
        """Call it right after the entry was read."""
        if not has_code(entry.keys):
            for key in sorted(keys.keys() & {"call", "deps", "params", "refresh", "window"}):
                message = f"'{key}' needs code: 'sql', 'sql_file', 'python' or 'cmd'"
                self.validator.report("missing-key", message, entry.keys.key_place(key))
            if "inputs" not in keys:
                return None
        if is_pattern(name):
            hint = "write a transform for each name that it should make"
            self.validator.report("invalid-value", "a factory cannot have code", entry.place, hint)
            return None
        self.validator.unresolved = [
            (key, reason) for key, reason in self.validator.unresolved if key in CODE
        ]
        return self._with_code(Transform(name, outputs=(name,), place=entry.place), entry, keys)

    def complete_commands(
        self, transforms: dict[str, Transform], datasets: MutableMapping[str, Dataset]
    ) -> None:
        """What a name in braces stands for is known only once the outputs' placeholders are."""
        if not (commands := [each for each in transforms.values() if each.cmd]):
            return
        factories = {each: datasets[each] for each in self.names.patterns if each in datasets}
        braces = Braces(datasets, factories, self.names.params)
        transforms.update({each.name: braces.completed(each) for each in commands})
        self.validator.findings += braces.findings

    def unknown_params(
        self, transforms: Mapping[str, Transform], datasets: Mapping[str, Dataset]
    ) -> Iterator[Finding]:
        """A query may use its params, and the key of its step."""
        project = Project(Path(), datasets=datasets, transforms=transforms)
        for name, wanted in self._wanted.items():
            each = transforms[name]
            if each.unresolved or not all(output in datasets for output in each.outputs):
                continue
            known = [*map(str, (*each.params, *self.names.params)), *project.partitioning(each).columns]
            known += ["cursor"] if any(datasets[output].cursor for output in each.outputs) else []
            for param in sorted(p for p in wanted if p.casefold() not in map(str.casefold, known)):
                hint = did_you_mean(param, known) or "give it a value under `params`"
                if param in project.split(each).columns:
                    hint = f"give the output `keys`, or add an input with {{{param}}} in its path"
                message = f"the query uses '${param}', which is not one of the params of '{name}'"
                yield Finding("unknown-param", message, place=each.sql_place, hint=hint)

    def uses_params(self, name: str) -> bool:
        return bool(self._wanted.get(name))

    def write_mode_findings(self, read: Project, whole: Project) -> Iterator[Finding]:
        """Of the entries that were read. `whole` has those that were kept too."""
        for dataset in (*read.datasets.values(), *read.factories.values()):
            yield from mode_findings(dataset)
        for name, each in read.transforms.items():
            if each.has_code and not each.unresolved:
                yield from cursor_findings(whole, each, self._wanted.get(name))

    def _with_code(self, transform: Transform, entry: RawEntry, keys: dict[str, Any]) -> Transform:
        node = entry.keys
        if len(languages := [key for key in LANGUAGES if key in keys]) > 1:
            message = f"'{transform.name}' has {listed(languages)}, and may have only one of them"
            self.validator.report("invalid-value", message, node.key_place(languages[1]))
        inputs = self._datasets(node, keys, "inputs")
        reasons = (
            reason for key, reason in self.validator.unresolved if key in (*CODE, "outputs", "credentials")
        )
        # Code that is wrong or unset is still code, so that its outputs are not taken for sources.
        unset = str(node["python"]) if isinstance(node.get("python"), Unresolved) else None
        transform = replace(
            transform,
            **self._query(node, keys),
            python=keys.get("python", unset),
            binding=self._binding(node, keys),
            cmd=self._command(node, keys),
            deps=tuple(each.replace("\\", "/") for each in as_tuple(keys.get("deps"))),
            params=keys.get("params", {}),
            refresh=_seconds(keys.get("refresh")),
            unresolved=tuple(dict.fromkeys(reasons)),
        )
        source = node["sql"] if "sql" in keys else transform.sql
        if source and not isinstance(source, Unresolved):
            transform, self._wanted[transform.name] = self.names.completed(transform, real(source))
            inputs = tuple(dict.fromkeys([*transform.inputs, *inputs]))
        if transform.deps and not (transform.python or "cmd" in keys):
            self.validator.report("invalid-value", "'deps' needs 'python' or 'cmd'", node.key_place("deps"))
        window = self._window(node, keys, (*inputs, *names_in(transform.cmd or ())))
        return replace(transform, inputs=inputs, window=window)

    def _command(self, node: Map, keys: dict[str, Any]) -> tuple[str, ...] | None:
        try:
            return split_words(keys["cmd"]) if "cmd" in keys else None
        except CatalogError as failure:
            first = failure.findings[0]
            self.validator.report(first.rule, first.message, node.value_place("cmd"), first.hint)
            return ()

    def _binding(self, node: Map, keys: dict[str, Any]) -> Binding:
        inputs, outputs = (
            tuple(keys[key]) if isinstance(keys.get(key), dict) else () for key in ("inputs", "outputs")
        )
        binding = Binding(inputs, outputs, "call" in keys)
        if "python" not in node:
            if binding and has_code(node):
                key = "inputs" if inputs else "outputs" if outputs else "call"
                message = f"`{key}` {'' if key == 'call' else 'as a mapping '}is only for a Python function"
                self.validator.report("invalid-value", message, node.key_place(key))
        elif fault := binding.fault(len(_names(keys.get("inputs"))), list(map(str, keys.get("params", ())))):
            self.validator.report("invalid-value", fault, node.key_place("python"))
        return binding

    def _window(self, node: Map, keys: dict[str, Any], inputs: tuple[str, ...]) -> dict[str, int]:
        for name, size in keys.get("window", {}).items():
            if name not in inputs or not isinstance(size, int):
                fault = "is not one of its inputs" if name not in inputs else "has no size"
                place, hint = node["window"].key_place(name), did_you_mean(name, inputs)
                self.validator.report("invalid-value", f"'{name}' under `window` {fault}", place, hint)
        return {name: size for name, size in keys.get("window", {}).items() if name in inputs and size}

    def _datasets(self, node: Map, keys: dict[str, Any], key: str) -> tuple[str, ...]:
        lenient = not has_code(node)
        return tuple(
            self.names.dataset(name, partial(node.value_place, key, name), any_transcoding=lenient)
            for name in _names(keys.get(key))
        )

    def _query(self, node: Map, keys: dict[str, Any]) -> dict[str, Any]:
        if "sql" in keys:
            fields = {"sql": keys["sql"], "sql_place": node.value_place("sql")}
        elif "sql_file" in keys:
            path = posixpath.normpath(keys["sql_file"].replace("\\", "/"))
            sql = None if isinstance(node["sql_file"], Unresolved) else self._read(path, node)
            if sql is None:
                return {"sql": "", "sql_file": path}
            fields = {"sql": sql, "sql_file": path, "sql_place": Place(path, 1, 1)}
        else:
            return {}
        if not fields["sql"]:
            self.validator.report("sql-not-a-query", "the query is empty", fields["sql_place"])
        return fields

    def _read(self, path: str, node: Map) -> str | None:
        try:
            return self.validator.masker.text(self.context.sources.read_sql(path))
        except CatalogError as failure:
            first = failure.findings[0]
            self.validator.report(
                first.rule, first.message, node.value_place("sql_file") or first.place, first.hint
            )
            return None


def _names(given: str | list[str] | dict[str, Any] | None) -> tuple[str, ...]:
    """A key without a value stands for the dataset of its own name."""
    return tuple(name or key for key, name in given.items()) if isinstance(given, dict) else as_tuple(given)


def with_kept_partitions(datasets: dict[str, Dataset], transforms: Iterable[Transform]) -> dict[str, Dataset]:
    """In Kedro, the partitions that a node does not return stay, unless the entry has `overwrite`."""
    written = {name for each in transforms if each.binding.like_kedro for name in each.outputs}
    return datasets | {
        name: replace(each, retain=not each.options.get("overwrite"))
        for name in written
        if (each := datasets.get(name)) and each.partitioning and each.retain is None
    }


def _seconds(refresh: str | None) -> float | Literal["never"] | None:
    if refresh in ("always", "never"):
        return 0 if refresh == "always" else "never"
    return seconds_in(refresh or "")

"""From the files of one environment to its model."""

from __future__ import annotations

import os
from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar, cast

from catalog_core.config.cache import Compiled
from catalog_core.config.credentials import SecretMasker
from catalog_core.config.datasets import dataset_of, read_entry, words
from catalog_core.config.docstrings import add_docstrings
from catalog_core.config.environments import Layers, Overlay, RawEntry
from catalog_core.config.files import BASE, LOCAL, ProjectFiles
from catalog_core.config.interpolation import Context
from catalog_core.config.lookup import find, from_factories
from catalog_core.config.models import macros, models
from catalog_core.config.names import Names
from catalog_core.config.schema import SETTINGS
from catalog_core.config.transforms import (
    Transforms,
    has_code,
    queries_in,
    with_kept_partitions,
    with_params,
)
from catalog_core.config.validation import Validator
from catalog_core.config.yaml.nodes import Map, Unresolved, from_python, unresolved
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.findings import CatalogError, Finding, errors_in
from catalog_core.model.project import Project, Transform, reachable
from catalog_core.util.text import did_you_mean

T = TypeVar("T")
_STORAGE = attrgetter(
    *("format", "loader", "location", "keys", "members", "versioned", "write", "cursor", "track"),
    *("load_args", "save_args", "fs_args", "options", "credentials_name"),
)
_CODE = attrgetter("sql", "python", "cmd", "binding", "params")
_NO_CODE = Transform("")


def compile_project(
    layers: Layers, env: str | None, data_root: str | None, params: Mapping[str, Any], *, secrets: bool
) -> Compiled:
    """The model of the entries that the layers do not keep, which is usually all."""
    sources = layers.sources
    project, has_secrets = _Compiler(layers, env, data_root, params, secrets).run()
    if has_own_settings(sources, env) or data_root or params:
        shared, _ = _Compiler(layers, None if env == LOCAL else env, None, {}, secrets).run()
        project = with_private(project, shared)
    used = sources.used()
    fingerprint = sources.fingerprint(used, env, data_root, params)
    return Compiled(replace(project, fingerprint=fingerprint), used, has_secrets)


def has_own_settings(sources: ProjectFiles, env: str | None) -> bool:
    """Whether `local` is in use, and holds more than credentials."""
    return env == LOCAL and any(sources.paths(LOCAL, role) for role in ("catalog", "globals", "parameters"))


class _Roots(NamedTuple):
    data: str | None
    outputs: str | None


class _Compiler:
    def __init__(
        self, layers: Layers, env: str | None, data_root: str | None, params: Mapping[str, Any], secrets: bool
    ) -> None:
        self._layers, self._env, self._data_root, self._secrets = layers, env, data_root, secrets
        self._findings: list[Finding] = []
        given = {name: from_python(value) for name, value in params.items()}
        self._context = Context(layers.sources, given, self._findings, ties=layers.ties)
        self._chain = layers.chain(env, self._findings)

    def run(self) -> tuple[Project, bool]:
        """The project, and whether it has secrets."""
        inherited = tuple(None if name == BASE else name for name in reversed(self._chain[:-1]))
        project = Project(self._layers.sources.root, self._env, inherited=inherited)
        try:
            overlay = self._overlay()
        except CatalogError as failure:
            return replace(project, findings=(*self._findings, *failure.findings)), False
        project = self._filled(project, overlay)
        overlay.validator.masker.remember()
        # Making each anew takes out the secrets that were met after it.
        findings = sorted(dict.fromkeys(map(replace, self._findings)), key=_position)
        return replace(project, findings=tuple(findings)), overlay.validator.masker.has_secrets

    def _overlay(self) -> Overlay:
        layers, chain, context = self._layers, self._chain, self._context
        masker = SecretMasker(layers.credentials(chain, context), layers.sources.root, revealed=self._secrets)
        for name in layers.kept.credentials:  # So that they are masked, as after any load.
            masker.credentials(name)
        validator = Validator(self._findings, masker, layers.sources.note_plugin)
        overlay = Overlay(validator, whole=all(layers.get(name, "catalog").whole for name in chain))
        resolved = layers.resolved(chain, "catalog", context)
        for layer in resolved:
            overlay.add_settings(layer)
        found = models(overlay.settings, layers.sources, validator)
        layers.models[chain[-1]] = list(found)
        overlay.models = {name: each for name, each in found.items() if name not in layers.kept.names}
        for name, layer in zip(chain, resolved, strict=True):
            overlay.add(layer, is_base=name == BASE)
        overlay.datasets |= overlay.models
        return overlay

    def _filled(self, project: Project, overlay: Overlay) -> Project:
        validator, kept = overlay.validator, self._layers.kept
        every = self._layers.with_kept(self._chain, overlay.datasets)
        names = Names(validator, [*every, *overlay.broken], whole=overlay.whole)
        reader = Transforms(validator, names, self._context)
        validator.start(None)
        given = with_params(RawEntry(overlay.settings, None), self._context).keys
        settings = validator.entry(given, SETTINGS, "_catalog", None)
        names.macros = macros(overlay.settings, self._layers.sources, validator)
        names.params = settings.get("params", {})
        entries = [*overlay.transforms.values(), *overlay.datasets.values()]
        names.read_ahead(list(queries_in(entries, self._layers.sources)))
        declared = {
            name: reader.declared(name, with_params(entry, self._context, name))
            for name, entry in overlay.transforms.items()
        }
        roots = self._roots(overlay, settings)
        datasets, transforms = self._datasets(overlay, reader, roots, declared)
        for name in transforms.keys() & declared.keys():
            message = f"'{name}' is the name of a transform, and of a dataset that has code of its own"
            self._findings.append(Finding("duplicate-key", message, place=declared[name].place))
        transforms |= declared
        reader.complete_commands(transforms, _beside(datasets, kept.datasets))
        datasets = with_kept_partitions(datasets, transforms.values())
        add_docstrings(datasets, transforms, self._layers.sources)
        self._findings += reader.unknown_params(
            _beside(transforms, kept.transforms), _beside(datasets, kept.datasets)
        )
        self._findings += self._unused_params(transforms) if overlay.whole else ()
        factories = {pattern: datasets.pop(pattern) for pattern in names.patterns if pattern in datasets}
        project = replace(
            project,
            datasets=datasets,
            factories=factories,
            transforms=transforms,
            ignore=words(settings.get("ignore")),
            ignore_place=overlay.settings.key_place("ignore"),
            data_root=roots.data,
            index_counts=settings.get("index_counts") is not False,
            params=names.params,
            macros=tuple(names.macros),
            cache=None if isinstance(overlay.settings.get("cache"), Unresolved) else settings.get("cache"),
        )
        whole = replace(
            project,
            datasets=_beside(datasets, kept.datasets),
            transforms=_beside(transforms, kept.transforms),
        )
        self._findings += reader.write_mode_findings(project, whole)
        self._note_claims(project, declared)
        return project

    def _note_claims(self, project: Project, declared: Mapping[str, Transform]) -> None:
        ties = self._layers.ties
        transcoded = [name for name in project.datasets if "@" in name]
        outputs = [name for each in declared.values() for name in each.outputs]
        ties.declared.update(declared)
        ties.claimed.update(declared, transcoded, map(node_of, [*transcoded, *outputs]))

    def _note_ties(
        self, name: str, reader: Transforms, dataset: Dataset | None, transform: Transform | None
    ) -> None:
        """Call it right after the entry was read."""
        ties, asked, met = self._layers.ties, reader.names.asked, reader.validator.masker.met
        if asked or transform:
            ties.linked.add(name)
        if met:
            ties.credentials.setdefault(name, []).extend(each for each in met if each is not None)
        uses_others = transform and (transform.cmd is not None or reader.uses_params(name))
        if not dataset or dataset.cursor or uses_others or None in met or not all(asked):
            ties.tied.add(name)

    def _datasets(
        self, overlay: Overlay, reader: Transforms, roots: _Roots, declared: dict[str, Transform]
    ) -> tuple[dict[str, Dataset], dict[str, Transform]]:
        """The datasets, with the factories and what those give, and the transforms that stand on them."""
        validator, names = overlay.validator, reader.names
        built = {node_of(name) for each in declared.values() if each.has_code for name in each.outputs}
        built |= {node_of(name) for name, entry in overlay.datasets.items() if has_code(entry.keys)}
        datasets, transforms, for_outputs = {}, {}, {}
        for name, entry in overlay.datasets.items():
            names.asked.clear()
            validator.masker.met.clear()
            entry = with_params(entry, self._context, name)
            keys = read_entry(validator, name, entry)
            if "type" in keys:
                root = roots.outputs if node_of(name) in built else roots.data
                datasets[name] = dataset_of(validator, names, name, entry, keys, root)
                if name in names.patterns:
                    for_outputs[name] = dataset_of(validator, names, name, entry, keys, roots.outputs)
            if transform := reader.on_dataset(name, entry, keys):
                transforms[name] = transform
            self._note_ties(name, reader, datasets.get(name), transform)
        for_sources = {each: datasets[each] for each in names.patterns if each in datasets}
        for_outputs = {each: for_outputs[each] for each in for_sources}
        for name in names.from_factories:
            if made := from_factories(for_outputs if node_of(name) in built else for_sources, name):
                datasets[name] = made
        return datasets, transforms

    def _roots(self, overlay: Overlay, settings: dict[str, Any]) -> _Roots:
        """A caller's data root stands for both, so that a test run never writes to the real outputs."""
        if self._data_root:
            root = overlay.validator.masker.text(self._data_root)
            return _Roots(root, root)
        node = overlay.settings
        roots = {key: settings[key] for key in ("data_root", "output_root") if settings.get(key)}
        for key in roots:
            if isinstance(node[key], Unresolved):
                roots[key] = unresolved(roots[key], *node[key].reasons)
        return _Roots(roots.get("data_root"), roots.get("output_root", roots.get("data_root")))

    def _unused_params(self, transforms: dict[str, Transform]) -> Iterator[Finding]:
        used = self._context.used_params
        for param in self._context.params:
            if param not in used:
                known = [*used, *(str(name) for each in transforms.values() for name in each.params)]
                message = f"nothing uses the parameter '{param}'"
                yield Finding("unused-param", message, hint=did_you_mean(param, known))


def _beside(read: dict[str, T], kept: Mapping[str, T]) -> MutableMapping[str, T]:
    """For looking names up. What is added goes to `read`."""
    return ChainMap(read, cast("MutableMapping[str, T]", kept)) if kept else read


def _position(finding: Finding) -> tuple[int, str, int, int]:
    return (finding.file or "").count("/"), finding.file or "", finding.line or 0, finding.col or 0


def with_private(project: Project, shared: Project) -> Project:
    """Marks what the shared project stores or computes otherwise, and whatever is built from that."""
    theirs = {**shared.datasets, **shared.factories}
    private = {
        node_of(name)
        for name, dataset in {**project.datasets, **project.factories}.items()
        if name not in theirs or _STORAGE(dataset) != _STORAGE(theirs[name])
    }
    for name, transform in project.transforms.items():
        if transform.has_code and _CODE(transform) != _CODE(shared.transforms.get(name, _NO_CODE)):
            private.update(map(node_of, transform.outputs))
    private = reachable(private, project.built_from)
    return replace(
        project, datasets=_marked(project.datasets, private), factories=_marked(project.factories, private)
    )


def _marked(datasets: Mapping[str, Dataset], private: set[str]) -> dict[str, Dataset]:
    return {
        name: replace(each, private=True) if node_of(name) in private else each
        for name, each in datasets.items()
    }


def from_entry(project: Project, name: str, given: Mapping[str, Any]) -> Dataset:
    """A dataset as if an environment had this entry for it. Relative paths start at the project's root."""
    dataset = find(project, name)
    keys = {key: os.fspath(each) if isinstance(each, os.PathLike) else each for key, each in given.items()}
    entry = RawEntry(from_python({"type": dataset.type, **keys}), dataset.place)
    findings: list[Finding] = []
    layers, credentials = Layers(ProjectFiles(project.root)), Map.of()
    if isinstance(keys.get("credentials"), str):
        chain = layers.chain(project.env, findings)
        credentials = layers.credentials(chain, Context(layers.sources, {}, findings))
    validator = Validator(
        findings, SecretMasker(credentials, project.root, revealed=True), layers.sources.note_plugin
    )
    names = Names(validator, [*project.datasets, *project.factories])
    sound = read_entry(validator, dataset.name, entry)
    made = dataset_of(validator, names, dataset.name, entry, sound, None) if "type" in sound else None
    validator.masker.remember()
    if not made or errors_in(findings):
        raise CatalogError(*findings)
    return made

"""Loading a large catalog after an edit, by reading only the entries that the edit may have changed.

A full load leaves an outline: a digest of each entry that depends on nothing but its own text, its file of
SQL and the context, and one digest of that context (templates, anchors, settings, macros, other files and
variables). While the context is the same, the entries with the same digests are blanked out, and the ordinary
compiler reads the rest. In any doubt, everything is read.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from xxhash import xxh3_64_intdigest, xxh3_128

from catalog_core.config.cache import Compiled, Moves, Patch, kept_entries
from catalog_core.config.compile import compile_project, has_own_settings
from catalog_core.config.environments import TRANSFORMS, Layers
from catalog_core.config.files import ProjectFiles, Used
from catalog_core.config.ties import Kept, Ties
from catalog_core.config.yaml.blocks import TopLevelBlocks, blocks_in, may_have_anchor
from catalog_core.model.findings import errors_in
from catalog_core.model.project import Project

_FEWEST = 200
"""A catalog with fewer entries to keep is as quickly read again."""
_LEAST_KEPT = 0.8
"""Of those in the outline. Edits add up, and below this a new outline pays."""
_FULLEST = 0.25
"""If the old catalog and the edits each use less of a limit, then the new catalog is within it."""


class CatalogOutline(NamedTuple):
    chain: list[str]
    referred: list[str]
    context: str
    names: str
    """A digest of all top-level keys, in order."""
    lines: dict[str, dict[str, int]]
    """By file, where each of its keys stands."""
    digests: dict[str, int | None]
    """Of the entries that may be kept. None for a model that no entry adds to."""
    sql_files: dict[str, tuple[int | None, list[str]]]
    """By path, its digest and the transforms that run it."""
    linked: list[str]
    credentials: dict[str, list[str]]


def outline_of(layers: Layers, compiled: Compiled) -> CatalogOutline | None:
    """Of a full load that found no error."""
    project, ties = compiled.project, layers.ties
    if len(project.datasets) < _FEWEST or ties.fullness > _FULLEST:
        return None
    chain = layers.chain(project.env, [])
    if not (text := _CatalogText.of(layers.sources, chain, ties.referred)) or not text.agrees_with(layers):
        return None
    unfit = _unfit(layers.sources, project, ties)
    candidates = (*text.digests, *layers.models[chain[-1]])
    digests = {
        name: text.digests.get(name) for name in candidates if name not in unfit and name not in text.shared
    }
    if len(digests) < _FEWEST:
        return None
    sql_files: dict[str, tuple[int | None, list[str]]] = {}
    for name, transform in project.transforms.items():
        if (path := transform.sql_file) and path.endswith(".sql"):
            sql_files.setdefault(path, (_digest(layers.sources, path), []))[1].append(name)
    return CatalogOutline(
        chain,
        sorted(ties.referred),
        text.context(compiled.used, sql_files),
        text.names,
        {path: dict(zip(each.names, each.lines, strict=True)) for path, each in text.files.items()},
        digests,
        sql_files,
        sorted(ties.linked & digests.keys()),
        {name: each for name, each in ties.credentials.items() if name in digests},
    )


def _unfit(sources: ProjectFiles, project: Project, ties: Ties) -> set[str | None]:
    """The entries that are read at every load."""
    found = {TRANSFORMS, *ties.tied, *ties.claimed, *project.factories}
    if has_own_settings(sources, project.env):  # What is built from a private dataset is private too.
        found |= ties.linked | {name for name, each in project.datasets.items() if each.private}
    return {*found, *(each.dataset for each in project.findings)}


def patch_for(sources: ProjectFiles, base: Compiled, outline: CatalogOutline) -> Patch | None:
    """What makes the model of the files as they are now from that of the last full load."""
    text = _CatalogText.of(sources, outline.chain, set(outline.referred))
    if not text or text.context(base.used, outline.sql_files) != outline.context:
        return None
    names = {name for name, each in outline.digests.items() if text.digests.get(name) == each}
    for path, (digest, users) in outline.sql_files.items():
        names.difference_update(() if _digest(sources, path) == digest else users)
    names.difference_update(() if text.names == outline.names else outline.linked)
    if len(names) < _LEAST_KEPT * len(outline.digests):
        return None
    moves = {path: list(_moves(outline.lines[path], each)) for path, each in text.files.items()}
    moves = {path: each for path, each in moves.items() if each}
    layers = Layers(sources, text.keeping(names, base, moves, outline))
    sources.note_used(base.used)
    part = compile_project(layers, base.project.env, None, {}, secrets=False)
    ties = layers.ties
    if errors_in(part.project.findings) or ties.fullness > _FULLEST or TRANSFORMS in part.project.datasets:
        return None
    if not (names.isdisjoint(ties.referred | ties.claimed) and text.agrees_with(layers)):
        return None
    datasets, transforms = _in_order(part.project, layers, outline.chain)
    project = replace(part.project, edited_from=base.project.fingerprint)
    return Patch(part._replace(project=project), datasets, transforms, moves)


def _digest(sources: ProjectFiles, path: str) -> int | None:
    try:
        return xxh3_64_intdigest(sources.read_inside(path))
    except OSError:
        return None


def _moves(before: Mapping[str, int], now: TopLevelBlocks) -> Iterator[tuple[int, int]]:
    pairs = zip(now.names, now.lines, strict=True)
    last = 0
    for old, by in sorted([(before[name], line - before[name]) for name, line in pairs if name in before]):
        if by != last:
            yield old, (last := by)


def _in_order(part: Project, layers: Layers, chain: list[str]) -> tuple[list[str], list[str]]:
    """The names of all datasets and transforms. The code on datasets comes before `transforms:`."""
    datasets = layers.with_kept(chain, part.datasets)
    on_datasets = (part.transforms.keys() - layers.ties.declared) | layers.kept.transforms.keys()
    return datasets, list(dict.fromkeys([*filter(on_datasets.__contains__, datasets), *part.transforms]))


class _CatalogText:
    """The catalog files of an environment, from the base up."""

    def __init__(
        self,
        sources: ProjectFiles,
        paths: dict[str, list[str]],
        files: dict[str, TopLevelBlocks],
        referred: set[str],
    ) -> None:
        self.files = files
        self.digests: dict[str, int] = {}
        """Of the entries that are not part of the context."""
        self.shared: set[str] = set()
        """The keys that are."""
        self._sources, self._paths = sources, paths
        self._context: list[object] = []
        for path, blocks in files.items():
            self._context += [path, b"${" in sources.read(path)]
            for name, text in zip(blocks.names, blocks.texts, strict=True):
                if name[0] == "_" or name in referred or may_have_anchor(text):
                    self._context.append(text)
                    self.shared.add(name)
                else:
                    # What an alias means depends on the anchors before it, so their number counts.
                    seed = self.digests.get(name, 0) ^ len(self._context)
                    self.digests[name] = xxh3_64_intdigest(text, seed)
        for name in self.shared:
            self.digests.pop(name, None)

    @classmethod
    def of(cls, sources: ProjectFiles, chain: list[str], referred: set[str]) -> "_CatalogText | None":
        paths, files = {layer: sources.paths(layer, "catalog") for layer in chain}, {}
        for path in (path for each in paths.values() for path in each):
            try:
                blocks = blocks_in(sources.read(path))
            except OSError:
                return None
            if blocks is None:
                return None
            files[path] = blocks
        return cls(sources, paths, files, referred)

    @cached_property
    def names(self) -> str:
        return xxh3_128(ascii([each.names for each in self.files.values()]).encode()).hexdigest()

    def context(self, used: Used, sql_files: Iterable[str]) -> str:
        return self._sources.fingerprint(used, self._context, without={*self.files, *sql_files})

    def agrees_with(self, layers: Layers) -> bool:
        return all(
            path in layers.parsed and each.agree_with(layers.parsed[path], layers.kept.names)
            for path, each in self.files.items()
        )

    def keeping(self, names: Collection[str], base: Compiled, moves: Moves, outline: CatalogOutline) -> Kept:
        credentials = (each for name, used in outline.credentials.items() if name in names for each in used)
        return Kept(
            names,
            *kept_entries(base.project, names, moves),
            list(dict.fromkeys(credentials)),
            {
                layer: [name for path in paths for name in self.files[path].names if name[0] != "_"]
                for layer, paths in self._paths.items()
            },
            {path: each.without(names) for path, each in self.files.items()},
        )

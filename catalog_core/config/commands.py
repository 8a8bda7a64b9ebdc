"""From `cmd` to words, and from the names in its braces to a transform's inputs and params."""

import re
import shlex
from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import replace
from typing import Any

from catalog_core.config.lookup import from_factories
from catalog_core.model.command import ABSENT, names_in, param_at
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.findings import Finding, error
from catalog_core.model.project import Transform
from catalog_core.util.text import did_you_mean

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_OPERATOR = re.compile(r"(?<!\S)(?:\|\|?|&&?|\d?>>?|<)|;(?!\S)")


def split_words(cmd: str | list[str]) -> tuple[str, ...]:
    """A line is split by a POSIX shell's rules for quotes. A list is split already."""
    try:
        words = shlex.split(cmd) if isinstance(cmd, str) else cmd
    except ValueError as fault:
        raise error("bad-command", f"the command cannot be split: {str(fault).lower()}") from None
    if not words or not words[0]:
        raise error("bad-command", "the command is empty")
    if isinstance(cmd, str) and (found := _OPERATOR.search(_QUOTED.sub("_", cmd))):
        message = f"no shell runs a command, so '{found[0]}' would be just an argument"
        raise error("bad-command", message, hint="put the line in a script, or quote what is meant as text")
    return tuple(words)


class Braces:
    """A name is first the step's own, and then a dataset, a param of the project, or what a factory gives."""

    def __init__(
        self,
        datasets: MutableMapping[str, Dataset],
        factories: Mapping[str, Dataset],
        params: Mapping[str, Any],
    ) -> None:
        """`datasets` gains those that the factories give."""
        self._datasets, self._factories, self._params = datasets, factories, params
        self._declared = set(datasets)
        self.findings: list[Finding] = []

    def completed(self, transform: Transform) -> Transform:
        if not transform.cmd or not all(name in self._datasets for name in transform.outputs):
            return transform
        outputs = [self._datasets[name] for name in transform.outputs]
        own = {
            "dataset": [*transform.inputs, *transform.outputs],
            "placeholder": [column for each in outputs for column in each.partitioning.columns],
            "cursor": ["cursor" for each in outputs if each.cursor],
        }
        inputs, params = list(transform.inputs), dict(transform.params)
        for name in names_in(transform.cmd):
            kinds = [kind for kind, names in own.items() if name in names]
            kinds += [] if param_at(transform.params, name) is ABSENT else ["param"]
            if len(kinds) > 1:
                self._report(transform, f"has {{{name}}}, both a {kinds[0]} and a {kinds[1]}", "rename one")
            elif kinds:
                continue
            elif name not in self._declared and (value := param_at(self._params, name)) is not ABSENT:
                params[name] = value
            elif found := self._datasets.get(name) or from_factories(self._factories, name):
                self._datasets.setdefault(name, found)
                inputs.append(name)
            else:
                known = [*self._declared, *own["placeholder"], *map(str, (*params, *self._params))]
                hint = did_you_mean(name, known) or f"write {{{{{name}}}}} to pass the braces on"
                self._report(transform, f"has {{{name}}}, which is no dataset, param or placeholder", hint)
        transform = replace(transform, inputs=tuple(inputs), params=params)
        for fault, hint in self._faults(transform):
            self._report(transform, fault, hint)
        return transform

    def _faults(self, transform: Transform) -> Iterator[tuple[str, str]]:
        named = names_in(transform.cmd or ())
        for name in (each for each in transform.outputs if each not in named):
            yield f"does not name its output '{name}'", f"write {{{name}}} where the program takes its path"
        for dataset in filter(None, map(self._datasets.get, (*transform.inputs, *transform.outputs))):
            is_file = dataset.is_stored and not (dataset.is_in_table_store or dataset.is_kedro_managed)
            if not is_file and (dataset.name in named or dataset.format == "memory" or dataset.is_view):
                yield f"cannot take '{node_of(dataset.name)}', which is not a file", "use a file in between"
        for name in (each for each in transform.window if each not in transform.inputs):
            yield f"has a window on '{name}', which is not one of its inputs", "name a dataset that it reads"
        if "cursor" not in named and any(
            each.cursor and each.write == "append"
            for each in map(self._datasets.__getitem__, transform.outputs)
        ):
            yield "does not use {cursor}, so a rerun would repeat rows", "pass it to the program"
        if transform.credentials_name or transform.credentials:
            yield "cannot take `credentials`", "the program can read secrets from environment variables"

    def _report(self, transform: Transform, fault: str, hint: str) -> None:
        message = f"the command of '{transform.name}' {fault}"
        self.findings.append(Finding("bad-command", message, place=transform.place, hint=hint))

"""A dataset from an entry that a caller wrote in Python."""

import os
from collections.abc import Mapping
from typing import Any

from catalog_core.config.conform import Reading
from catalog_core.config.datasets import dataset_of, read_entry
from catalog_core.config.layers import Layers
from catalog_core.config.names import Names
from catalog_core.config.nodes import Map, from_python
from catalog_core.config.overlay import Entry
from catalog_core.config.secrecy import Secrecy
from catalog_core.config.sources import Sources
from catalog_core.config.variables import Context
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, Finding, errors_in
from catalog_core.model.project import Project


def overridden(project: Project, dataset: Dataset, given: Mapping[str, Any]) -> Dataset:
    keys = {key: os.fspath(each) if isinstance(each, os.PathLike) else each for key, each in given.items()}
    entry = Entry(from_python({"type": dataset.type, **keys}), dataset.place)
    findings: list[Finding] = []
    layers, credentials = Layers(Sources(project.root)), Map.of()
    if isinstance(keys.get("credentials"), str):
        chain = layers.chain(project.env, findings)
        credentials = layers.credentials(chain, Context(layers.sources, {}, findings))
    reading = Reading(findings, Secrecy(credentials, revealed=True), layers.sources.note_plugin)
    names = Names(reading, [*project.datasets, *project.factories])
    sound = read_entry(reading, dataset.name, entry)
    made = dataset_of(reading, names, dataset.name, entry, sound, None) if "type" in sound else None
    reading.secrecy.remember()
    if not made or errors_in(findings):
        raise CatalogError(*findings)
    return made

"""`catalog import dbt`."""

import os
import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from catalog_core.config.loader import Loader
from catalog_core.config.paths import located
from catalog_core.datasets.registry import Datasets
from catalog_core.edit.importers.dbt.datasets import QUERIES, Translation
from catalog_core.edit.importers.dbt.documentation import Documentation
from catalog_core.edit.importers.dbt.files import seed_path
from catalog_core.edit.importers.dbt.manifest import Manifest, Node, unreadable
from catalog_core.edit.importers.dbt.names import NodeNames
from catalog_core.edit.importers.merged_files import MergedFiles
from catalog_core.edit.transaction import Transaction
from catalog_core.lineage.schemas import Schemas
from catalog_core.model.dataset import Dataset
from catalog_core.model.project import Project

_FILE = "conf/catalog_dbt.yml"
_RECORD = f"{QUERIES}/imported.json"
_HEADER = """\
# From `catalog import dbt`. Importing again brings what changed in dbt, and keeps what you add here.
"""


def import_dbt(loader: Loader, target: Path | None, *, check: bool = False) -> Path:
    target = target or loader.root / "target"
    try:
        manifest = Manifest(target)
    except (AttributeError, KeyError, TypeError):
        raise unreadable(target, "its nodes are not as dbt writes them") from None
    manifest.require_current()
    with loader.state.lock():
        base, draft = loader.for_env(None, keep_params=True), Transaction(loader.root)
        files = MergedFiles(draft, _FILE, _RECORD, _HEADER)
        project = base.project()
        theirs = {
            name.casefold(): each
            for name, each in project.datasets.items()
            if not (each.place and each.place.file == _FILE)
        }
        start = Path(os.path.abspath(loader.root / os.path.expanduser(located(".", project.data_root))))

        def is_free(name: str, node: Node | None) -> bool:
            other = theirs.get(name.casefold())
            return not other or (other.name == name and (name in files.last() or stands_for(other, node)))

        def stands_for(dataset: Dataset, node: Node | None) -> bool:
            """Whether a dataset of the user's, of the same name, holds a node's rows."""
            if node and node["resource_type"] == "seed" and dataset.location:
                return (loader.root / dataset.location).resolve() == seed_path(node, manifest).resolve()
            return bool(node and node["resource_type"] == "source" and not project.producer(dataset.name))

        try:
            work = Translation(manifest, NodeNames(manifest, is_free), start)
            work.add_datasets()
            left = {name for name in work.entries if name.casefold() in theirs}
            scratch = Transaction(loader.root)
            _write(work, MergedFiles(scratch, _FILE, _RECORD, _HEADER), left)
            Documentation(work, _columns(base, base.over(scratch, on_disk=True), work)).add()
        except KeyError as key:
            raise unreadable(target, f"a node in it has no {key}") from None
        _write(work, files, left)
        notes = (
            f"'{name}' keeps your own entry, without dbt's descriptions and tests" for name in sorted(left)
        )
        files.save(loader, [*work.notes, *notes], "dbt", check=check)
    return loader.root / _FILE


def _write(work: Translation, files: MergedFiles, left: set[str]) -> None:
    files.update(_escaped(dict(sorted(work.entries.items()))), left=left)
    files.update_files(work.queries)


def _escaped(value: Any) -> Any:
    """So that `${` in dbt's text is no variable."""
    if isinstance(value, Mapping):
        return {str(key): _escaped(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_escaped(each) for each in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _columns(loader: Loader, project: Project, work: Translation) -> Callable[[str], list[str] | None]:
    """Each dataset's columns, by its query or its file, or failing that by catalog.json."""
    datasets, profiles = Datasets(project, loader.state), {}
    for name in work.entries:
        dataset = project.datasets.get(name)
        if not (dataset and dataset.location) or project.producer(name):
            continue
        is_local = "://" not in dataset.location
        if profile := (datasets[name].profile() if is_local else None) or datasets.indexed(name):
            profiles[name] = profile
    schemas = Schemas(project, profiles)
    for name, analysis in schemas.analyses.items():
        if name in work.entries and analysis.bind_error:
            work.notes.append(f"'{name}' will not build as it is: {analysis.bind_error}")

    @cache
    def columns_of(name: str) -> list[str] | None:
        if not (shape := schemas.shape(name)).open:
            return shape.names
        node = work.names.first.get(name)
        return work.manifest.warehouse_columns(node) if node and work.manifest.is_duckdb else None

    return columns_of

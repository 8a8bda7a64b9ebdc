"""Writing the site. It is one file, so it is replaced whole and nothing of an old one stays behind."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from catalog_core.lineage.columns import JUNCTIONS, ColumnLineage
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.findings import Place, error
from catalog_core.model.project import Project, Transform
from catalog_core.publish.metadata import ColumnMetadata, DatasetMetadata, gather, published, shown_location
from catalog_core.publish.prose import prose
from catalog_core.publish.provenance import provenance
from catalog_core.publish.trust import Trust
from catalog_core.publish.usage import usage
from catalog_core.state.directory import StateDirectory
from catalog_core.util import atomic

_PAGE = Path(__file__).with_name("page")
_SIGNATURE = '<meta name="generator" content="catalog-core">'
_STYLES = ("theme", "base", "top", "browse", "dataset", "trust", "use", "picture")
# They are joined into one module, in this order, because a page on file:// cannot import others.
_SCRIPTS = (
    *("dom", "catalog", "route", "labels", "search", "reach"),
    *("words", "query", "fields", "readings", "ranking", "matches"),
    *("layout", "viewport", "scene", "links", "picture"),
    *("prose", "trust", "use"),
    *("filters", "browse", "sql", "columns", "dataset", "theme", "app"),
)

Json = dict[str, Any]
Positions = Mapping[str, int]


def write_site(project: Project, state: StateDirectory, trust: Trust, output: Path | None) -> Path:
    """Write `index.html` into a folder, by default the project's `site/`, and return its path."""
    page = (project.root / "site" if output is None else output.expanduser().absolute()) / "index.html"
    content = _render(project, state, trust).encode(errors="xmlcharrefreplace")
    try:
        _refuse_foreign(page)
        atomic.write_bytes(page, content)
    except OSError as failure:
        message = f"cannot write the site: {failure.strerror}"
        raise error("io-error", message, place=Place(str(page.parent))) from None
    return page


def _refuse_foreign(page: Path) -> None:
    if os.path.lexists(page) and not _is_ours(page):
        raise error(
            "foreign-file",
            "this file was not written by `catalog docs`, so it is left as it is",
            place=Place(str(page)),
            hint="move it away, or choose another folder with --output",
        )


def _is_ours(page: Path) -> bool:
    if not page.is_file():
        return False
    with page.open("rb") as file:
        return _SIGNATURE.encode() in file.read(256)


def _render(project: Project, state: StateDirectory, trust: Trust) -> str:
    templates = Environment(loader=FileSystemLoader(_PAGE), autoescape=True, undefined=StrictUndefined)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates.get_template("index.html").render(
        signature=_SIGNATURE,
        title=project.root.name,
        env=project.env,
        catalog=site_data(project, state, trust),
        styles=_joined(f"styles/{name}.css" for name in _STYLES),
        scripts=_joined(f"scripts/{name}.js" for name in _SCRIPTS),
    )


def _joined(files: Iterable[str]) -> str:
    return "\n".join((_PAGE / file).read_text(encoding="utf-8") for file in files)


def site_data(project: Project, state: StateDirectory, trust: Trust) -> Json:
    records, lineage = gather(project, state)
    positions = {name: position for position, name in enumerate(records)}
    return {
        "written": published(provenance(project)),
        "datasets": [
            published(_dataset(record, project.root, project.env, trust)) for record in records.values()
        ],
        "transforms": [
            published(_transform(each, positions, project.root)) for each in project.transforms.values()
        ],
        "links": _links(lineage, positions),
    }


def _dataset(record: DatasetMetadata, root: Path, env: str | None, trust: Trust) -> Json:
    dataset = record.dataset
    location = dataset.location and shown_location(dataset.location, root)
    return {
        "name": node_of(dataset.name),
        "type": dataset.type,
        "format": dataset.format,
        "location": dataset.options.get("table_name") or location,
        "declared": _place(dataset.place, root),
        "description": dataset.description,
        "prose": prose(dataset.description),
        "trust": trust.of(dataset),
        "use": usage(dataset, record.profile, env),
        "owner": dataset.owner,
        "layer": dataset.layer,
        "tags": dataset.tags or None,
        "placeholder": str(dataset.partitioning) or None,
        "write": dataset.write if dataset.is_stateful else None,
        "cursor": dataset.cursor,
        "track": dataset.track or None,
        "members": record.profile.members,
        "rows": record.profile.rows,
        "columns": [_column(column, dataset) for column in record.columns] or None,
        "checks": [{"name": c.name, "sql": c.sql.strip(), "severity": c.severity} for c in dataset.checks]
        or None,
    }


def _column(column: ColumnMetadata, dataset: Dataset) -> Json:
    declared, copied = column.declared, column.inherited_description
    return {
        "name": column.name,
        "type": column.type,
        "nulls": column.nulls,
        "isKey": column.is_key or None,
        "description": declared.description,
        "prose": prose(declared.description),
        "copied": copied and {"description": copied.text, "prose": prose(copied.text), "from": copied.source},
        "tags": declared.tags or None,
        "inherited": [tag._asdict() for tag in column.inherited] or None,
        "rules": _rules(column, dataset) or None,
        "references": declared.references and (node_of(declared.references[0]), declared.references[1]),
    }


def _rules(column: ColumnMetadata, dataset: Dataset) -> list[str]:
    """What holds for a column, in words."""
    declared = column.declared
    rules = [
        column.is_key and "from each partition's path",
        column.name in dataset.primary_key and "primary key",
        column.name in dataset.added_columns and "added by the history, in UTC",
        declared.required and "required",
        declared.unique and "unique",
        declared.min is not None and f"at least {declared.min}",
        declared.max is not None and f"at most {declared.max}",
        declared.values is not None and f"one of {', '.join(declared.values)}",
    ]
    return [rule for rule in rules if rule]


def _links(lineage: ColumnLineage, positions: Positions) -> list[list[Any]]:
    """For each dataset, rows of (column, source, its column, via). A junction is a number, not a name."""
    spots: dict[str | None, int] = {junction: number for number, junction in enumerate(JUNCTIONS)}
    links: list[list[Any]] = [[] for _ in positions]
    for (node, column), parents in lineage.parents.items():
        links[positions[node]] += (
            (spots.get(column, column), positions[source], spots.get(name, name), via)
            for (source, name), via, _ in parents
        )
    return links


def _transform(transform: Transform, positions: Positions, root: Path) -> Json:
    """Params are left out: nothing says that one is not a token."""
    return {
        "name": transform.name,
        "inputs": [positions[node_of(name)] for name in transform.inputs],
        "outputs": [positions[node_of(name)] for name in transform.outputs],
        "sql": transform.shown_sql and transform.shown_sql.strip(),
        "python": transform.python,
        "cmd": transform.shown_cmd,
        "description": transform.description,
        "prose": prose(transform.description),
        "owner": transform.owner,
        "declared": _place(Place(transform.sql_file) if transform.sql_file else transform.place, root),
    }


def _place(place: Place | None, root: Path) -> str | None:
    if place is None:
        return None
    return shown_location(place.file, root) + (f":{place.line}" if place.line else "")

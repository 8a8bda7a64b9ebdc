"""Writing the site. It is one file, so it is replaced whole and nothing of an old one stays behind."""

import os
from collections.abc import Iterable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from catalog_core.model.findings import Place, error
from catalog_core.model.project import Project
from catalog_core.publish.site_data import site_data
from catalog_core.publish.status import SiteStatus
from catalog_core.state.directory import StateDirectory
from catalog_core.util import atomic

_PAGE = Path(__file__).with_name("page")
_SIGNATURE = '<meta name="generator" content="catalog-core">'
_STYLES = ("theme", "base", "header", "browse", "dataset", "status", "snippets", "graph")
# They are joined into one module, in this order, because a page on file:// cannot import others.
_SCRIPTS = (
    *("dom", "catalog", "route", "history", "labels", "lineage"),
    *(f"search/{name}" for name in ("search", "words", "query", "index", "matching", "ranking", "highlight")),
    *(f"graph/{name}" for name in ("layout", "viewport", "scene", "links", "picture")),
    *("markdown", "status", "snippets"),
    *("filters", "browse", "sql", "columns", "dataset", "theme", "app"),
)


def write_site(project: Project, state: StateDirectory, status: SiteStatus, output: Path | None) -> Path:
    """Write `index.html` into a folder, by default the project's `site/`, and return its path."""
    page = (project.root / "site" if output is None else output.expanduser().absolute()) / "index.html"
    content = _render(project, state, status).encode(errors="xmlcharrefreplace")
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


def _render(project: Project, state: StateDirectory, status: SiteStatus) -> str:
    templates = Environment(loader=FileSystemLoader(_PAGE), autoescape=True, undefined=StrictUndefined)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates.get_template("index.html").render(
        signature=_SIGNATURE,
        title=project.root.name,
        env=project.env,
        catalog=site_data(project, state, status),
        styles=_joined(f"styles/{name}.css" for name in _STYLES),
        scripts=_joined(f"scripts/{name}.js" for name in _SCRIPTS),
    )


def _joined(files: Iterable[str]) -> str:
    return "\n".join((_PAGE / file).read_text(encoding="utf-8") for file in files)

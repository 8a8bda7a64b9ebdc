"""Dropping a dataset's declarations and index entries. Its data is never touched."""

from collections.abc import Iterator
from contextlib import ExitStack

from catalog_core.config.loader import Loader, collector_paused
from catalog_core.config.lookup import find
from catalog_core.edit.transaction import Transaction, environments
from catalog_core.edit.yaml_text import Splice, YamlEntry, YamlNode, dropping, inline, spliced
from catalog_core.model.findings import CatalogError, Finding, Place, error
from catalog_core.model.project import Project
from catalog_core.state.directory import StateDirectory
from catalog_core.util.logging import log_findings

_OWN_TRANSFORM = ("sql", "sql_file", "python", "cmd", "inputs")


def remove(loader: Loader, name: str) -> str:
    with loader.state.lock(), collector_paused():
        loaders = environments(loader)
        # What a broken environment declares or uses cannot be known.
        projects = [each.project().without_errors() for each in loaders]
        if not any(name in each.datasets or name in each.factories for each in projects):
            name = find(loader.project(), name).name
        for query in filter(None, (each.transforms.get(name) for each in projects)):
            if query.place and query.place.file == query.sql_file:
                message, hint = f"'{name}' is a model, which its folder declares", f"delete {query.sql_file}"
                raise error("edit-refused", message, dataset=name, hint=hint)
        if uses := {each.message: each for project in projects for each in _uses(project, name)}:
            raise CatalogError(*uses.values())
        draft = Transaction(loader.root)
        files = dict.fromkeys(place.file for place in loader.declarations(name))
        notes = [note for file in files for note in _drop(draft, file, name)]
        for each, before in zip(loaders, projects, strict=True):
            after = draft.tried(each, before, or_warning="unresolved-value")
            if not files or name in after.datasets or name in after.factories:
                message = f"'{name}' has no entry of its own to remove: it comes from a factory or a merge"
                raise error("edit-refused", message, dataset=name)
        with draft.saving():
            _forget(projects, name)
    log_findings(notes)
    return name


def _uses(project: Project, name: str) -> Iterator[Finding]:
    own = project.datasets.get(name)
    has_own = own is not None and any(key in own.origins for key in _OWN_TRANSFORM)
    for transform in project.transforms.values():
        if name in (*transform.inputs, *transform.outputs) and not (has_own and transform.name == name):
            verb = "reads" if name in transform.inputs else "writes"
            yield _in_use(name, f"the transform '{transform.name}' {verb} it", transform.place)
    for dataset in project.datasets.values():
        if dataset.name == name:
            continue
        for column in dataset.columns:
            if any(each and each[0] == name for each in (column.references, *(column.derived_from or ()))):
                yield _in_use(name, f"the column '{dataset.name}.{column.name}' refers to it", column.place)
        for check in dataset.checks:
            if name in check.inputs:
                yield _in_use(name, f"the check '{check.name}' of '{dataset.name}' reads it", check.place)


def _in_use(name: str, how: str, place: Place | None) -> Finding:
    message = f"'{name}' cannot be removed while {how}"
    return Finding("in-use", message, dataset=name, place=place, hint="change or remove that first")


def _drop(draft: Transaction, file: str, name: str) -> list[Finding]:
    """An entry whose anchors are used elsewhere stays, as a template."""
    text, top = draft.read(file)
    if (entry := top.entry(name)) is None:
        return []
    if not _lends_anchors(top, entry):
        draft.write(file, spliced(text, dropping(text, top, [entry])))
        return []
    template = f"_{name}"
    while top.entry(template):
        template = f"_{template}"
    draft.write(file, spliced(text, [Splice(entry.key.start, entry.key.end, inline(template))]))
    message = f"other entries use an anchor in '{name}', so its lines stay as the template '{template}'"
    return [Finding("kept-as-template", message, "note", place=Place(file))]


def _lends_anchors(top: YamlNode, entry: YamlEntry) -> bool:
    anchors = {node.anchor for part in entry for node in part.walk()}
    aliases = (node for node in top.walk() if node.kind == "alias" and node.start >= entry.value.end)
    return any(node.text in anchors for node in aliases)


def _forget(projects: list[Project], name: str) -> None:
    """Drop it from every environment's index, or from none."""
    indexes = [(StateDirectory(project.root, project.env).index, project) for project in projects]
    with ExitStack() as undo:
        for index, project in indexes:
            profile = index.committed().get(name)
            index.update(project, {}, drop=[name])
            if profile:
                undo.callback(index.update, project, {name: profile})
        undo.pop_all()

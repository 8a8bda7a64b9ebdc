"""`diff`: load both states, compare them, and apply what is allowed."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from catalog_core.config.files import LOCAL, classified
from catalog_core.config.loader import Loader, collector_paused
from catalog_core.diff.compare import Change, ProjectComparison
from catalog_core.diff.declarations import edited_code_files, edited_functions
from catalog_core.diff.git import changed_files, files_at_merge_base
from catalog_core.diff.impact import dangling_names
from catalog_core.lineage.columns import ColumnLineage
from catalog_core.model.dataset import node_of
from catalog_core.model.findings import CatalogError, Finding, error, errors_in
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.search.selectors import reached
from catalog_core.state.index import Index
from catalog_core.storage.overlap import LocationIndex, folded
from catalog_core.util.logging import log_findings
from catalog_core.util.text import did_you_mean


class DataOptions(NamedTuple):
    tolerance: float = 0
    samples: int = 0
    key: Mapping[str, Any] | None = None


def diff(
    loader: Loader, ref: str, *, allow: Sequence[str] = (), data: bool = False, options: DataOptions
) -> list[Change]:
    """Compare the working tree with the merge base of `ref` and HEAD."""
    _refuse_options(data, options)
    changes = _declared_changes(loader, ref)
    if data and (errors := errors_in(loader.project().findings)):
        detail = f"no data is compared while the catalog has errors: {errors[0].message}"
        changes.append(Change(errors[0].dataset, None, "failed", detail, used_by=("the catalog",)))
    elif data:
        from catalog_core.diff.data import data_changes

        changes += data_changes(loader, ref, *options)
    return _with_allowed(changes, allow)


def changed_datasets(loader: Loader, ref: str) -> set[str]:
    """Those whose entry, code or tracked source files differ, and all downstream where the data may."""
    project, changes = loader.project(), _declared_changes(loader, ref)
    sources = LocationIndex(
        project.root, (each for each in project.datasets.values() if not project.is_built(each.name))
    )
    paths = (folded(os.path.realpath(project.root / each)) for each in changed_files(loader.root, ref))
    material = {each.name for path in paths for each in sources.stored_at(path)}
    material.update(
        each.dataset or "" for each in changes if each.change != "edited" or each.transform or each.affects
    )
    edited = {each.dataset for each in changes}
    return {
        *reached(project, material, downstream=True),
        *(name for name in project.datasets if node_of(name) in edited),
    }


def _refuse_options(data: bool, options: DataOptions) -> None:
    if not data and any(options):
        raise error(
            "bad-argument", "`tolerance`, `samples` and `key` are for comparing data: add `data=True`"
        )
    if not (isinstance(options.tolerance, int | float) and 0 <= options.tolerance < float("inf")):
        raise error("bad-argument", f"the tolerance is a distance, so it cannot be {options.tolerance!r}")
    if not isinstance(options.samples, int) or options.samples < 0:
        raise error("bad-argument", f"samples is a number of rows, so it cannot be {options.samples!r}")


@collector_paused()
def _declared_changes(loader: Loader, ref: str) -> list[Change]:
    if loader.env == LOCAL:  # One person's overlay is in no commit.
        loader = loader.for_env(None)
    project, state = loader.project(), loader.state
    with files_at_merge_base(loader.root, ref) as files:
        former = _former_project(loader, files, ref)
        _refuse_errors(project, former)
        old_profiles = _former_index(files, state.index, ref)
        functions = {each.python for each in project.transforms.values() if each.python}
        edited = edited_functions(loader.root, files, functions) | edited_code_files(project, ref)
    profiles = state.index.committed()
    if not old_profiles and profiles.keys() & former.datasets.keys():
        message = f"nothing is in {state.index.file} at '{ref}', so the sources' columns are not compared"
        log_findings([Finding("broken-baseline", message, "warning", hint="commit the index")])
    new = ColumnLineage(project, profiles, state)
    old = ColumnLineage(former, old_profiles, state, slot="before")
    return ProjectComparison(old, new, edited).changes()


def _former_project(loader: Loader, files: Mapping[str, bytes], ref: str) -> Project:
    if not classified(files):
        return Project(loader.root, loader.env)
    former = loader.over(files)
    if errors := errors_in(former.findings):
        message = f"the catalog at '{ref}' has errors, so only its sound entries are compared"
        log_findings([Finding("broken-baseline", message, "warning", hint=f"the first is: {errors[0]}")])
    return former


def _former_index(files: Mapping[str, bytes], index: Index, ref: str) -> Mapping[str, Profile]:
    if (content := files.get(index.file)) is None:
        return {}
    try:
        return index.parsed(content)
    except CatalogError as failure:
        # Comparing with nothing would pass a change that drops any column.
        (fault,) = failure.findings
        message = f"at '{ref}', {fault.message}, so there are no columns to compare with"
        raise CatalogError(
            Finding(fault.rule, message, hint="compare with a commit whose index is sound")
        ) from None


def _refuse_errors(project: Project, former: Project) -> None:
    """But for one: naming a dataset that the change removed is what `diff` is there to report."""
    if errors := errors_in(project.findings):
        undeclared = dangling_names(project).keys()
        removed = {node_of(name).casefold() for name in former.datasets}
        is_removal = undeclared and undeclared <= removed
        if not is_removal or any(each.rule != "unknown-name" for each in errors):
            raise CatalogError(*errors)


def _with_allowed(changes: list[Change], allow: Sequence[str]) -> list[Change]:
    """Allowing a change allows those that follow from it."""
    subjects = {name for each in changes for name in (each.dataset, each.subject) if name}
    for name in allow:
        if name not in subjects:
            message = f"'{name}' is allowed to change, and has not changed"
            log_findings([Finding("unused-allow", message, "warning", hint=did_you_mean(name, subjects))])
    allowed = {each.subject for each in changes if each.dataset in allow or each.subject in allow}
    return [
        replace(each, allowed=True) if each.used_by and {each.subject, each.cause} & allowed else each
        for each in changes
    ]

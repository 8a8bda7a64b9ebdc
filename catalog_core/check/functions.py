"""Whether the Python functions that the catalog names can be imported and called. None is imported."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from catalog_core.model.binding import call_hint
from catalog_core.model.findings import CatalogError, Finding, Place
from catalog_core.model.project import Project, Transform
from catalog_core.util.text import counted, listed

if TYPE_CHECKING:
    from inspect import Signature


def function_findings(project: Project) -> Iterator[Finding]:
    if not (references := list(_references(project))):
        return
    from catalog_core.python.signature import Signatures
    from catalog_core.python.sources import Sources

    signatures = Signatures(Sources(project.root))
    for reference, transform, dataset, place in references:
        try:
            yield from (replace(each, dataset=dataset) for each in signatures.syntax_errors(reference))
            if (signature := signatures.of(reference)) and (misfit := _misfit(signature, project, transform)):
                hint = call_hint(signature.parameters)
                yield Finding("bad-call", f"'{reference}' {misfit}", dataset=dataset, place=place, hint=hint)
        except CatalogError as absent:
            yield replace(absent.findings[0], dataset=dataset, place=place)


def _misfit(signature: "Signature", project: Project, transform: Transform | None) -> str | None:
    """With no transform it is a `keys` function, which gets nothing."""
    transform = transform or Transform("")
    given, named = transform.binding.arguments(transform.inputs, dict.fromkeys(map(str, transform.params)))
    keywords = [*named, *(["credentials"] if transform.credentials_name else [])]
    is_whole = all(name in project.datasets for name in transform.outputs)
    keywords += (
        ["cursor"] if is_whole and any(project.datasets[name].cursor for name in transform.outputs) else []
    )
    for column in project.partitioning(transform).columns if is_whole else ():
        with suppress(TypeError):  # It gets its key only if it takes it.
            signature.bind_partial(*given, **{column: None})
            keywords.append(column)
    try:
        signature.bind(*given, **dict.fromkeys(keywords))
    except TypeError as misfit:
        more = f" and {listed(keywords)}" if keywords else ""
        return f"cannot be called with {counted(len(given), 'input')}{more}: {misfit}"
    return None


def _references(project: Project) -> Iterator[tuple[str, Transform | None, str | None, Place | None]]:
    for transform in project.transforms.values():
        if transform.python and not transform.unresolved:
            yield transform.python, transform, next(iter(transform.outputs), None), transform.place
    for dataset in project.datasets.values():
        if isinstance(dataset.keys, str) and not dataset.unresolved:
            yield dataset.keys, None, dataset.name, dataset.origins.get("keys")

"""Gathering one part's evidence: from what it says of itself if it can, and else from its rows."""

from dataclasses import replace

from catalog_core.formats import limits
from catalog_core.formats.seam import Format, NotATable, Source
from catalog_core.formats.storage.base import Part
from catalog_core.scan.arrow_types import stored_as
from catalog_core.scan.evidence import Evidence
from catalog_core.scan.raw import as_findings, raw_batches
from catalog_core.scan.recipe import Recipe

_LFS_POINTER = b"version https://git-lfs."
_POINTER_SIZES = range(120, 140)


def examine(format: Format, source: Source, part: Part, recipe: Recipe) -> Evidence:
    source = replace(source, verbatim=recipe.written is not None, notes=[])
    if source.path and part.size in _POINTER_SIZES and source.path.read_bytes().startswith(_LFS_POINTER):
        raise source.error("unreadable-data", "the file is only a Git LFS pointer", hint="run `git lfs pull`")
    try:
        evidence = _from_counts(format, source, recipe)
        if evidence is None or part.partition:
            from catalog_core.scan import rows  # It is slow to import, and a footer does not need it.

            evidence = evidence or rows.examine_rows(format, source, recipe)
            for name, value in part.partition:
                evidence.columns.setdefault(
                    name, rows.examine_constant(name, value, evidence.rows or 0, recipe)
                )
    except NotATable:
        return Evidence(rows=None)
    evidence.notes = source.notes
    return evidence


def _from_counts(format: Format, source: Source, recipe: Recipe) -> Evidence | None:
    with as_findings(source):
        counts = format.counts(source, recipe.options)
    if counts is None or len(set(counts.schema.names)) != len(counts.schema):
        return None
    if len(counts.schema) > limits.COLUMNS:
        raise limits.too_many_columns(source)
    nulls = dict(counts.nulls)
    if unknown := [name for name in counts.schema.names if name not in nulls]:
        nulls |= dict.fromkeys(unknown, 0)
        for batch in raw_batches(format, replace(source, columns=unknown), recipe):
            for name in unknown:
                nulls[name] += batch[name].null_count
    columns = {each.name: stored_as(each.type, counts.rows - nulls[each.name]) for each in counts.schema}
    return Evidence(counts.rows, columns)

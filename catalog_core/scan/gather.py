"""Getting each part's evidence: from the cache, or by reading it here or on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from catalog_core.formats.ahead import CORES, REQUESTS, ahead
from catalog_core.formats.storage.base import Part, Storage
from catalog_core.model.finding import CatalogError
from catalog_core.model.profile import Profile
from catalog_core.scan.evidence import Evidence
from catalog_core.scan.job import Job
from catalog_core.scan.recipe import Recipe, recipe_for
from catalog_core.store.digests import code_version, digest

if TYPE_CHECKING:
    from concurrent.futures import Executor

# Smaller files are mostly Python's work, which threads only slow down; larger ones use threads of their own.
_WORTH_A_THREAD = range(128 << 10, 8 << 20)
_MOST_ERRORS = 20


def gather(
    job: Job,
    written: Profile | None,
    known: Mapping[str, Any],
    learnt: dict[str, Any],
    executor: Executor | None,
) -> list[Evidence]:
    """`known` and `learnt` hold evidence by a digest of all that it depends on."""
    storage = job.storage
    recipes = {
        key: recipe_for(storage.dataset, storage.format, key, written)
        for key in (None, *storage.dataset.members)
    }
    settings = {
        key: digest([code_version(), storage.dataset.format, *recipe]) for key, recipe in recipes.items()
    }
    marks = [
        digest([settings.get(part.key, settings[None]), part.location, part.partition, version])
        for part, version in zip(job.parts, job.versions, strict=True)
    ]
    found = {
        mark: Evidence.from_json(learnt.setdefault(mark, known[mark]))
        for mark, version in zip(marks, job.versions, strict=True)
        if mark in known and version is not None
    }
    due = {mark: part for mark, part in zip(marks, job.parts, strict=True) if mark not in found}
    errors: list[CatalogError] = []
    for mark, result in zip(due, _examined(job, [*due.values()], recipes, executor), strict=True):
        if isinstance(result, CatalogError):
            errors.append(result)
            if len(errors) == _MOST_ERRORS or not result.findings[0].in_data:
                break
        else:
            found[mark], learnt[mark] = result, result.to_json()
    if errors:
        raise CatalogError(*(finding for each in errors for finding in each.findings))
    return [found[mark] for mark in marks]


def _examined(
    job: Job, parts: Sequence[Part], recipes: Mapping[str | None, Recipe], executor: Executor | None
) -> Iterator[Evidence | CatalogError]:
    if not parts:
        return
    work = partial(_examine, job.storage, recipes)
    if executor is not None:
        results: Iterator[Evidence | CatalogError] = executor.map(work, parts)
    elif job.storage.source(parts[0]).path is None:
        results = ahead(work, parts, REQUESTS)
    elif len(parts) == 1:
        results = iter([work(parts[0], job.advance)])
    else:
        usual = sum(part.size for part in parts) // len(parts)
        results = ahead(work, parts, CORES) if usual in _WORTH_A_THREAD else map(work, parts)
    for result in results:
        if job.advance and len(parts) > 1:
            job.advance(1 / len(parts))
        yield result


def _examine(
    storage: Storage,
    recipes: Mapping[str | None, Recipe],
    part: Part,
    advance: Callable[[float], None] | None = None,
) -> Evidence | CatalogError:
    from catalog_core.scan.examine import examine
    from catalog_core.scan.metered import metered

    source = storage.source(part)
    try:
        recipe = recipes.get(part.key, recipes[None])
        return examine(storage.format, metered(source, part.size, advance), part, recipe)
    except CatalogError as refusal:
        return refusal

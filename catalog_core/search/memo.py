"""Answers that are kept until the catalog changes."""

from collections.abc import Callable
from typing import Any

from catalog_core.model.project import Project
from catalog_core.store.digests import code_version
from catalog_core.store.store import Store


def remembered(project: Project, store: Store, name: str, work: Callable[[], Any], *more: str) -> Any:
    """What `work` gives, which JSON must be able to hold. `more` is whatever else it depends on."""
    cache, slot = store.cache("search"), f"{name} {project.env}"
    key = [project.fingerprint, code_version(), *more]
    stored = cache.get(slot)
    if not (stored and stored[0] == key):
        cache.put(slot, stored := [key, work()])
    return stored[1]

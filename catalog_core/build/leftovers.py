"""Clearing what killed writers left behind."""

import os
import posixpath
import shutil

from catalog_core.build.holding import Holding
from catalog_core.build.plan import Plan
from catalog_core.build.workers import SPILL_PREFIX
from catalog_core.store import atomic


def clear_leftovers(plan: Plan) -> None:
    """Call it while holding the lock. Outputs often share a folder, which is then searched once."""
    holdings = map(plan.state.holding, filter(plan.scope.is_stored, plan.scope.outputs))
    root = plan.scope.project.root
    for holding in {_searched(each, str(root)): each for each in holdings}.values():
        if holding.storage:
            holding.storage.clear_leftovers()
    atomic.clear_leftovers(root / "conf")
    if home := plan.state.store.home:
        for folder in home.glob(f"{SPILL_PREFIX}*"):
            shutil.rmtree(folder, ignore_errors=True)


def _searched(holding: Holding, root: str) -> str:
    location = holding.location()
    is_plain = holding.dataset.placeholder is None and not os.path.islink(os.path.join(root, location))
    return posixpath.dirname(location) if is_plain and holding.dataset.format != "delta" else location

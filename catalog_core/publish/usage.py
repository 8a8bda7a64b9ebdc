"""Lines that load a dataset and query it, for people to copy."""

import json
import shlex

from catalog_core.formats.registry import holds_tables
from catalog_core.model.dataset import Dataset
from catalog_core.model.profile import Profile
from catalog_core.util.text import identifier


def usage(dataset: Dataset, profile: Profile, env: str | None) -> dict[str, str] | None:
    if not dataset.has_data:
        return None
    opened = f"Catalog.open(env={_literal(env)})" if env else "Catalog.open()"
    lines = {"python": f"from catalog_core import Catalog\ndata = {opened}.load({_literal(dataset.name)})"}
    if profile.is_table or dataset.is_view or holds_tables(dataset):
        # Always quoted, since a plain name may be a keyword.
        query = f"select * from {identifier(dataset.name)} limit 10"
        lines["query"] = shlex.join(["catalog", "query", *(("-e", env) if env else ()), query])
    return lines


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)

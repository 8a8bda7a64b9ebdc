"""The types of a collection whose members were written one by one."""

from collections.abc import Sequence
from dataclasses import replace

from catalog_core.model.profile import ColumnProfile, Profile


def merged(profiles: Sequence[Profile]) -> Profile:
    """It does not depend on the order of writing, so a partial build ends as a full one would."""
    columns: dict[str, dict[ColumnProfile, None]] = {}
    for profile in profiles:
        for column in profile.columns:
            columns.setdefault(column.name, {})[column] = None
    return replace(profiles[0], columns=tuple(_widest(list(each)) for each in columns.values()))


def _widest(variants: list[ColumnProfile]) -> ColumnProfile:
    typed = [each for each in variants if each.type != "empty"] or variants
    kinds = {each.type for each in typed}
    if len(kinds) == 1:
        return typed[0]
    for narrow, wide in (({"integer", "decimal"}, "float"), ({"integer"}, "decimal"), ({"date"}, "datetime")):
        if wide in kinds and kinds <= {*narrow, wide}:
            return next(each for each in typed if each.type == wide)
    return ColumnProfile(typed[0].name, "text")

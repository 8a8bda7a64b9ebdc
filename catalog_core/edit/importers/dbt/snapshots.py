"""A snapshot as a dataset with `write: history`, and a view that gives its rows dbt's columns."""

import re
from typing import Any

from catalog_core.edit.importers.dbt.manifest import Node, Unsupported
from catalog_core.edit.importers.dbt.relations import identifier
from catalog_core.model.project import as_tuple

_VIEW = """\
with versions as (
    select *, {is_new} as is_new_version{stay_end}
    from {history}
    window by_key as (partition by {key} order by valid_from),
        earlier as (by_key rows between unbounded preceding and 1 preceding)
)
select
    * exclude (valid_from, valid_to, is_new_version{added}),
    md5({id} || '|' || coalesce({start}::varchar, '')) as {dbt_scd_id},
    {start} as {dbt_updated_at},
    {start} as {dbt_valid_from},
    {end} as {dbt_valid_to}
from versions
where is_new_version
window by_key as (partition by {key} order by valid_from)"""
# A stay lasts from a key's arrival in the source until it leaves.
_STAYS = """\
(
        select * exclude (is_arrival),
            count(*) filter (is_arrival) over (partition by {key} order by valid_from) as stay_number
        from (
            select *,
                valid_from is distinct from lag(valid_to) over (partition by {key} order by valid_from)
                    as is_arrival
            from {history}
        )
    )"""
_STAY_END = "last_value(valid_to) over (by_key rows between current row and unbounded following)"
_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")


def history_keys(node: Node) -> dict[str, Any]:
    config = node["config"]
    if config.get("strategy") not in ("timestamp", "check"):
        raise Unsupported(f"it has the strategy '{config.get('strategy')}'")
    if config.get("hard_deletes") == "new_record":
        raise Unsupported("it has `hard_deletes: new_record`")
    tracked = config["updated_at"] if config["strategy"] == "timestamp" else config["check_cols"]
    keys = {"write": "history", "primary_key": column_names(config["unique_key"])}
    return keys if tracked == "all" else keys | {"track": column_names(tracked)}


def view_of(node: Node, history: str) -> str:
    """A history closes a key that leaves, and opens it if it returns. By default dbt does neither."""
    config, keys = node["config"], history_keys(node)
    key, tracked = (list(map(identifier, keys.get(each, ()))) for each in ("primary_key", "track"))
    updated_at = config.get("updated_at")
    start = identifier(column_names(updated_at)[0]) if updated_at else "valid_from::timestamp"
    end = f"lead({start}) over by_key"
    if config["strategy"] == "timestamp":
        is_new = f"count(*) over earlier = 0 or {start} > max({start}) over earlier"
    else:
        row = f"row({', '.join(tracked) or '*columns(* exclude (valid_from, valid_to))'})"
        is_new = f"{row} is distinct from lag({row}) over by_key"
    parts = {"history": identifier(history), "key": ", ".join(key), "stay_end": "", "added": ""}
    invalidates = config.get("hard_deletes") == "invalidate" or config.get("invalidate_hard_deletes")
    if invalidates and config["strategy"] == "timestamp":
        # dbt ignores a time that goes back, unless the key was gone in between.
        parts = {
            "history": _STAYS.format(**parts),
            "key": ", ".join([*key, "stay_number"]),
            "stay_end": f",\n        {_STAY_END} as stay_end",
            "added": ", stay_number, stay_end",
        }
        end = f"if(lead(is_new_version) over by_key, {end}, stay_end::timestamp)"
    elif invalidates:
        is_new = "true"
        end = f"if(valid_to = lead(valid_from) over by_key, {end}, valid_to::timestamp)"
    if current := config.get("dbt_valid_to_current"):
        end = f"coalesce({end}, {current})"
    renamed = config.get("snapshot_meta_column_names", {})
    return _VIEW.format(
        **parts,
        id=" || '|' || ".join(f"coalesce({each}::varchar, '')" for each in key),
        is_new=is_new,
        start=start,
        end=end,
        **{each: identifier(renamed.get(each) or each) for each in _COLUMNS},
    )


def column_names(given: str | list[str]) -> list[str]:
    """dbt takes any expression where we take a column."""
    names = as_tuple(given)
    if other := [each for each in names if not re.fullmatch(r'\w+|"[^"]+"', each)]:
        raise Unsupported(f"`{other[0]}` is an expression, where a column is needed")
    return [each.strip('"') for each in names]

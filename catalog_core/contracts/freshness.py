"""`freshness`: how long ago a dataset last got data, by a column or else by the time of its files."""

from collections.abc import Iterator

from catalog_core.datasets.handle import DatasetHandle
from catalog_core.model.dataset import Freshness
from catalog_core.model.findings import Finding, Severity, error
from catalog_core.util.text import did_you_mean, identifier, seconds_in


def freshness_findings(handle: DatasetHandle, rule: Freshness, now: float) -> Iterator[Finding]:
    dataset = handle.dataset
    latest = _latest_value(handle, rule.column) if rule.column else _latest_file(handle)
    limits: dict[Severity, str | None] = {"error": rule.error_after, "warning": rule.warn_after}
    for severity, limit in limits.items():
        if limit and (latest is None or now - latest > (seconds_in(limit) or 0)):
            what = f"latest '{rule.column}'" if rule.column else "newest file"
            age = f"its {what} is {_span(now - latest)} old" if latest is not None else f"it has no {what}"
            message = f"'{dataset.name}' should get data every {limit}, and {age}"
            place, hint = dataset.origins.get("freshness", dataset.place), "find out why no newer data came"
            yield Finding("freshness", message, severity, dataset.name, rule.column, place, hint)
            return


def _latest_value(handle: DatasetHandle, column: str) -> float | None:
    """A date counts from its start, and a time with no zone is in UTC."""
    from catalog_core.sql.engine.query import shared_engine

    table = handle.reader()
    if column not in table.schema.names:
        message = f"the `freshness` of '{handle.dataset.name}' names the column '{column}', which it lacks"
        hint, place = did_you_mean(column, table.schema.names), handle.dataset.origins.get("freshness")
        raise error("missing-column", message, column=column, place=place, hint=hint)
    sql = f"select epoch(max({identifier(column)}::varchar::timestamptz)) from t"
    if str(table.schema.field(column).type).startswith(("date", "timestamp")):
        sql = f"select epoch(max({identifier(column)})) from t"
    latest: float | None = next(shared_engine().query(sql, {"t": table.select([column])}).rows())[0]
    return latest


def _latest_file(handle: DatasetHandle) -> float | None:
    return handle.storage.last_written([file for files in handle.partitions.values() for file in files])


def _span(seconds: float) -> str:
    unit, size = next(
        each for each in (("d", 86_400), ("h", 3600), ("m", 60), ("s", 0)) if seconds >= 2 * each[1]
    )
    return f"{seconds / (size or 1):.1f}".removesuffix(".0") + unit

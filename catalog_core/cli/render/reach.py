"""Reached columns in words, for trees, diagrams and `diff`."""

from collections.abc import Iterable


def column_notes(columns: Iterable[tuple[str, str | None, str]]) -> dict[str, list[str]]:
    """For each dataset, its columns by how they are reached: `value: a, b`. `*` is those nobody knows."""
    grouped: dict[str, dict[str, list[str]]] = {}
    for dataset, column, via in columns:
        ways = grouped.setdefault(dataset, {"value": [], "rows": [], "unknown": []})
        ways[via].append("*" if column is None else column)
    return {
        dataset: [f"{via}: {', '.join(names)}" for via, names in ways.items() if names]
        for dataset, ways in grouped.items()
    }

"""Files among a built collection's that are not its members."""

from typing import NamedTuple

from catalog_core.build.state import State
from catalog_core.model.finding import Finding, Severity
from catalog_core.model.wording import counted, listed


class Strays(NamedTuple):
    removable: list[str]
    """Keys that are gone from the input, whose files are as a build wrote them."""
    findings: list[Finding]


def strays(state: State, name: str) -> Strays:
    holding = state.holding(name)
    dataset = holding.dataset
    if not (dataset.placeholder and holding.storage):
        return Strays([], [])
    keys = sorted({part.key or "" for part in holding.storage.parts()} - set(holding.keys or ()))
    ours = {key for key in keys if is_removable(state, name, key)}
    others = [holding.location(key) for key in keys if key not in ours]
    message = f"'{name}' has no key for {counted(len(others), 'file')} among its members: {listed(others)}"
    hint = "such files are never read; delete or move them"
    severity: Severity = "warning" if dataset.keys is None else "note"
    finding = Finding("stray-member", message, severity, name, place=dataset.place, hint=hint)
    return Strays(sorted(ours), [finding] if others else [])


def is_removable(state: State, name: str, key: str) -> bool:
    """What was made for a declared key may not be had again, so it stays. So do Kedro's versions."""
    holding = state.holding(name)
    record = state.records.get(holding.location(key))
    if holding.dataset.keys is not None or holding.dataset.versioned or record is None:
        return False
    member = holding.look(key) if record.collection == holding.location() else None
    return bool(member and member.version and member.version == record.version)

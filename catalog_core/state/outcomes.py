"""How steps and rules last fared. Unlike the history of runs, this never expires."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple

from catalog_core.model.findings import Finding, errors_in
from catalog_core.state.directory import StateDirectory
from catalog_core.state.runs import moment

# Each write holds all of a transform's failures, so beyond these they wait for the next flush.
_MOST_WRITTEN_AT_ONCE = 50
_MOST_MESSAGES = 10


class Failure(NamedTuple):
    message: str
    run: str | None


class Failures:
    """The steps that failed when they were last tried, by transform and the label of their key."""

    def __init__(self, state: StateDirectory, transforms: Iterable[str]) -> None:
        self._cache, self._prefix = state.cache("outcomes"), f"failed {state.env} "
        stored = self._cache.get_many(self._prefix + name for name in transforms)
        self._known: dict[str, dict[str, Any]] = {
            slot.removeprefix(self._prefix): each["steps"] for slot, each in stored.items() if each
        }
        self._lock = threading.Lock()

    def get(self, transform: str, key: str | None) -> Failure | None:
        found = self._known.get(transform, {}).get(key or "")
        return Failure(*found) if found else None

    def of(self, transform: str) -> list[Failure]:
        return [Failure(*each) for each in self._known.get(transform, {}).values()]

    def add(self, transform: str, key: str | None, failure: Failure) -> None:
        with self._lock:
            self._known.setdefault(transform, {})[key or ""] = failure
            self._store(transform)

    def discard(self, transform: str, key: str | None) -> None:
        with self._lock:
            if self._known.get(transform, {}).pop(key or "", None):
                self._store(transform)

    def discard_fresh(self, fresh: Callable[[str], Iterable[str | None]]) -> None:
        """`fresh` gives the keys of a transform that are up to date."""
        for transform in [name for name, steps in self._known.items() if steps]:
            for key in fresh(transform):
                self.discard(transform, key)

    def _store(self, transform: str) -> None:
        self._cache.put_later(self._prefix + transform, {"steps": (steps := self._known[transform])})
        if len(steps) <= _MOST_WRITTEN_AT_ONCE:
            self._cache.flush()


class RulesOutcome(NamedTuple):
    """What the last test of a dataset's contract found."""

    outcome: Literal["passed", "warned", "failed", "never tested"]
    tested_at: datetime | None = None
    by: Literal["build", "check"] | None = None
    messages: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        tested_at = self.tested_at and self.tested_at.isoformat()
        return {**self._asdict(), "tested_at": tested_at, "messages": list(self.messages)}


class Broken(NamedTuple):
    """A rule that did not hold."""

    rule: str
    column: str | None
    severity: str
    message: str


Contract = tuple[str, str]
"""A dataset's name, and a digest of its rules."""


def note_rules(
    state: StateDirectory, tested: Mapping[Contract, list[Finding]], by: Literal["build", "check"]
) -> None:
    def entry(found: list[Finding]) -> list[Any]:
        outcome = "failed" if errors_in(found) else "warned" if found else "passed"
        messages = dict.fromkeys(each.message for each in (*errors_in(found), *found))
        return [outcome, time.time(), by, list(messages)[:_MOST_MESSAGES]]

    entries = {_slot(state, each): entry(found) for each, found in tested.items()}
    for contract, found in tested.items():
        broken = (Broken(each.rule, each.column, each.severity, each.message) for each in found)
        entries[f"broken {_slot(state, contract)}"] = list(dict.fromkeys(broken))
    state.cache("outcomes").update(entries)


def broken_rules(state: StateDirectory, contract: Contract) -> list[Broken]:
    return [Broken(*each) for each in state.cache("outcomes").get(f"broken {_slot(state, contract)}") or ()]


def note_scanned(state: StateDirectory, names: Iterable[str]) -> None:
    """The index holds no times, as it would then change with every scan."""
    state.cache("outcomes").update({f"scanned {state.env} {name}": time.time() for name in names})


def last_scan(state: StateDirectory, name: str) -> datetime | None:
    at = state.cache("outcomes").get(f"scanned {state.env} {name}")
    return moment(at) if at else None


def rules_outcome(state: StateDirectory, contract: Contract) -> RulesOutcome:
    if not (stored := state.cache("outcomes").get(_slot(state, contract))):
        return RulesOutcome("never tested")
    outcome, at, by, messages = stored
    return RulesOutcome(outcome, moment(at), by, tuple(messages))


def _slot(state: StateDirectory, contract: Contract) -> str:
    return f"rules {state.env} {' '.join(contract)}"

"""What a build did, or would do."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from catalog_core.model.findings import Finding, errors_in
from catalog_core.model.partitioning import Key, label
from catalog_core.pipeline.fingerprint import Reason


class Step(NamedTuple):
    """One transform, for one key."""

    transform: str
    key: str | None = None

    @classmethod
    def of(cls, transform: str, key: Key) -> "Step":
        return cls(transform, label(key) if key else None)

    def __str__(self) -> str:
        return self.transform if self.key is None else f"{self.transform}[{self.key}]"


class Ran(NamedTuple):
    transform: str
    key: str | None
    why: Reason
    seconds: float | None = None
    rows: int | None = None
    """Over all its outputs. None if none is a table."""

    @property
    def reason(self) -> str:
        return str(self.why)

    def to_json(self) -> dict[str, Any]:
        head = {"transform": self.transform, "key": self.key, "reason": self.reason, **self.why._asdict()}
        return head if self.seconds is None else {**head, "seconds": self.seconds, "rows": self.rows}


class Removed(NamedTuple):
    dataset: str
    key: str


@dataclass
class BuildReport:
    ran: list[Ran] = field(default_factory=list)
    """In a dry run, what would run."""
    failed: list[Step] = field(default_factory=list)
    skipped: list[Step] = field(default_factory=list)
    """Steps that may be due, but depend on one that failed."""
    removed: list[Removed] = field(default_factory=list)
    """Built partitions whose key is gone."""
    adopted: list[Step] = field(default_factory=list)
    """Steps whose outputs were recorded as up to date without running them."""
    restored: list[Step] = field(default_factory=list)
    """Steps whose outputs came from the shared cache."""
    pushed: list[Step] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    steps: int = 0
    """All that were considered, the fresh ones among them."""
    blocked_steps: dict[Step, str] = field(default_factory=dict)
    """The steps among the failed that never started, each with the input that has errors."""
    run: str | None = None
    """Its id in the history."""

    @property
    def blocked(self) -> dict[str, str]:
        """The same, by transform."""
        return {step.transform: name for step, name in self.blocked_steps.items()}

    @property
    def ok(self) -> bool:
        return not self.failed and not errors_in(self.findings)

    def to_json(self) -> dict[str, Any]:
        return {
            "ran": [each.to_json() for each in self.ran],
            "failed": [each._asdict() for each in self.failed],
            "skipped": [each._asdict() for each in self.skipped],
            "blocked": [{"transform": name, "input": unfit} for name, unfit in self.blocked.items()],
            "removed": [each._asdict() for each in self.removed],
            "adopted": [each._asdict() for each in self.adopted],
            "restored": [each._asdict() for each in self.restored],
            "pushed": [each._asdict() for each in self.pushed],
            "findings": [each.to_json() for each in self.findings],
        }

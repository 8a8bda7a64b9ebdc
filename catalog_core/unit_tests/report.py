"""What a run of unit tests found."""

from dataclasses import dataclass

from catalog_core.model.findings import Finding, errors_in


@dataclass(frozen=True)
class UnitTestResult:
    dataset: str
    name: str
    findings: tuple[Finding, ...] = ()

    @property
    def passed(self) -> bool:
        """It may have warnings."""
        return not errors_in(self.findings)


@dataclass(frozen=True)
class UnitTestReport:
    results: tuple[UnitTestResult, ...] = ()

    @property
    def ok(self) -> bool:
        return all(each.passed for each in self.results)

    @property
    def findings(self) -> list[Finding]:
        return [finding for each in self.results for finding in each.findings]

    def __bool__(self) -> bool:
        return self.ok

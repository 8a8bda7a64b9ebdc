"""Findings as a JUnit report, which most CI servers can show: a test case for each."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import click

from catalog_core.model.finding import Finding

# XML has no way to write these, not even as references.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SUITE = "catalog check"


def show_junit(findings: Sequence[Finding], failing: Container[str]) -> None:
    """A finding whose severity is not `failing` is a skipped case."""
    failures = sum(finding.severity in failing for finding in findings)
    counts = {
        "tests": len(findings) or 1,
        "failures": failures,
        "errors": 0,
        "skipped": len(findings) - failures,
    }
    totals = {"name": _SUITE} | {key: str(count) for key, count in counts.items()}
    report = Element("testsuites", totals)
    suite = SubElement(report, "testsuite", totals)
    taken = Counter[tuple[str, str]]()
    suite.extend(_case(finding, finding.severity in failing, taken) for finding in findings)
    if not findings:  # Some servers take a report with no case for a failure.
        SubElement(suite, "testcase", classname="catalog", name=_SUITE)
    indent(report)
    text = _FORBIDDEN.sub(lambda found: ascii(found[0])[1:-1], tostring(report, encoding="unicode"))
    click.echo(f'<?xml version="1.0" encoding="utf-8"?>\n{text}')


def _case(finding: Finding, fails: bool, taken: Counter[tuple[str, str]]) -> Element:
    group = finding.dataset or "catalog"
    name = f"{finding.rule}: {finding.column}" if finding.column else finding.rule
    taken[group, name] += 1  # Servers show only one of two cases with the same name.
    name += f" ({taken[group, name]})" if taken[group, name] > 1 else ""
    place = {key: str(value) for key, value in (("file", finding.file), ("line", finding.line)) if value}
    case = Element("testcase", {"classname": group, "name": name, **place})
    kind = {"type": finding.rule} if fails else {}
    SubElement(case, "failure" if fails else "skipped", kind, message=finding.message).text = str(finding)
    return case

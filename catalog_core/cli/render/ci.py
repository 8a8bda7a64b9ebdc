"""Findings for CI: GitHub Actions annotations and JUnit reports."""

import os
import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import click

from catalog_core.cli.render.terminal import printable
from catalog_core.model.findings import Finding

_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})

# XML has no way to write these, not even as references.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def show_annotations(findings: Sequence[Finding], root: Path) -> None:
    repository = _repository(root)
    for finding in findings:
        file = _in_repository(finding.file, root, repository)
        place = {"file": file, "line": finding.line, "col": finding.col} if file else {}
        properties = {**place, "title": finding.rule}
        head = ",".join(
            f"{key}={str(each).translate(_IN_PROPERTY)}" for key, each in properties.items() if each
        )
        elsewhere = f"{finding.place}: " if finding.place and not file else ""
        text = elsewhere + finding.message + (f"\nhint: {finding.hint}" if finding.hint else "")
        body = "\n".join(map(printable, text.split("\n"))).translate(_IN_MESSAGE)
        click.echo(f"::{_LEVELS[finding.severity]} {head}::{body}")


def _repository(root: Path) -> Path:
    """GitHub takes paths from the top of the checkout, which may lie above the project."""
    root = root.resolve()
    checkout = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or root).resolve()
    return checkout or (workspace if root.is_relative_to(workspace) else root)


def _in_repository(file: str | None, root: Path, repository: Path) -> str | None:
    if file is None or "://" in file:
        return None
    path = Path(os.path.normpath(root.resolve() / file))
    return path.relative_to(repository).as_posix() if path.is_relative_to(repository) else None


def show_junit(
    findings: Sequence[Finding],
    failing: Container[str],
    title: str = "catalog check",
    passed: Sequence[tuple[str, str]] = (),
    names: Mapping[Finding, str] | None = None,
) -> None:
    """A finding whose severity is not `failing` is a skipped case.

    `passed` has the dataset and name of further cases. A finding goes by its rule, or by `names`.
    """
    failures = sum(finding.severity in failing for finding in findings)
    counts = {
        "tests": len(findings) + len(passed) or 1,
        "failures": failures,
        "errors": 0,
        "skipped": len(findings) - failures,
    }
    totals = {"name": title} | {key: str(count) for key, count in counts.items()}
    report = Element("testsuites", totals)
    suite = SubElement(report, "testsuite", totals)
    taken = Counter[tuple[str, str]]()
    suite.extend(_case(each, each.severity in failing, taken, (names or {}).get(each)) for each in findings)
    suite.extend(Element("testcase", classname=dataset, name=name) for dataset, name in passed)
    if not (findings or passed):  # Some servers take a report with no case for a failure.
        SubElement(suite, "testcase", classname="catalog", name=title)
    indent(report)
    text = _FORBIDDEN.sub(lambda found: ascii(found[0])[1:-1], tostring(report, encoding="unicode"))
    click.echo(f'<?xml version="1.0" encoding="utf-8"?>\n{text}')


def _case(finding: Finding, fails: bool, taken: Counter[tuple[str, str]], name: str | None) -> Element:
    group = finding.dataset or "catalog"
    name = name or (f"{finding.rule}: {finding.column}" if finding.column else finding.rule)
    taken[group, name] += 1  # Servers show only one of two cases with the same name.
    name += f" ({taken[group, name]})" if taken[group, name] > 1 else ""
    place = {key: str(value) for key, value in (("file", finding.file), ("line", finding.line)) if value}
    case = Element("testcase", {"classname": group, "name": name, **place})
    kind = {"type": str(finding.rule)} if fails else {}
    SubElement(case, "failure" if fails else "skipped", kind, message=finding.message).text = str(finding)
    return case

"""Findings as text, in the manner of a compiler."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click

from catalog_core.cli.render.terminal import on_terminal, printable, show_json
from catalog_core.model.findings import Finding, Place, Severity, errors_in
from catalog_core.model.secrets import MASK, SECRET_WORDS, SHORT_SECRET_WORDS, scrub
from catalog_core.util.text import counted

_COLOURS: dict[Severity, str] = {"error": "red", "warning": "yellow", "note": "cyan"}

_WIDTH = 120
_QUOTABLE = (".yml", ".yaml", ".json", ".sql", ".py")
# The file may be too broken to parse, so go by how its text looks.
_SECRET_KEY = re.compile(
    rf"\b(cred\w*|fs_args|storage_options|con|auth|\w*authorization|(\w*_)?({SHORT_SECRET_WORDS})"
    rf"|\w*({SECRET_WORDS})\w*)[\"']?\s*[:=]\s*",
    re.I,
)
_NAME_ONLY = re.compile(r"credentials:\s*[\w.-]+\s*([,}#]|$)")


def show_findings(findings: Sequence[Finding], *, err: bool = True) -> None:
    excerpts = Excerpts(click.get_current_context().meta.get("root", Path()))
    for finding in findings:
        click.echo("\n".join(_lines(finding, excerpts, on_terminal(err=err))), err=err)


def report_findings(findings: Sequence[Finding], format: str, all_well: str) -> None:
    """Findings as a command's result, on stdout."""
    if format == "json":
        show_json([finding.to_json() for finding in findings])
    else:
        show_findings(findings, err=False)
        counts = Counter(finding.severity for finding in findings)
        click.echo(", ".join(counted(counts[each], each) for each in _COLOURS if each in counts) or all_well)


def exit_on_errors(findings: Sequence[Finding]) -> None:
    if errors_in(findings):
        click.get_current_context().exit(1)


def _lines(finding: Finding, excerpts: Excerpts, terminal: bool) -> list[str]:
    colour = _COLOURS[finding.severity]
    place = click.style(f"{printable(finding.place)}: ", bold=True) if finding.place else ""
    first, *more = map(printable, finding.message.split("\n"))
    label = click.style(f"{finding.severity}[{finding.rule}]", fg=colour, bold=True)
    lines = [f"{place}{label}: {first}", *(f"  {line}" for line in more)]
    is_quoted = finding.rule == "python-error" and more  # By its traceback.
    if finding.place and not finding.in_data and not is_quoted and (excerpt := excerpts.at(finding.place)):
        gutter = f"  {finding.line} |"
        lines.append(f"{gutter} {excerpt.text}")
        if excerpt.caret is not None:
            lines.append(f"{'|':>{len(gutter)}} {' ' * excerpt.caret}{click.style('^', fg=colour)}")
    if finding.cells and terminal:
        lines.append(f"  found: {', '.join(repr(scrub(cell)[:80]) for cell in finding.cells)}")
    if finding.hint:
        lines.append(f"  hint: {printable(finding.hint)}")
    return lines


class Excerpt(NamedTuple):
    text: str
    caret: int | None


class Excerpts:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._files: dict[str, list[str]] = {}

    def at(self, place: Place) -> Excerpt | None:
        lines = self._lines(place.file)
        if place.line is None or not 0 < place.line <= len(lines):
            return None
        text = printable(scrub(_masked(lines, place.line - 1)))
        caret = None if place.col is None else min(place.col - 1, len(text))
        start = max(0, (caret or 0) - _WIDTH + 30) if len(text) > _WIDTH else 0
        return Excerpt(text[start : start + _WIDTH].rstrip(), caret and caret - start)

    def _lines(self, file: str) -> list[str]:
        if file not in self._files:
            self._files[file] = []
            path = (self._root / file).resolve()
            quotable = path.suffix.lower() in _QUOTABLE and path.is_relative_to(self._root)
            if quotable and path.is_file() and "credentials" not in f"{file} {path.name}".lower():
                self._files[file] = path.read_text("utf-8-sig", errors="replace").split("\n")
        return self._files[file]


def _masked(lines: list[str], number: int) -> str:
    line = lines[number]
    if _is_under_secret(lines, number):
        return line[: _indent(line)] + MASK
    for found in _SECRET_KEY.finditer(line):
        if found.end() < len(line) and not _NAME_ONLY.match(line, found.start()):
            return line[: found.end()] + MASK
    return line


def _is_under_secret(lines: list[str], number: int) -> bool:
    indent = _indent(lines[number])
    while indent and (number := number - 1) >= 0:
        above = lines[number]
        if above.strip() and not above.lstrip().startswith("#") and _indent(above) < indent:
            if _SECRET_KEY.search(above):
                return True
            indent = _indent(above)
    return False


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())

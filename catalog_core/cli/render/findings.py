"""Findings as text, in the manner of a compiler."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from catalog_core.cli.render.excerpt import Excerpts
from catalog_core.cli.render.terminal import on_terminal, printable, show_json
from catalog_core.model.finding import Finding, Severity, errors_in
from catalog_core.model.secrets import scrub
from catalog_core.model.wording import counted

_COLOURS: dict[Severity, str] = {"error": "red", "warning": "yellow", "note": "cyan"}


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

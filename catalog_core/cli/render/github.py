"""Findings as GitHub Actions' workflow commands, which show beside the lines of a pull request."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from catalog_core.cli.render.terminal import printable
from catalog_core.model.finding import Finding

_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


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

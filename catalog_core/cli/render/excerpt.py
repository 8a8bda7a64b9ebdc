"""The line that a finding points at, without any secret that is written on it."""

import re
from pathlib import Path
from typing import NamedTuple

from catalog_core.cli.render.terminal import printable
from catalog_core.model.finding import Place
from catalog_core.model.secrets import MASK, scrub

_WIDTH = 120
_QUOTABLE = (".yml", ".yaml", ".json", ".sql", ".py")
# The file may be too broken to parse, so go by how its text looks.
_SECRET_KEY = re.compile(
    r"\b(cred\w*|fs_args|storage_options|\w*(password|passwd|secret|token)\w*|con)[\"']?\s*[:=]\s*", re.I
)
_NAME_ONLY = re.compile(r"credentials:\s*[\w.-]+\s*([,}#]|$)")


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

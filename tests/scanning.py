"""Fixtures for scanning one file."""

import json
from dataclasses import dataclass

import pytest
from internals import format_for, patch


@dataclass
class Scanned:
    catalog: object
    findings: list

    @property
    def types(self):
        return {column["name"]: column["type"] for column in self.entry["columns"]}

    @property
    def entry(self):
        assert not self.errors
        return json.loads((self.catalog.root / "conf/index.json").read_bytes())["datasets"]["d"]

    @property
    def values(self):
        assert not self.errors
        return self.catalog.load("d", as_="arrow").to_pydict()

    @property
    def errors(self):
        return [finding for finding in self.findings if finding.severity == "error"]

    def finding(self, rule):
        (found,) = [finding for finding in self.findings if finding.rule == rule]
        return found


@pytest.fixture
def scanned(project):
    """Write a file, declare it as `d` and scan it. Keywords are `load_args`."""

    def scan(content, name="d.csv", columns=None, type=None, **load_args):
        if content is not None:
            project.write(name, content.encode() if isinstance(content, str) else content)
        entry = {"type": type or format_for(name), "filepath": name, "load_args": load_args}
        project.declare(json.dumps({"d": entry | ({"columns": columns} if columns else {})}))
        (project.root / "conf/index.json").unlink(missing_ok=True)
        catalog = project.open()
        return Scanned(catalog, catalog.scan().findings)

    return scan


@pytest.fixture
def block_size(monkeypatch):
    """Move the batch boundaries."""

    def set_size(size):
        patch(monkeypatch, "block_bytes", size)
        patch(monkeypatch, "csv_bytes_per_column", 0)
        patch(monkeypatch, "few_cells", 0)
        patch(monkeypatch, "csv_read_small", lambda *given: None)
        patch(monkeypatch, "csv_top_lines", 12)
        patch(monkeypatch, "csv_top_bytes", size)
        patch(monkeypatch, "csv_piece_bytes", size // 3)

    return set_size

"""Files that both an import and people write in. A record of the last import tells their changes apart."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from catalog_core.config.loader import Loader
from catalog_core.edit.transaction import Transaction, environments
from catalog_core.edit.yaml_text import (
    Splice,
    YamlEntry,
    YamlNode,
    adding,
    block,
    dropping,
    indent_of,
    inline,
    lines_of,
    newline_of,
    spliced,
)
from catalog_core.model.findings import Finding, Place, error
from catalog_core.state.cache import value_digest
from catalog_core.util.logging import log_findings
from catalog_core.util.text import listed

Entries = Mapping[str, Any]
_SECTIONS = {None: "entries", "transforms": "transforms"}
"""The top of the YAML file and its one section, each with its key in the record."""


class MergedFiles:
    """One YAML file, and the files of SQL that go with it. `under` names a section of that file."""

    def __init__(self, draft: Transaction, file: str, record: str, header: str) -> None:
        self._draft, self._file, self._record = draft, file, record
        try:
            last = json.loads(draft.get(record, b'{"entries": {}}'))
            self._last = {None: dict(last["entries"]), "transforms": dict(last.get("transforms", {}))}
            self._digests: dict[str, str] = dict(last.get("files", {}))
        except (ValueError, KeyError, TypeError):
            message = "the record of the last import cannot be read"
            raise error("import-failed", message, place=Place(record), hint="restore it from git") from None
        if file not in draft:
            draft.write(file, header)
        self.notes: list[str] = []

    def last(self, under: str | None = None) -> dict[str, Any]:
        """What the last import wrote, by name. An entry that is taken out of this belongs to people."""
        return self._last[under]

    def read(self, under: str | None = None) -> tuple[str, YamlNode]:
        """The file's text, and the mapping that holds the entries."""
        text, top = self._draft.read(self._file)
        section = top.entry(under) if under else None
        return text, section.value if section else YamlNode("scalar", 0, 0) if under else top

    def imported(self, under: str | None = None) -> list[YamlEntry]:
        return [each for each in self.read(under)[1].entries if each.name in self._last[under]]

    def rename(self, names: Mapping[str, str], under: str | None = None) -> None:
        text, mapping = self.read(under)
        keys = (each.key for each in mapping.entries if each.name in names)
        splices = [Splice(key.start, key.end, inline(names[key.text])) for key in keys]
        self._draft.write(self._file, spliced(text, splices))
        self._last[under] |= {new: self._last[under].pop(old) for old, new in names.items()}

    def update(self, entries: Entries, under: str | None = None, *, left: Collection[str] = ()) -> None:
        """`left` has the names that people declare in other files."""
        new = {name: each for name, each in entries.items() if name not in left}
        text, mapping = self.read(under)
        splices, gone = [], []
        for entry in mapping.entries:
            name, old = entry.name, self._last[under].get(entry.name)
            if name in new:
                splices += self._changing(text, entry, old, new.pop(name), name, mapping.flow)
            elif old and (_has_additions(entry.value, old) or _has_comment(text, entry)):
                self.notes.append(f"'{name}' is no longer imported; you added to it, so it is commented out")
                start, end = lines_of(text, entry)
                splices.append(Splice(start, end, re.sub(r"(?m)^(?=.)", "# ", text[start:end])))
            elif old:
                gone.append(entry)
        self._draft.write(self._file, spliced(text, [*splices, *dropping(text, mapping, gone)]))
        self._add(new, under)
        self._last[under] = dict(entries)

    def save(self, loader: Loader, notes: list[str], tool: str, *, check: bool) -> None:
        """With `check`, nothing is written, and it is an error if something would be."""
        draft = self._draft
        parts = {key: self._last[under] for under, key in _SECTIONS.items()} | {"files": self._digests}
        record = {key: each for key, each in parts.items() if each or key != "transforms"}
        if record != json.loads(draft.get(self._record, b"null")):
            draft.write(self._record, json.dumps(record, indent=1, sort_keys=True) + "\n")
        if check:
            if files := draft.changed():
                message = f"the import is out of date: it would change {listed(files)}"
                raise error("outdated-import", message, hint=f"run `catalog import {tool}`")
            return
        for each in environments(loader):
            draft.tried(each, each.project())
        loader.over(draft, on_disk=True).without_errors()
        with draft.saving():
            place = Place(self._file)
            log_findings(Finding("not-imported", each, "note", place=place) for each in [*notes, *self.notes])

    def update_files(self, files: Mapping[str, str]) -> None:
        folder = self._record.rpartition("/")[0]
        for file in sorted({*files, *(each for each in self._digests if each.rpartition("/")[0] == folder)}):
            content = self._draft.get(file)
            now = None if content is None else _digest(content.decode("utf-8-sig", "replace"))
            old, new = self._digests.get(file), _digest(files[file]) if file in files else None
            if now == new:
                continue
            if now not in (None, old):
                if new not in (None, old):
                    hint = "delete it to take the import's, or move it and point `sql_file` at it"
                    message = "you changed this file, and the import would change it too"
                    raise error("edit-refused", message, place=Place(file), hint=hint)
                self.notes.append(f"{file} stays as you changed it")
            elif new is None:
                self._draft.delete(file)
            else:
                self._draft.write(file, files[file])
        self._digests = {file: _digest(text) for file, text in files.items()}

    def _add(self, new: Entries, under: str | None) -> None:
        if not new:
            return
        text, top = self._draft.read(self._file)
        if under and not top.entry(under):
            self._draft.write(self._file, adding(text, top, {under: {}}, under=None))
            text, top = self._draft.read(self._file)
        section = top.entry(under) if under else None
        self._draft.write(self._file, adding(text, section.value if section else top, new, under=section))

    def _changing(
        self, text: str, entry: YamlEntry, old: Any, new: Any, path: str, flow: bool = False
    ) -> list[Splice]:
        """Only what changed between two imports is written."""
        node = entry.value
        if old == new:
            return []
        if isinstance(new, Mapping) and node.kind == "mapping" and node.entries:
            return self._changing_keys(text, node, old if isinstance(old, Mapping) else {}, new, path)
        old = old or [] if entry.name == "tags" else old
        if _are_names(old) and _are_names(new):
            new = [*new, *(each for each in _names_in(node) if each not in [*old, *new])]
        elif node.kind == "scalar" and node.text not in (old, new, inline(old), inline(new)):
            self.notes.append(f"the import changed {path}, where you had written {inline(node.text)}")
        if flow or (node.start < node.end and "\n" not in text[entry.key.start : node.end]):
            return [Splice(node.start, node.end, inline(new))]
        lines = block(entry.name, new, indent_of(text, entry.key))
        return [Splice(*lines_of(text, entry), "".join(line + newline_of(text) for line in lines))]

    def _changing_keys(
        self, text: str, node: YamlNode, old: Entries, new: Entries, path: str
    ) -> list[Splice]:
        splices, gone = [], []
        for entry in node.entries:
            name = entry.name
            if name in new or (name in old and _has_additions(entry.value, old[name])):
                value = new[name] if name in new else type(old[name])()
                splices += self._changing(text, entry, old.get(name), value, f"{path}.{name}", node.flow)
            elif name in old:
                gone.append(entry)
        added = {key: each for key, each in new.items() if not node.entry(key) and old.get(key) != each}
        if node.flow:
            kept = (_within(text, each, splices) for each in node.entries if each not in gone)
            parts = [*kept, *(inline({key: each})[1:-1] for key, each in added.items())]
            return [Splice(node.start, node.end, f"{{{', '.join(parts)}}}")] if gone or added else splices
        indent, newline = indent_of(text, node.entries[0].key), newline_of(text)
        end = lines_of(text, node.entries[-1])[1]
        lines = "".join(line + newline for key, each in added.items() for line in block(key, each, indent))
        lead = newline if lines and text[end - 1] not in "\r\n" else ""
        return [*splices, *(Splice(*lines_of(text, each)) for each in gone), Splice(end, end, lead + lines)]


def _within(text: str, entry: YamlEntry, splices: list[Splice]) -> str:
    """An entry's text, with those of the splices that fall in it."""
    start, end = entry.key.start, max(entry.key.end, entry.value.end)
    return spliced(text[:end], [each for each in splices if start <= each.start < end])[start:]


def _are_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _names_in(node: YamlNode) -> list[str]:
    """A single name counts as a list."""
    items = node.children if node.kind == "list" else [node]
    return [each.text for each in items if each.kind == "scalar" and each.text]


def _has_additions(node: YamlNode, old: Any) -> bool:
    if _are_names(old):
        return not set(_names_in(node)) <= set(old)
    return isinstance(old, Mapping) and any(
        each.name not in old or _has_additions(each.value, old[each.name]) for each in node.entries
    )


def _has_comment(text: str, entry: YamlEntry) -> bool:
    start, end = lines_of(text, entry)
    scalars = (each for each in entry.value.walk() if each.kind == "scalar")
    return text.count("#", start, end) > sum(text.count("#", each.start, each.end) for each in scalars)


def _digest(text: str) -> str:
    """The same after git has changed the line ends."""
    return value_digest(text.splitlines())

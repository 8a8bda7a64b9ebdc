"""Files that both an import and people write in. A record of the last import tells their changes apart."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from catalog_core.edit.importers.generated_file import commented_out
from catalog_core.edit.transaction import Transaction
from catalog_core.edit.yaml_text import (
    Splice,
    YamlEntry,
    YamlNode,
    dropping,
    indent_of,
    inline,
    lines_of,
    newline_of,
    spliced,
)
from catalog_core.model.findings import Place, error
from catalog_core.state.cache import value_digest

Entries = Mapping[str, Any]
_WIDTH = 100


class MergedFiles:
    """One YAML file, and the files of SQL that go with it."""

    def __init__(self, draft: Transaction, file: str, record: str, header: str) -> None:
        self._draft, self._file, self._record, self._header = draft, file, record, header
        try:
            last = json.loads(draft.get(record, b'{"entries": {}, "files": {}}'))
            self._entries: Entries = dict(last["entries"])
            self._digests: dict[str, str] = dict(last["files"])
        except (ValueError, KeyError, TypeError):
            hint = "restore it from git, or delete it"
            message = "the record of the last import cannot be read"
            raise error("import-failed", message, place=Place(record), hint=hint) from None
        self._notes: list[str] = []

    @property
    def names(self) -> Collection[str]:
        """Those of the last import."""
        return self._entries.keys()

    def update(self, entries: Entries, files: Mapping[str, str], left: Collection[str]) -> list[str]:
        """`left` has the names that people declare in other files. Returns notes on what they had written."""
        entries = _escaped(entries)
        self._update_entries({name: each for name, each in entries.items() if name not in left})
        self._update_files(files)
        record = {"entries": entries, "files": {file: _digest(text) for file, text in files.items()}}
        if record != {"entries": self._entries, "files": self._digests}:
            self._draft.write(self._record, json.dumps(record, indent=1, sort_keys=True) + "\n")
        return self._notes

    def _update_files(self, files: Mapping[str, str]) -> None:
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
                self._notes.append(f"{file} stays as you changed it")
            elif new is None:
                self._draft.delete(file)
            else:
                self._draft.write(file, files[file])

    def _update_entries(self, new: Entries) -> None:
        if self._file not in self._draft:
            self._draft.write(self._file, self._header)
        text, top = self._draft.read(self._file)
        present, splices, gone = {each.name: each for each in top.entries}, [], []
        for name, entry in present.items():
            old = self._entries.get(name)
            if name in new:
                splices += self._changing(text, entry, old, new[name], name)
            elif old and (_has_additions(entry.value, old) or _has_comment(text, entry)):
                self._notes.append(
                    f"'{name}' is no longer imported; it holds your additions, so is commented out"
                )
                splices.append(commented_out(text, entry))
            elif old:
                gone.append(entry)
        newline = newline_of(text)
        text = spliced(text, [*splices, *dropping(text, top, gone)])
        if added := sorted(new.keys() - present.keys()):
            lines = (line for name in added for line in ("", *_lines(name, new[name], "", is_block=True)))
            text = text.rstrip("\r\n") + newline + "".join(line + newline for line in lines)
        self._draft.write(self._file, text)

    def _changing(
        self, text: str, entry: YamlEntry, old: Any, new: Any, path: str, flow: bool = False
    ) -> list[Splice]:
        """Only what changed between two imports is written."""
        node = entry.value
        if old == new:
            return []
        if isinstance(new, Mapping) and node.kind == "mapping" and node.entries:
            return self._changing_keys(text, node, old if isinstance(old, Mapping) else {}, new, path)
        if isinstance(old, list) and isinstance(new, list) and all(isinstance(x, str) for x in [*old, *new]):
            new = [*new, *(each.text for each in node.children if each.text not in [*old, *new])]
        elif node.kind == "scalar" and node.text not in (old, new, inline(old), inline(new)):
            self._notes.append(f"the import changed {path}, where you had written {inline(node.text)}")
        if flow or (node.start < node.end and "\n" not in text[entry.key.start : node.end]):
            return [Splice(node.start, node.end, inline(new))]
        lines = _lines(entry.name, new, indent_of(text, entry.key))
        return [Splice(*lines_of(text, entry), "".join(line + newline_of(text) for line in lines))]

    def _changing_keys(
        self, text: str, node: YamlNode, old: Entries, new: Entries, path: str
    ) -> list[Splice]:
        splices, gone = [], []
        for entry in node.entries:
            name = entry.name
            if name in new or (name in old and _has_additions(entry.value, old[name])):
                splices += self._changing(
                    text, entry, old.get(name), new.get(name, {}), f"{path}.{name}", node.flow
                )
            elif name in old:
                gone.append(entry)
        added = {key: each for key, each in new.items() if not node.entry(key) and old.get(key) != each}
        if node.flow:
            kept = (_within(text, each, splices) for each in node.entries if each not in gone)
            parts = [*kept, *(inline({key: each})[1:-1] for key, each in added.items())]
            return [Splice(node.start, node.end, f"{{{', '.join(parts)}}}")] if gone or added else splices
        indent, newline = indent_of(text, node.entries[0].key), newline_of(text)
        end = lines_of(text, node.entries[-1])[1]
        lines = "".join(line + newline for key, each in added.items() for line in _lines(key, each, indent))
        lead = newline if lines and text[end - 1] not in "\r\n" else ""
        return [*splices, *(Splice(*lines_of(text, each)) for each in gone), Splice(end, end, lead + lines)]


def _within(text: str, entry: YamlEntry, splices: list[Splice]) -> str:
    """An entry's text, with those of the splices that fall in it."""
    start, end = entry.key.start, max(entry.key.end, entry.value.end)
    return spliced(text[:end], [each for each in splices if start <= each.start < end])[start:]


def _has_additions(node: YamlNode, old: Any) -> bool:
    return isinstance(old, Mapping) and any(
        each.name not in old or _has_additions(each.value, old[each.name]) for each in node.entries
    )


def _has_comment(text: str, entry: YamlEntry) -> bool:
    start, end = lines_of(text, entry)
    scalars = (each for each in entry.value.walk() if each.kind == "scalar")
    return text.count("#", start, end) > sum(text.count("#", each.start, each.end) for each in scalars)


def _lines(key: str, value: Any, indent: str, *, is_block: bool = False) -> Iterator[str]:
    """On one line if that is short enough."""
    start, deeper = f"{indent}{inline(key)}:", f"{indent}  "
    is_long = is_block or len(line := f"{start} {inline(value)}") > _WIDTH or "\\n" in line
    if isinstance(value, Mapping) and value and (is_long or key in ("columns", "checks", "tests")):
        yield start
        yield from (line for name, each in value.items() for line in _lines(name, each, deeper))
    elif isinstance(value, list) and value and is_long:
        yield from (start, *(f"{deeper}- {inline(each)}" for each in value))
    elif isinstance(value, str) and "\n" in value == value.strip() and value.replace("\n", "").isprintable():
        yield from (f"{start} |-", *(each and deeper + each for each in value.split("\n")))
    else:
        yield f"{start} {inline(value)}"


def _escaped(value: Any) -> Any:
    """So that `${` in another tool's text is no variable."""
    if isinstance(value, Mapping):
        return {str(key): _escaped(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_escaped(each) for each in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _digest(text: str) -> str:
    """The same after git has changed the line ends."""
    return value_digest(text.splitlines())

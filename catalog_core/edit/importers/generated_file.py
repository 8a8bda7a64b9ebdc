"""Entries that an import keeps up to date, in a file that people write in too. A comment marks them."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from catalog_core.config.loader import Loader
from catalog_core.edit.transaction import Transaction, environments
from catalog_core.edit.yaml_text import (
    Splice,
    YamlEntry,
    YamlNode,
    dropping,
    indent_of,
    inline,
    lines_of,
    newline_of,
)
from catalog_core.model.findings import Finding, error
from catalog_core.util.logging import log_findings
from catalog_core.util.text import listed

MARK = "# imported from Kedro"
_MARKED = re.compile(rf"[^\r\n]*{MARK}")
_CODE = frozenset({"sql", "sql_file", "python"})


def marked(text: str, mapping: YamlNode) -> list[YamlEntry]:
    """One that was given code has been taken over, whatever its comment says. Imported code has `call`."""
    return [
        entry
        for entry in mapping.entries
        if _MARKED.match(text, entry.key.end)
        and (entry.value.entry("call") or _CODE.isdisjoint(each.name for each in entry.value.entries))
    ]


def names_under(entry: YamlEntry, key: str) -> tuple[str, ...]:
    found = entry.value.entry(key)
    given = _as_given(found.value) if found else []
    return tuple(map(str, given.values() if isinstance(given, dict) else given))


def _as_given(node: YamlNode) -> list[str] | dict[str, str]:
    """A single name counts as a list."""
    if node.entries:
        return {each.name: each.value.text for each in node.entries}
    return [each.text for each in node.children or [node] if each.text]


def setting(text: str, entry: YamlEntry, values: Mapping[str, Any]) -> list[Splice]:
    """Give some keys of an entry these values, and leave its other keys alone."""
    splices = []
    for key, value in values.items():
        old = entry.value.entry(key)
        wanted = [value] if isinstance(value, str) else value or []
        if inline(_as_given(old.value) if old else []) == inline(wanted):
            continue
        line = f"{key}: {inline(value)}"
        if old:
            splices.append(Splice(old.key.start, old.value.end, line))
        else:
            first = entry.value.entries[0].key
            gap = ", " if entry.value.flow else newline_of(text) + indent_of(text, first)
            splices.append(Splice(first.start, first.start, line + gap))
    return splices


def is_annotated(text: str, entry: YamlEntry, own_keys: Collection[str]) -> bool:
    """Whether people have added keys or comments to an entry."""
    lines = text[slice(*lines_of(text, entry))].replace(MARK, "", 1)
    return "#" in lines or any(each.name not in own_keys for each in entry.value.entries)


def retiring(
    text: str, mapping: YamlNode, entries: list[YamlEntry], own_keys: Collection[str]
) -> list[Splice]:
    """Drop entries. One that people have added to is turned into a comment, so that nothing is lost."""
    splices = dropping(text, mapping, [each for each in entries if not is_annotated(text, each, own_keys)])
    return splices + [commented_out(text, each) for each in entries if is_annotated(text, each, own_keys)]


def commented_out(text: str, entry: YamlEntry) -> Splice:
    start, end = lines_of(text, entry)
    return Splice(start, end, re.sub(r"(?m)^(?=.)", "# ", text[start:end]))


def save_import(loader: Loader, draft: Transaction, notes: list[Finding], tool: str, *, check: bool) -> None:
    """With `check`, nothing is written, and it is an error if something would be."""
    if check:
        if files := draft.changed():
            message = f"the import is out of date: it would change {listed(files)}"
            raise error("outdated-import", message, hint=f"run `catalog import {tool}`")
        return
    for each in environments(loader):
        draft.tried(each, each.project())
    loader.over(draft, on_disk=True).without_errors()
    with draft.saving():
        log_findings(notes)

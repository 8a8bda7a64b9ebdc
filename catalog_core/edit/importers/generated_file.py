"""Entries that an import keeps up to date, in a file that people write in too. A comment marks them."""

import re
from collections.abc import Collection, Mapping, Sequence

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
    """One that was given code has been taken over, whatever its comment says."""
    return [
        entry
        for entry in mapping.entries
        if _MARKED.match(text, entry.key.end) and _CODE.isdisjoint(each.name for each in entry.value.entries)
    ]


def names_under(entry: YamlEntry, key: str) -> tuple[str, ...]:
    found = entry.value.entry(key)
    return tuple(node.text for node in found.value.children or [found.value] if node.text) if found else ()


def setting(text: str, entry: YamlEntry, lists: Mapping[str, Sequence[str]]) -> list[Splice]:
    """Give some keys of an entry these names, and leave its other keys alone."""
    splices = []
    for key, names in lists.items():
        if names_under(entry, key) == tuple(names):
            continue
        line = f"{key}: {inline(names)}"
        if old := entry.value.entry(key):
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

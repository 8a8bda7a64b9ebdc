"""The text of `index.json`: sorted, with a line for each column, so that it reviews and merges well."""

import json
import re
from collections.abc import Mapping
from typing import Any

from catalog_core.model.finding import CatalogError, Place, error
from catalog_core.model.profile import TYPES, Profile

VERSION = 1
_CONFLICT = re.compile(r"^<{7}.*\n((?s:.*?))(?:^\|{7}(?s:.*?))?^={7}.*\n((?s:.*?))^>{7}.*\n?", re.MULTILINE)
_encode = json.JSONEncoder(ensure_ascii=False).encode


def render(profiles: Mapping[str, Profile]) -> bytes:
    entries = [f"    {_encode(name)}: {_entry(profiles[name])}" for name in sorted(profiles)]
    text = f'{{\n  "version": {VERSION},\n  "datasets": {_block("{}", entries, "  ")}\n}}\n'
    return text.encode(errors="backslashreplace")


def _entry(profile: Profile) -> str:
    entry = profile.to_json()
    columns = entry.pop("columns", None)
    lines = [f'      "{key}": {_encode(value)}' for key, value in entry.items()]
    if columns is not None:
        # One call encodes them all. Inside a name the quote after the brace would be escaped.
        rows = _encode(columns)[1:-1].replace('}, {"name": ', '},\n        {"name": ')
        lines.append(f'      "columns": {_block("[]", [f"        {rows}"] if rows else [], "      ")}')
    return _block("{}", lines, "    ")


def _block(brackets: str, lines: list[str], indent: str) -> str:
    return f"{brackets[0]}\n" + ",\n".join(lines) + f"\n{indent}{brackets[1]}" if lines else brackets


def parse(content: bytes, file: str) -> dict[str, Profile]:
    """The profiles in an index. `file` names it in errors."""
    text = content.decode("utf-8-sig", errors="surrogateescape")
    if "<<<<<<<" in text and (conflict := _CONFLICT.search(text)):
        place = Place(file, text.count("\n", 0, conflict.start()) + 1)
        hint = "run `catalog scan`, which settles the conflict from the data"
        raise error("index-conflict", "the index holds merge-conflict markers", place=place, hint=hint)
    try:
        document = json.loads(text)
        if document["version"] > VERSION:
            message = f"the index has version {document['version']}, and this release reads up to {VERSION}"
            raise error("index-version", message, place=Place(file), hint="upgrade catalog-core")
        return {name: _profile(entry) for name, entry in document["datasets"].items()}
    except json.JSONDecodeError as fault:
        raise _corrupt("is not valid JSON", Place(file, fault.lineno, fault.colno)) from None
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise _corrupt("is not laid out as `catalog scan` writes it", Place(file)) from None


def parse_both_sides(content: bytes, file: str) -> dict[str, Profile]:
    """All the entries of an index in conflict; ours where both sides have one."""
    text = content.decode("utf-8-sig", errors="surrogateescape")
    ours, theirs = (_CONFLICT.sub(side, text).encode(errors="surrogateescape") for side in (r"\1", r"\2"))
    return _parse_side(theirs, file) | _parse_side(ours, file)


def _parse_side(content: bytes, file: str) -> dict[str, Profile]:
    # Hunks that git merged cleanly can leave one side with a comma too many or too few.
    lines = [line.rstrip(b",") for line in map(bytes.strip, content.splitlines()) if line]
    mended = b"\n".join(
        line if line.endswith((b"{", b"[")) or after.startswith((b"}", b"]")) else line + b","
        for line, after in zip(lines, [*lines[1:], b"}"], strict=True)
    )
    return parse(mended, file)


def _profile(entry: dict[str, Any]) -> Profile:
    profile = Profile.from_json(entry)
    columns_hold = all(
        isinstance(each.name, str) and each.type in TYPES and isinstance(each.nulls, int)
        for each in profile.columns
    )
    if not columns_hold or not all(isinstance(n, int | None) for n in (profile.rows, profile.members)):
        raise ValueError(entry)
    return profile


def _corrupt(fault: str, place: Place) -> CatalogError:
    hint = f"restore it with `git checkout -- {place.file}`, or delete it and run `catalog scan`"
    return error("corrupt-index", f"the index {fault}", place=place, hint=hint)

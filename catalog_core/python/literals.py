"""What a piece of Python syntax spells out: strings that may name files, variables and modules."""

import ast
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from catalog_core.python.syntax_tree import dotted, is_docstring

_GAP = re.compile(r"\{[^{}]*\}|%(?:\(\w+\))?[-+ #0\d.]*[sdifr]")
_QUOTED = re.compile(r"'([^'\n]+)'|\"([^\"\n]+)\"")
_READS_FOLDER = re.compile(r"read|scan|load_|dataset|deltatable|pretrained", re.IGNORECASE)
_GLOB = re.compile(r"[^\s*?]*\w[^\s*?]*/\S*|\S*\.\w+")
_LONGEST_PATH = 260
COMPUTED = "?*"
"""The glob for a part of a string that is computed."""
IMPORTERS = {"import_module", "__import__"}


class Literals(NamedTuple):
    words: set[str]
    """Each may be a path, a part of one, or the name of a variable."""
    patterns: set[str]
    """Globs, and paths with a computed part."""
    variables: set[str]
    """The environment variables that it reads by name."""

    def update(self, other: "Literals") -> None:
        for mine, theirs in zip(self, other, strict=True):
            mine.update(theirs)


def literals_in(tree: ast.AST) -> Literals:
    found, pending = Literals(set(), set(), set()), [(tree, False)]
    while pending:
        node, is_joined = pending.pop()
        found.variables.update(_variables(node))
        if (text := _template(node)) is not None:
            _add(found, text, is_joined=is_joined)
        called = _called(node)
        if isinstance(node, ast.Call) and node.args and _READS_FOLDER.search(called):
            last = node.args[0].right if _is_division(node.args[0]) else node.args[0]  # type: ignore[attr-defined]
            if (folder := _template(last)) and re.fullmatch(r"[^*?\s]*\w/?", folder):
                found.patterns.add(f"{folder.rstrip('/')}/**")
        joins = _is_division(node) or (called in ("join", "joinpath", "Path") and bool(dotted(node.func)))  # type: ignore[attr-defined]
        pending += ((each, joins) for each in ast.iter_child_nodes(node) if not is_docstring(each))
    return found


def literals_of(value: Any) -> Literals:
    """The same for a value, such as a step's params."""
    found, pending = Literals(set(), set(), set()), [value]
    while pending:
        if isinstance(each := pending.pop(), str):
            _add(found, each, is_joined="*" in each)
        elif isinstance(each, dict | list | tuple):
            pending += each.values() if isinstance(each, dict) else each
    return found


def imported_by_name(tree: ast.AST) -> Iterator[tuple[str, str]]:
    """For each call that imports, the function and a glob for the module's name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and (function := _called(node)) in IMPORTERS:
            name = _template(node.args[0]) if node.args else None
            yield function, "*" if not name or name.startswith(".") else name


def _add(found: Literals, text: str, *, is_joined: bool) -> None:
    """A query or a command line has its paths in quotes or between spaces."""
    inner = [single or double for single, double in _QUOTED.findall(text)]
    inner += (word.rpartition("=")[2] for word in text.split() if re.search(r"\w\.\w|\w/\w", word))
    for each in {text, *inner}:
        if not each or len(each) > _LONGEST_PATH or "://" in each or re.search(r"[\x00-\x1f]", each):
            continue
        found.words.add(each)
        is_path = is_joined or "/" in each or each != text
        if is_path and "*" in (pattern := _GAP.sub(COMPUTED, each)) and _GLOB.fullmatch(pattern):
            found.patterns.add(pattern)


def _template(node: ast.AST) -> str | None:
    """A string, with `COMPUTED` for each part that is computed."""
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else None
    if isinstance(node, ast.JoinedStr):
        return "".join(
            str(each.value) if isinstance(each, ast.Constant) else COMPUTED for each in node.values
        )
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "format":
        return (text := _template(node.func.value)) and _GAP.sub(COMPUTED, text)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
        return (text := _template(node.left)) and _GAP.sub(COMPUTED, text)
    parts: list[str | None] = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        parts.append(_template(node.right))
        node = node.left
    if parts:
        parts.append(_template(node))
    return "".join(each or COMPUTED for each in reversed(parts)) if any(parts) else None


def _variables(node: ast.AST) -> list[str]:
    name: ast.AST | None = None
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
        name = node.slice if dotted(node.value)[-1:] == ("environ",) else None
    elif isinstance(node, ast.Call) and node.args:
        is_read = _called(node) == "getenv" or dotted(node.func)[-2:] == ("environ", "get")
        name = node.args[0] if is_read else None
    return [name.value] if isinstance(name, ast.Constant) and isinstance(name.value, str) else []


def _called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def _is_division(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)

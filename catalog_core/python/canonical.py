"""A syntax tree as plain values that say what the code does, the same on every version of Python."""

import ast
from typing import Any

_LAYOUT = {"ctx", "kind", "type_comment"}


def canonical(tree: ast.AST) -> list[Any]:
    """Flat, and made without recursion, since a long chain of `+` is as deep as it is long."""
    found: list[Any] = []
    pending: list[Any] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Constant):
            found.append(["constant", hex(node.value) if type(node.value) is int else ascii(node.value)])
        elif isinstance(node, ast.AST):
            fields = _fields(node)
            found.append([type(node).__name__, *fields])
            pending += fields.values()
        elif isinstance(node, list):
            found.append(len(node))
            pending += node
        else:
            found.append(repr(node))
    return found


def is_prose(node: ast.AST) -> bool:
    """A docstring, or a string that stands as a comment."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _fields(node: ast.AST) -> dict[str, Any]:
    """Empty fields are left out, since new versions add them."""
    fields = {name: value for name, value in sorted(ast.iter_fields(node)) if name not in _LAYOUT}
    if isinstance(body := fields.get("body"), list):
        fields["body"] = [each for each in body if not is_prose(each)]
    if isinstance(node, ast.JoinedStr):  # Some versions pad an f-string's parts with empty ones.
        fields["values"] = [each for each in node.values if getattr(each, "value", None) != ""]
    return {name: value for name, value in fields.items() if value is not None and value != []}

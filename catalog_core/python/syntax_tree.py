"""What a piece of Python syntax binds and uses, and its form without comments or layout."""

import ast
import re
import warnings
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

Dotted = tuple[str, ...]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_IN_EXPRESSION = re.compile(r"@([^\W\d][\w.]*)")  # As in pandas' `query("price > @LIMIT")`.
_QUERY = re.compile(r"^\s*from\s|\bselect\s", re.IGNORECASE)  # DuckDB and polars find frames by their names.
_RUN_QUERIES = {"sql", "execute", "query", "from_query", "sqldf"}
DOTTED_NAME = re.compile(r"([^\W\d][\w.]*)")
_Scope = Mapping[str, list[Dotted]]
"""Local names, each with the imports that bind it."""

_LAYOUT = {"ctx", "kind", "type_comment"}


class Import(NamedTuple):
    name: str
    """What it binds; `*` for everything."""
    target: Dotted
    """What that name then stands for: a module's full name, and maybe an attribute."""
    loads: str


class Uses(NamedTuple):
    names: set[Dotted]
    """Names of the module, each with the attributes that are taken from it."""
    imported: set[Dotted]
    """The same for what is imported inside functions, from the module's full name on."""
    loads: set[str]
    attributes: set[str]
    assigned: set[Dotted]
    """Those of `names` whose attribute or item it assigns."""


def parse(source: bytes) -> ast.Module | None:
    """None if it does not parse. Importing it will say what is wrong."""
    return tree if isinstance(tree := tree_or_error(source), ast.Module) else None


def tree_or_error(source: bytes) -> ast.Module | SyntaxError:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as failure:
        return failure
    except (ValueError, RecursionError) as failure:
        return SyntaxError(str(failure))


def imports_of(node: ast.AST, package: Dotted) -> Iterator[Import]:
    if isinstance(node, ast.Import):
        for alias in node.names:
            bound = alias.name if alias.asname else alias.name.partition(".")[0]
            yield Import(alias.asname or bound, (bound,), alias.name)
    elif isinstance(node, ast.ImportFrom):
        base = package[: len(package) - node.level + 1] if node.level else ()
        module = ".".join([*base, *filter(None, [node.module])])
        for alias in node.names:
            target = (module,) if alias.name == "*" else (module, alias.name)
            yield Import(alias.asname or alias.name, target, ".".join(target))


def same_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and all beneath them, but not the insides of those that have their own scope."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, (*FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)):
            pending += ast.iter_child_nodes(node)


def bound_by(nodes: Iterable[ast.AST], package: Dotted) -> dict[str, list[Dotted]]:
    """The names that these nodes bind in their scope, each with the imports that bind it."""
    bound: dict[str, list[Dotted]] = {}
    for node in same_scope(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound.setdefault(node.id, [])
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            bound.setdefault(node.name, [])
        for each in imports_of(node, package):
            bound.setdefault(each.name, []).append(each.target)
    return bound


def uses_of(nodes: Iterable[ast.AST], package: Dotted, without: Container[ast.AST] = ()) -> Uses:
    uses = Uses(set(), set(), set(), set(), set())
    pending: list[tuple[ast.AST, _Scope]] = [(node, {}) for node in nodes]
    while pending:
        node, scope = pending.pop()
        for name, *attributes in _mentions(node):
            uses.attributes.update(attributes)
            uses.imported.update((*target, *attributes) for target in scope.get(name, ()))
            if name not in scope:
                uses.names.add((name, *attributes))
        if (target := _assigned(node)) and target[0] not in scope:
            uses.assigned.add(target)
        uses.loads.update(each.loads for each in imports_of(node, package))
        if isinstance(node, ast.ClassDef):  # What its body imports can be reached as its attributes.
            uses.imported.update(path for paths in bound_by(node.body, package).values() for path in paths)
        if isinstance(node, ast.Attribute):
            uses.attributes.add(node.attr)
        if not dotted(node):
            pending += (each for each in _children(node, scope, package) if each[0] not in without)
    return uses


def dotted(node: ast.AST) -> Dotted:
    """`a.b.c` as its parts; empty for anything else."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return (node.id, *reversed(attributes)) if isinstance(node, ast.Name) else ()


def _assigned(node: ast.AST) -> Dotted:
    if not isinstance(node, ast.Attribute | ast.Subscript) or isinstance(node.ctx, ast.Load):
        return ()
    return dotted(node) or dotted(node.value)


def _mentions(node: ast.AST) -> list[Dotted]:
    if path := dotted(node):
        return [path]
    if isinstance(node, ast.Constant):
        return _in_text(node, _IN_EXPRESSION)
    inside = ast.walk(annotation) if (annotation := getattr(node, "annotation", None)) else ()
    return [path for each in inside for path in _in_text(each, DOTTED_NAME)]


def looked_up_by_text(tree: ast.AST) -> tuple[set[str], bool]:
    """The variables that its queries and formulas may name, and whether one of those texts is computed."""
    texts: list[ast.AST] = []
    is_computed = False
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and _QUERY.search(node.value):
            texts.append(node)
        elif isinstance(node, ast.Call) and node.args and isinstance(node.func, ast.Attribute | ast.Name):
            function = node.func.attr if isinstance(node.func, ast.Attribute) else node.func.id
            if function in _RUN_QUERIES or function in ("table", "view"):
                texts.append(node.args[0])
                is_computed |= function in _RUN_QUERIES and not isinstance(node.args[0], ast.Constant)
    return {path[0] for each in texts for path in _in_text(each, DOTTED_NAME)}, is_computed


def _in_text(node: ast.AST, pattern: re.Pattern[str]) -> list[Dotted]:
    text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
    return [tuple(found.split(".")) for found in pattern.findall(text)]


def _children(node: ast.AST, scope: _Scope, package: Dotted) -> list[tuple[ast.AST, _Scope]]:
    children = [child for child in ast.iter_child_nodes(node) if not is_docstring(child)]
    if isinstance(node, FUNCTIONS):
        body = node.body if isinstance(node.body, list) else [node.body]
        inner = _function_scope(node.args, body, scope, package)
        return [(child, inner if child in body else scope) for child in children]
    if isinstance(node, _COMPREHENSIONS):
        inner = {**scope, **bound_by([each.target for each in node.generators], package)}
        return [(node.generators[0].iter, scope), *((child, inner) for child in children)]
    return [(child, scope) for child in children]


def _function_scope(given: ast.arguments, body: Iterable[ast.AST], outer: _Scope, package: Dotted) -> _Scope:
    scope = {**outer, **{each.arg: [] for each in ast.iter_child_nodes(given) if isinstance(each, ast.arg)}}
    scope |= {name: [*paths, *outer.get(name, ())] for name, paths in bound_by(body, package).items()}
    shared = {name for each in same_scope(body) if isinstance(each, ast.Global) for name in each.names}
    return {name: paths for name, paths in scope.items() if name not in shared}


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


def is_docstring(node: ast.AST) -> bool:
    """A docstring, or a string that stands as a comment."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _fields(node: ast.AST) -> dict[str, Any]:
    """Empty fields are left out, since new versions add them."""
    fields = {name: value for name, value in sorted(ast.iter_fields(node)) if name not in _LAYOUT}
    if isinstance(body := fields.get("body"), list):
        fields["body"] = [each for each in body if not is_docstring(each)]
    if isinstance(node, ast.JoinedStr):  # Some versions pad an f-string's parts with empty ones.
        fields["values"] = [each for each in node.values if getattr(each, "value", None) != ""]
    return {name: value for name, value in fields.items() if value is not None and value != []}

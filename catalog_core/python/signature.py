"""Whether a function can be imported and called, told from its source alone. In doubt, it passes."""

import ast
from collections.abc import Collection
from functools import cache
from inspect import Parameter, Signature

from catalog_core.model.findings import Finding, Place
from catalog_core.python.references import Reference, module_of, no_such_function
from catalog_core.python.sources import Sources
from catalog_core.python.syntax_tree import bound_by, imports_of, tree_or_error
from catalog_core.util.text import did_you_mean

# With one of these, a module may have names that its source does not show.
_OPEN = {"globals", "locals", "vars", "exec", "setattr", "__getattr__"}


class Signatures:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._tree = cache(lambda module: tree_or_error(module.source))
        self._valid: set[str] = set()
        """Modules that parse, as do all that they import."""

    def syntax_errors(self, reference: str) -> list[Finding]:
        """In the function's module, and in the project's modules that importing it loads."""
        pending, seen, errors = [module_of(self._sources, reference).name], set(), []
        while pending:
            name = pending.pop()
            if name in seen or name in self._valid or (module := self._sources.find(name)) is None:
                continue
            seen.add(name)
            pending.append(name.rpartition(".")[0])
            if isinstance(tree := self._tree(module), SyntaxError):
                file = module.file.relative_to(self._sources.root).as_posix() if module.file else name
                message = f"the module '{name}' does not parse: {tree.msg}"
                errors.append(Finding("python-error", message, place=Place(file, tree.lineno)))
            else:
                for each in (each for node in tree.body for each in imports_of(node, module.package)):
                    pending += [each.loads, each.loads.rpartition(".")[0]]
        if not errors:
            self._valid |= seen
        return errors

    def of(self, reference: str) -> Signature | None:
        """None unless it is a plain function. Raises if it is certain that there is none."""
        module, (_, path, selectors) = module_of(self._sources, reference), Reference.parse(reference)
        name, *attributes = (*path, *selectors)
        seen = set()
        while (module.name, name) not in seen and isinstance(tree := self._tree(module), ast.Module):
            seen.add((module.name, name))
            binders = [node for node in tree.body if bound_by([node], module.package).keys() & {name, "*"}]
            if not binders and not _is_open(tree) and not self._sources.find(f"{module.name}.{name}"):
                raise no_such_function(f"{module.name}:{name}", did_you_mean(name, bound_by(tree.body, ())))
            last = binders[-1] if binders and not attributes else None
            if isinstance(last, ast.FunctionDef) and not last.decorator_list:
                return _signature(last.args)
            imported = [each.target for each in imports_of(last or tree, module.package) if each.name == name]
            if not imported or len(imported[-1]) != 2 or not (other := self._sources.find(imported[-1][0])):
                break
            module, name = other, imported[-1][1]
        return None


def _is_open(tree: ast.Module) -> bool:
    nodes = list(ast.walk(tree))
    names: Collection[object] = {getattr(each, "id", None) or getattr(each, "name", None) for each in nodes}
    return any(isinstance(each, ast.Global) for each in nodes) or not _OPEN.isdisjoint(names)


def _signature(given: ast.arguments) -> Signature:
    positional = [(each, Parameter.POSITIONAL_ONLY) for each in given.posonlyargs]
    positional += [(each, Parameter.POSITIONAL_OR_KEYWORD) for each in given.args]  # type: ignore[misc]
    required = len(positional) - len(given.defaults)
    found = [
        Parameter(each.arg, kind, default=Parameter.empty if at < required else None)
        for at, (each, kind) in enumerate(positional)
    ]
    found += [Parameter(given.vararg.arg, Parameter.VAR_POSITIONAL)] if given.vararg else []
    for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True):
        found.append(
            Parameter(each.arg, Parameter.KEYWORD_ONLY, default=None if default else Parameter.empty)
        )
    found += [Parameter(given.kwarg.arg, Parameter.VAR_KEYWORD)] if given.kwarg else []
    return Signature(found)

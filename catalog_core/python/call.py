"""Calling a transform's function: what its annotations ask for, and what it returns."""

import ast
import inspect
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache, partial
from inspect import Parameter
from typing import Any

from catalog_core.model.binding import call_hint, position_in
from catalog_core.model.findings import error
from catalog_core.model.keys import key_value
from catalog_core.model.project import Transform
from catalog_core.python.syntax_tree import DOTTED_NAME, bound_by
from catalog_core.util.text import counted, listed

_KINDS = {
    "pandas": re.compile(r"\b(pandas|pd)\."),
    "polars": re.compile(r"\b(polars|pl)\."),
    "arrow": re.compile(r"\b(pyarrow|pa)\.(lib\.)?Table\b"),
    "path": re.compile(r"\b(Pure)?(Posix|Windows)?Path(Like)?\b"),
}


class Call:
    """A transform's function, checked against the inputs and params that it is to be given."""

    def __init__(
        self, function: Callable[..., Any], transform: Transform, offered: Mapping[str, Any]
    ) -> None:
        """`offered` are keywords that the function gets only if it takes them."""
        self._function, self._transform = function, transform
        self._keywords = {str(name): value for name, value in transform.params.items()}
        if transform.credentials_name is not None:
            self._keywords["credentials"] = dict(transform.credentials)
        decorated = _inside_decorators(function)
        signature = _signature(decorated)
        positional, _ = transform.binding.arguments(transform.inputs, self._keywords)
        for name, value in offered.items():
            with suppress(TypeError):
                signature.bind_partial(*positional, **{name: value})
                self._keywords[name] = _as_annotated(value, signature.parameters.get(name))
        self._check_arguments(_signature(function, follow_wrapped=not inspect.isfunction(function)))
        self._annotations = [_resolved(each, decorated) for each in self._annotations_in(signature)]
        self.kinds = [_kind_in(each) for each in self._annotations]
        """For each input, the kind of frame that its parameter asks for, or `path`."""

    def results(self, values: Sequence[Any], collections: Container[str] = ()) -> list[Any]:
        """One for each output. `collections` names the outputs that have partitions."""
        wanted = zip(values, self._annotations, strict=True)
        given = [_lazy(each) if "LazyFrame" in annotation else each for each, annotation in wanted]
        binding = self._transform.binding
        if binding.like_kedro:
            given = [each.as_in_kedro() if hasattr(type(each), "as_in_kedro") else each for each in given]
        positional, named = binding.arguments(given, deepcopy(self._keywords))
        result = self._function(*positional, **named)
        if binding.like_kedro and inspect.isgenerator(result):
            return self._gathered(result, collections)
        return self._by_output(result)

    def _by_output(self, result: Any) -> list[Any]:
        return [self._pick(result, key) for key in self._transform.binding.result_keys] or self._split(result)

    def _gathered(self, chunks: Iterable[Any], collections: Container[str]) -> list[Any]:
        """Kedro saves each chunk in turn. Partitions add up, but a file may be replaced or appended to."""
        outputs = self._transform.outputs
        if files := [name for name in outputs if name not in collections]:
            message = (
                f"'{self._transform.python}' yields {listed(files)} in chunks, which only Kedro can save"
            )
            hint = "return the whole result, or yield dicts of partitions to a PartitionedDataset"
            raise error("bad-result", message, place=self._transform.place, hint=hint)
        gathered: list[dict[Any, Any]] = [{} for _ in outputs]
        for chunk in chunks:
            for partitions, more in zip(gathered, self._by_output(chunk), strict=True):
                # The function may go on to change what it has yielded, or what a lambda there refers to.
                partitions.update(
                    {key: deepcopy(each() if callable(each) else each) for key, each in more.items()}
                )
        return gathered

    def _check_arguments(self, signature: inspect.Signature) -> None:
        """A decorator may fill or take parameters, so only the outermost function must fit them."""
        transform = self._transform
        positional, named = transform.binding.arguments(transform.inputs, self._keywords)
        try:
            signature.bind(*positional, **named)
        except TypeError as mismatch:
            given = counted(len(positional), "input") + (f" and {listed(named)}" if named else "")
            message = f"'{transform.python}' cannot be called with {given}: {mismatch}"
            hint = call_hint(signature.parameters)
            raise error("bad-call", message, place=transform.place, hint=hint) from None

    def _annotations_in(self, signature: inspect.Signature) -> list[Any]:
        """One for each input."""
        binding, inputs = self._transform.binding, range(len(self._transform.inputs))
        if binding.like_kedro:
            return ["" for _ in inputs]
        parameters = signature.parameters
        in_order = [each for each in parameters.values() if each.kind <= Parameter.VAR_POSITIONAL]
        rest = next((each for each in parameters.values() if each.kind == Parameter.VAR_KEYWORD), None)
        positional, named = binding.arguments(inputs, dict.fromkeys(self._keywords))
        by_input = {each: parameters.get(name, rest) for name, each in named.items()}
        by_input |= {
            each: in_order[min(at, len(in_order) - 1)] for at, each in enumerate(positional) if in_order
        }
        found = map(by_input.get, inputs)
        return [each.annotation if each and each.annotation is not each.empty else "" for each in found]

    def _pick(self, result: Any, key: str) -> Any:
        at, got = position_in(key), f"one {type(result).__name__}"
        if isinstance(result, Mapping):
            if key in (keys := {str(each): each for each in result}):
                return result[keys[key]]
            got = f"the keys {listed(keys)}" if keys else "an empty mapping"
        elif isinstance(result, tuple | list):
            if at is not None and at < len(result):
                return result[at]
            got = counted(len(result), "value")
        message = f"'{self._transform.python}' returned {got}, but `outputs` asks for '{key}'"
        raise error("bad-result", message, place=self._transform.place)

    def _split(self, result: Any) -> list[Any]:
        outputs = self._transform.outputs
        if len(outputs) <= 1:
            return [result] if outputs else []
        if isinstance(result, Mapping) and result.keys() == set(outputs):
            return [result[name] for name in outputs]
        if isinstance(result, tuple | list) and len(result) == len(outputs):
            return list(result)
        got = (
            counted(len(result), "value")
            if isinstance(result, tuple | list)
            else f"one {type(result).__name__}"
        )
        message = f"'{self._transform.python}' returned {got} for {listed(outputs)}"
        hint = "return a tuple with one value for each output, in their order"
        raise error("bad-result", message, place=self._transform.place, hint=hint)


def _signature(function: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
    """Some built-in functions have none, and are taken to accept anything."""
    try:
        return inspect.signature(function, follow_wrapped=follow_wrapped)
    except ValueError:
        return inspect.signature(lambda *positional, **named: None)


def _as_annotated(value: Any, parameter: Parameter | None) -> Any:
    """A key that is text becomes the number or date that the parameter asks for."""
    if parameter is None or not isinstance(value, str):
        return value
    wanted = getattr(parameter.annotation, "__name__", str(parameter.annotation)).rpartition(".")[2]
    return key_value(value, {"int": "integer", "float": "float", "date": "date"}.get(wanted), parameter.name)


def _lazy(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _lazy(partition) for key, partition in value.items()}
    return value.lazy() if hasattr(value, "lazy") else value


def _inside_decorators(function: Callable[..., Any]) -> Callable[..., Any]:
    """Without `functools.wraps`, a wrapper that takes anything has the decorated function in its closure."""
    seen = [function]
    while inspect.isfunction(wrapper := inspect.unwrap(seen[-1])) and _takes_anything(wrapper):
        inside = [
            each for each in inspect.getclosurevars(wrapper).nonlocals.values() if inspect.isfunction(each)
        ]
        if len(inside) != 1 or inside[0] in seen:
            break
        seen += inside
    return seen[-1]


def _takes_anything(function: Callable[..., Any]) -> bool:
    kinds = [each.kind for each in inspect.signature(function).parameters.values()]
    return kinds == [Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD]


def _kind_in(text: str) -> str | None:
    """The kind of frame that an annotation asks for, or `path`."""
    return next((kind for kind, pattern in _KINDS.items() if pattern.search(text)), None)


def _resolved(annotation: Any, function: Callable[..., Any]) -> str:
    """An annotation with its aliases, and its names in quotes, replaced by what they stand for."""
    function = inspect.unwrap(function.func if isinstance(function, partial) else function)
    namespace = getattr(function, "__globals__", None) or getattr(inspect.getmodule(function), "__dict__", {})
    return DOTTED_NAME.sub(lambda found: _resolved_name(found[0], namespace), _text(annotation))


def _text(annotation: Any) -> str:
    return str(getattr(annotation, "__value__", annotation))


def _resolved_name(name: str, namespace: dict[str, Any]) -> str:
    first, dot, rest = name.partition(".")
    with suppress(Exception):
        if first in namespace:
            return _text(eval(name, namespace))
        return _imports(namespace["__loader__"].get_source(namespace["__name__"]))[first] + dot + rest
    return name


@lru_cache(maxsize=32)
def _imports(source: str) -> dict[str, str]:
    """Those for type checkers only are among them."""
    return {name: ".".join(paths[0]) for name, paths in bound_by(ast.parse(source).body, ()).items() if paths}

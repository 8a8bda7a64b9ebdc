"""Calling a transform's function: what each parameter wants, and what comes back."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from inspect import Parameter
from typing import Any

from catalog_core.model.finding import error
from catalog_core.model.transform import Transform
from catalog_core.model.wording import counted, listed
from catalog_core.python.annotations import kind_in, spelt_out


class Call:
    """A transform's function, checked against the inputs and params that it is to be given."""

    def __init__(
        self, function: Callable[..., Any], transform: Transform, offered: Mapping[str, str]
    ) -> None:
        """`offered` are keywords that the function gets only if it takes them."""
        self._function, self._transform = function, transform
        self._keywords = {str(name): value for name, value in transform.params.items()}
        if transform.credentials_name is not None:
            self._keywords["credentials"] = dict(transform.credentials)
        decorated = _inside_decorators(function)
        signature = inspect.signature(decorated)
        for name, value in offered.items():
            with suppress(TypeError):
                signature.bind_partial(*transform.inputs, **{name: value})
                self._keywords[name] = value
        self._require_fit(inspect.signature(function, follow_wrapped=not inspect.isfunction(function)))
        self._annotations = [spelt_out(each, decorated) for each in self._annotations_in(signature)]
        self.kinds = [kind_in(each) for each in self._annotations]
        """For each input, the kind of frame that its parameter asks for, or `path`."""

    def results(self, values: Sequence[Any]) -> list[Any]:
        """One for each output."""
        wanted = zip(values, self._annotations, strict=True)
        given = [_lazy(each) if "LazyFrame" in annotation else each for each, annotation in wanted]
        return self._split(self._function(*given, **deepcopy(self._keywords)))

    def _require_fit(self, signature: inspect.Signature) -> None:
        """A decorator may fill or take parameters, so only the outermost function can be held to them."""
        transform = self._transform
        try:
            signature.bind(*transform.inputs, **self._keywords)
        except TypeError as misfit:
            given = counted(len(transform.inputs), "input") + (
                f" and {listed(self._keywords)}" if self._keywords else ""
            )
            message = f"'{transform.python}' cannot be called with {given}: {misfit}"
            hint = f"it takes ({', '.join(signature.parameters)}); inputs come in order, and params by name"
            raise error("bad-call", message, place=transform.place, hint=hint) from None

    def _annotations_in(self, signature: inspect.Signature) -> list[Any]:
        """One for each input."""
        positional = [each for each in signature.parameters.values() if each.kind <= Parameter.VAR_POSITIONAL]
        annotations = ["" if each.annotation is each.empty else each.annotation for each in positional] or [
            ""
        ]
        return [annotations[min(at, len(annotations) - 1)] for at in range(len(self._transform.inputs))]

    def _split(self, result: Any) -> list[Any]:
        outputs = self._transform.outputs
        if len(outputs) == 1:
            return [result]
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


def _lazy(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _lazy(member) for key, member in value.items()}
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

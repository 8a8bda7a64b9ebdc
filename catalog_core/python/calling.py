"""Calling a transform's function: what each parameter wants, and what comes back."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from inspect import Parameter
from typing import Any

from catalog_core.model.finding import error
from catalog_core.model.transform import Transform
from catalog_core.model.wording import counted, listed

_KINDS = {
    "pandas": re.compile(r"\b(pandas|pd)\."),
    "polars": re.compile(r"\b(polars|pl)\."),
    "arrow": re.compile(r"\b(pyarrow|pa)\.(lib\.)?Table\b"),
    "path": re.compile(r"\b(Pure)?(Posix|Windows)?Path(Like)?\b"),
}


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
        signature = inspect.signature(function)
        for name, value in offered.items():
            with suppress(TypeError):
                signature.bind_partial(*transform.inputs, **{name: value})
                self._keywords[name] = value
        self._annotations = [self._text_of(each) for each in self._receivers(signature)]

    @property
    def kinds(self) -> list[str | None]:
        """For each input, the kind of frame that its parameter's annotation asks for, or `path`."""
        return [
            next((kind for kind in _KINDS if _KINDS[kind].search(text)), None) for text in self._annotations
        ]

    def results(self, values: Sequence[Any]) -> list[Any]:
        """One for each output."""
        lazy = ("LazyFrame" in text for text in self._annotations)
        given = [
            each.lazy() if wanted and hasattr(each, "lazy") else each
            for each, wanted in zip(values, lazy, strict=True)
        ]
        return self._split(self._function(*given, **deepcopy(self._keywords)))

    def _receivers(self, signature: inspect.Signature) -> list[Parameter]:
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
        positional = [each for each in signature.parameters.values() if each.kind <= Parameter.VAR_POSITIONAL]
        return [positional[min(position, len(positional) - 1)] for position in range(len(transform.inputs))]

    def _text_of(self, parameter: Parameter) -> str:
        """Text, since an annotation may name what is imported for type checkers only."""
        annotation = parameter.annotation
        if isinstance(annotation, str):
            with suppress(Exception):
                annotation = eval(annotation, getattr(inspect.unwrap(self._function), "__globals__", {}))
        return str(getattr(annotation, "__value__", annotation))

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

"""How a function is given a transform's inputs and params, and how its result is taken apart."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

_POSITION = re.compile(r"\$([1-9][0-9]{0,3})")


def position_in(key: str) -> int | None:
    """`$1` stands for the first argument, or the first item of a result."""
    found = _POSITION.fullmatch(key)
    return int(found[1]) - 1 if found else None


def call_hint(parameters: Iterable[str]) -> str:
    """For a function that does not take what it is given."""
    names = ", ".join(parameters)
    return f"it takes ({names}); list datasets under `inputs` in that order, and name the rest under `params`"


class Binding(NamedTuple):
    parameters: tuple[str, ...] = ()
    """For each input, the parameter that takes it. Empty if they come in order."""
    result_keys: tuple[str, ...] = ()
    """For each output, its key in the result. Empty if the result is the outputs."""
    like_kedro: bool = False
    """One step for whole collections, which go in as dicts of loaders; annotations convert nothing."""

    def __bool__(self) -> bool:
        return any(self)

    def arguments(self, inputs: Sequence[Any], params: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Positional and keyword. Inputs that have no parameter take the positions that are left."""
        named = {**dict(zip(self.parameters, inputs, strict=False)), **params}
        positional = [] if self.parameters else list(inputs)
        for at, key in sorted((at, key) for key in named if (at := position_in(key)) is not None):
            positional.insert(at, named.pop(key))
        return positional, named

    def fault(self, inputs: int, params: Sequence[str]) -> str | None:
        if twice := [each for each in self.parameters if each in params]:
            return f"'{twice[0]}' is under both `inputs` and `params`"
        positions = [at for at in map(position_in, (*self.parameters, *params)) if at is not None]
        if positions and max(positions) >= len(positions) + (0 if self.parameters else inputs):
            return f"a position before '${max(positions) + 1}' is given no value"
        return None

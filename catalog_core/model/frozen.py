"""Frozen dataclasses that cost little to define, since every command imports the model and few use it all."""

from copy import copy
from dataclasses import dataclass, field, fields, make_dataclass
from functools import cached_property
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")
_METHODS = ("__init__", "__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__")
_FOR_SLOTS = ("__getstate__", "__setstate__")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """As `dataclass(frozen=True, slots=True)`, but the methods are compiled when they are first needed.

    A class with a `cached_property` gets no slots.
    """
    slots = not any(isinstance(each, cached_property) for each in vars(cls).values())
    made: type[T] = dataclass(init=False, repr=False, eq=False, slots=slots)(cls)
    for name in _METHODS + _FOR_SLOTS * slots:
        setattr(made, name, _Deferred(made, name))
    return made


class _Deferred:
    """Stands in for a method, and on first use puts there that of an ordinary dataclass with these fields."""

    def __init__(self, cls: Any, name: str) -> None:
        self._cls, self._name = cls, name

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        cls, name = self._cls, self._name
        twin = make_dataclass(
            cls.__name__,
            [(each.name, each.type, copy(each)) for each in fields(cls)],
            namespace={key: vars(cls)[key] for key in ("__doc__", "__post_init__") if key in vars(cls)},
            init=name == "__init__",
            repr=name == "__repr__",
            eq=name in ("__eq__", "__hash__"),
            slots=name in _FOR_SLOTS,
            frozen=True,
        )
        setattr(cls, name, method := vars(twin)[name])
        return method.__get__(instance, owner)

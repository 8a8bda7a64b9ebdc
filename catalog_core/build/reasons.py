"""Why a step runs."""

from typing import NamedTuple

_WORDING = {
    "forced": "forced",
    "never-built": "never built",
    "output-missing": "output '{}' is missing",
    "output-changed": "output '{}' was changed outside the build",
    "output-unknown": "output '{}' cannot say whether it changed",
    "code": "code changed",
    "params": "params changed: {}",
    "input-changed": "input '{}' changed",
    "input-unknown": "input '{}' cannot say whether it changed",
    "unsteady": "an input changed while it last ran",
    "options": "options of '{}' changed",
    "types": "types of input '{}' changed",
    "refresh": "refresh is due",
    "upstream": "input '{}' may change",
    "needed": "'{}' is needed in memory",
}


class Reason(NamedTuple):
    cause: str
    subject: str | None = None
    """The dataset or the params that it is about."""

    def __str__(self) -> str:
        return _WORDING[self.cause].format(self.subject)

"""How long work says how far it is."""

from collections.abc import Callable

Progress = Callable[[float, float, str], None]
"""Called from any thread with the work done, the work in all, and what is being worked on."""


def silent(done: float, total: float, label: str) -> None:
    """Report to nobody."""

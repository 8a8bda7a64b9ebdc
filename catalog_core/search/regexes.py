"""Users' regexes over names."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from catalog_core.model.finding import CatalogError, error

_SECONDS = 2


def matching(regexes: Sequence[str], names: Sequence[str]) -> list[str]:
    """The names in which any of the regexes is found, without regard to case."""
    found: set[str] = set()
    for regex in regexes:
        pattern = _compiled(regex)
        with _time_limit(regex):
            found.update(filter(pattern.search, names))
    return [name for name in names if name in found]


def _compiled(regex: str) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings(action="ignore"):  # `[[a]` is valid, whatever it may mean one day.
            return re.compile(regex, re.IGNORECASE)
    except re.error as fault:
        raise _bad_regex(regex, fault.msg, fault.pos) from None
    except (OverflowError, RecursionError, ValueError):
        raise _bad_regex(regex, "it is too large or its flags conflict", None) from None


def _bad_regex(regex: str, fault: str, position: int | None) -> CatalogError:
    message = f"'{regex}' is not a valid regex: {fault}"
    if position is not None:
        message += f" at character {position + 1}\n{regex}\n{' ' * position}^"
    if regex.startswith("*"):
        hint = "a regex is not a glob: `.*` stands for any text, and is implied at both ends"
    else:
        hint = "put a backslash before a character to match it as it is"
    return error("bad-regex", message, hint=hint)


@contextmanager
def _time_limit(regex: str) -> Iterator[None]:
    """Stop a regex that backtracks without end. Only a signal can, so only on Unix, in the main thread."""
    if set(regex).isdisjoint("*+?{"):
        yield
        return
    import signal
    import threading

    def give_up(*_: object) -> None:
        hint = "a repeat inside a repeat, as in `(a+)+`, can take for ever; write it with one"
        raise error("bad-regex", f"the regex '{regex}' was stopped after {_SECONDS} seconds", hint=hint)

    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGVTALRM, give_up)
    timer = signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, *timer)
        signal.signal(signal.SIGVTALRM, handler)

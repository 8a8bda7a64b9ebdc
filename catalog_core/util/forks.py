"""Sharing small pieces of Python's own work, which threads cannot speed up, with forks of the command."""

import gc
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import BinaryIO, TypeVar

from catalog_core.util.threads import CORES

T = TypeVar("T")
R = TypeVar("R")

SMALL_BYTES = 1 << 20
"""A larger file is parsed on threads of its own, and takes much memory."""
_ITEMS_PER_PROCESS = 8
_SHARES = 128
"""Each has a ticket of one byte, and a process that is free takes the next."""
_allowed_in: list[int] = []


def allow_forks() -> None:
    """Only the command calls it: a caller's process is not ours to copy."""
    _allowed_in.append(os.getpid())


def forbid_forks() -> None:
    """Nor is one that runs the user's steps."""
    _allowed_in.clear()


def processes_for(items: int) -> int:
    """How many would share them. A fork is safe only with no other thread, which only Linux tells."""
    wanted = min(CORES, items // _ITEMS_PER_PROCESS)
    with suppress(OSError):
        if wanted > 1 and os.getpid() in _allowed_in and len(os.listdir("/proc/self/task")) == 1:
            return wanted
    return 1


def in_forks(
    work: Callable[[Sequence[T]], R],
    items: Sequence[T],
    processes: int,
    advance: Callable[[float], None] | None,
) -> list[R]:
    """What `work` gives for each share of the items, in order. `advance` is told each part that is done.

    What it does in a fork is lost but for its result. If a fork fails, its shares are done here.
    """
    import pickle

    advance = advance or (lambda part: None)
    size = -(-len(items) // _SHARES)
    shares = [items[start : start + size] for start in range(0, len(items), size)]
    results: dict[int, R] = {}
    command = os.getpid()
    with ExitStack() as end:
        tickets, issuer = _pipe(end)
        with issuer:
            issuer.write(bytes(range(len(shares))))

        def in_fork() -> bytes:
            return pickle.dumps({number: work(shares[number]) for (number,) in iter(take, b"")})

        def take() -> bytes:
            """A fork stops once the command is killed, since it holds the command's lock."""
            return os.read(tickets.fileno(), 1) if command in (os.getpid(), os.getppid()) else b""

        answers = []
        with suppress(OSError):  # There may be a limit on processes.
            for _ in range(processes - 1):
                answers.append(_fork(in_fork, end))
        told = 0
        for (number,) in iter(take, b""):
            results[number] = work(shares[number])
            advance((number + 1 - told) / len(shares))
            told = number + 1
        for answer in answers:
            with suppress(EOFError, pickle.UnpicklingError):
                results |= pickle.loads(answer.read())
    advance(1 - told / len(shares))
    return [results[number] if number in results else work(share) for number, share in enumerate(shares)]


def _fork(work: Callable[[], bytes], end: ExitStack) -> BinaryIO:
    answer, sender = _pipe(end)
    with sender:
        if not (child := os.fork()):
            try:
                gc.freeze()  # What it inherited, such as a connection, is not its own to close.
                answer.close()
                sender.write(work())
                sender.flush()
            finally:
                os._exit(0)
    end.callback(_stop, child)
    return answer


def _stop(child: int) -> None:
    from signal import SIGKILL

    with suppress(OSError):
        if not os.waitpid(child, os.WNOHANG)[0]:
            os.kill(child, SIGKILL)
            os.waitpid(child, 0)


def _pipe(end: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    reader, writer = os.pipe()
    return end.enter_context(open(reader, "rb")), end.enter_context(open(writer, "wb"))

"""Ending a process of ours without Python's last collections, which take longer than a small query."""

import gc
import os
import sys
from contextlib import suppress

_has_run_user_code = False


def note_user_code() -> None:
    """Its objects must be collected in the end: only that flushes a file which a class or a cycle holds."""
    global _has_run_user_code
    _has_run_user_code = True


def skip_last_collections() -> None:
    """Call it when nothing is left to do but to exit."""
    if _has_run_user_code:
        return
    gc.freeze()
    if "duckdb" in sys.modules:  # It would report as leaks the objects that are not collected.
        with suppress(OSError, ValueError, AttributeError):
            sys.stderr.flush()
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)

"""How much memory DuckDB may use before it spills to disk."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from catalog_core.model.findings import error

VARIABLE = "CATALOG_MEMORY_LIMIT"
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([kmgt])(i?)b?\s*", re.IGNORECASE)
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_LEAST = 64 << 20
# What Python, Arrow and the batches on their way take, which DuckDB does not count.
_OUTSIDE = 200 << 20


def is_memory_tight() -> bool:
    """Then batches and buffers, which cannot be spilled, must be small."""
    return 0 < (memory_limit() or 0) < 1 << 30


def memory_limit() -> int | None:
    """Bytes: what the user set, or a share of the tightest cap. None leaves it to DuckDB."""
    if asked := os.environ.get(VARIABLE):
        return parse_size(asked)
    # DuckDB's allocator takes up to four times the address space that DuckDB counts.
    shares = [(cap - _OUTSIDE) // 2 for cap in _group_caps()]
    shares += [(cap - _OUTSIDE) // 4 for cap in _process_caps()]
    return max(_LEAST, min(shares)) if shares else None


@cache
def spare_address_space() -> None:
    """Under `ulimit`, keep allocators from reserving gigabytes. It works until Arrow is imported."""
    if sys.platform == "linux" and any(_process_caps()):
        import ctypes

        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        with suppress(AttributeError):  # Only glibc has it.
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)
            # Arrow reserves a whole block for each column of a CSV, which would fragment the heap.
            ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 128 << 10)


def parse_size(text: str) -> int:
    if not (found := _SIZE.fullmatch(text)):
        raise error("bad-memory-limit", f"'{text}' is not a memory limit", hint="write it as 500MB or 4GB")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** ("kmgt".index(found[2].lower()) + 1))


@cache
def _group_caps() -> list[int]:
    """The caps of this process's control group and of those above it, in either version."""
    caps = []
    for line in _read("/proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            file = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (Path(group), *Path(group).parents):
                cap = _read(f"/sys/fs/cgroup/{controllers}{folder}/{file}").strip()
                if cap.isdigit() and int(cap) < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
                    caps.append(int(cap))
    return caps


def _process_caps() -> Iterator[int]:
    """What `ulimit -v` and `ulimit -d` leave. They count address space, of which libraries reserve much."""
    if sys.platform != "win32":
        import resource

        for kind, usage in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
            if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                used = re.search(rf"{usage}:\s*(\d+) kB", _read("/proc/self/status"))
                yield cap - (int(used[1]) << 10 if used else 0)


def _read(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text()
    return ""

"""What differs between systems and their disks: drives, the time of a file's last change, network shares."""

import os
import re
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath
from typing import Any

_SYSTEM = sys.platform
_MOUNTS = "/proc/self/mounts"
_NETWORK = re.compile(r"nfs\d?|cifs|smb\w*|9p|afs|beegfs|ceph|drvfs|fuse(\..*)?|gpfs|lustre|vboxsf|virtiofs")
_TICKS_BEFORE_1970 = 116_444_736_000_000_000  # Windows counts in 100 ns from 1601.


def relative_path(path: str | PurePath, start: str | PurePath = os.curdir) -> str:
    """As `os.path.relpath`, but a path on another drive, to which none leads, is given in full."""
    try:
        return os.path.relpath(path, start)
    except ValueError:
        return os.path.abspath(path)


def changed_ns(path: str | Path, status: os.stat_result) -> int:
    """When a file last changed. Unlike its modification time, a copy or an archive does not set this back."""
    if _SYSTEM != "win32":
        return status.st_ctime_ns
    # There `st_ctime` is when the file was created. A file that does not tell may have changed just now.
    return _windows_change_time(os.fspath(path)) or time.time_ns()


def _windows_change_time(path: str) -> int | None:
    import ctypes

    kernel = _kernel32()
    read_attributes, share_all, open_existing, folders_too = 0x80, 0x7, 3, 0x02000000
    handle = ctypes.c_void_p(
        kernel.CreateFileW(path, read_attributes, share_all, None, open_existing, folders_too, None)
    )
    if handle.value == ctypes.c_void_p(-1).value:
        return None
    info = (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO: created, read, written, changed, and the attributes.
    is_known = kernel.GetFileInformationByHandleEx(handle, 0, info, ctypes.sizeof(info))
    kernel.CloseHandle(handle)
    ticks: int = info[3] or info[2]  # FAT keeps no time of change.
    return (ticks - _TICKS_BEFORE_1970) * 100 if is_known else None


@cache
def _kernel32() -> Any:
    import ctypes

    kernel = ctypes.WinDLL("kernel32")  # type: ignore[attr-defined, unused-ignore]
    kernel.CreateFileW.restype = ctypes.c_void_p
    return kernel


def is_on_own_disk(path: str | Path) -> bool:
    """False on a network share, and where the system does not say."""
    real = os.path.realpath(path)
    if _SYSTEM == "win32":  # A mapped drive has been resolved to its share.
        return os.path.splitdrive(real)[0].endswith(":")
    kinds = {}
    with suppress(OSError), open(_MOUNTS, "rb") as mounts:
        for _, escaped, kind, *_ in map(bytes.split, mounts):
            folder = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), escaped)
            kinds[os.path.join(os.fsdecode(folder), "")] = os.fsdecode(kind)
    nearest = max(filter(os.path.join(real, "").startswith, kinds), key=len, default=None)
    return nearest is not None and not _NETWORK.fullmatch(kinds[nearest])


def sqlite_uri(path: PurePath) -> str:
    """SQLite refuses a URI that names a host, so a share's server goes into the path."""
    address = path.as_uri().removeprefix("file://")
    return f"file://{address}" if address.startswith("/") else f"file:////{address}"

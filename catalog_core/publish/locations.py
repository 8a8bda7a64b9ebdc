"""A dataset's location as it may be published: without logins, tokens or paths outside the project."""

import re
from pathlib import Path
from typing import NamedTuple

# A password may hold a slash, but digits after a colon are a port.
_URL = re.compile(
    r"(?P<scheme>[a-z][\w+.-]+)://(?P<authority>(?:[^/:]*:(?!\d+/).*@)?[^/?]*)(?P<path>.*)", re.I
)
_OUTSIDE = re.compile(r"^[/\\~]|^[A-Za-z]:|(^|/)\.\./")
# In these, what stands before the `@` is a container, not a login.
_AZURE = ("abfs", "abfss", "wasb", "wasbs")


class Url(NamedTuple):
    scheme: str
    authority: str
    path: str


def parse_url(location: str) -> Url | None:
    """A URL's parts, without a login or a query, which may hold a token. None for a local path."""
    found = _URL.fullmatch(_outermost(location))
    if not found or (scheme := found["scheme"].lower()) in ("file", "local"):
        return None
    authority = found["authority"] if scheme in _AZURE else found["authority"].rpartition("@")[2]
    return Url(scheme, authority, re.sub(r"\?.*=.*" if scheme[:4] != "http" else r"\?.*", "", found["path"]))


def local_path(location: str) -> str:
    return re.sub(r"^(file|local)://", "", _outermost(location), flags=re.I)


def shown_location(location: str, root: Path) -> str:
    """A path from the project's root. Of a file outside it, only the name is given."""
    if url := parse_url(location):
        return f"{url.scheme}://{url.authority}{url.path}"
    path = local_path(location).removeprefix(f"{root.as_posix()}/")
    return "…/" + re.split(r"[/\\]", path.rstrip("/"))[-1] if _OUTSIDE.search(path) else path


def _outermost(location: str) -> str:
    """fsspec chains URLs with `::`, and the last one says where the bytes are."""
    return re.split(r"::(?=\w+://|/)", location)[-1]

"""One `credentials` entry serves s3fs, deltalake and pyiceberg, which each have their own names for it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from catalog_core.model.secrets import MASK

# s3fs's name first, then deltalake's and pyiceberg's. botocore's are deltalake's too, or stand last.
_S3_NAMES = (
    ("key", "aws_access_key_id", "s3.access-key-id", "access_key_id"),
    ("secret", "aws_secret_access_key", "s3.secret-access-key", "secret_access_key"),
    ("token", "aws_session_token", "s3.session-token", "session_token"),
    ("endpoint_url", "aws_endpoint_url", "s3.endpoint", "aws_endpoint", "endpoint"),
    ("anon", "aws_skip_signature", "s3.anonymous"),
    ("region_name", "aws_region", "s3.region", "region", "aws_default_region"),
)
_LIBRARIES = ("s3fs", "deltalake", "pyiceberg")
_COLOURED_ARROW = re.compile(r"\s*\x1b\[\d+m↳\x1b\[0m")  # deltalake puts one before each cause.
_SECRET_WORDS = ("key", "secret", "token", "pass", "credential", "authorization")


def s3_options(library: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with S3's settings under that library's names, wherever they were given."""
    column = _LIBRARIES.index(library)
    renamed = {name: names[column] for names in _S3_NAMES for name in names}
    client = dict(options.get("client_kwargs") or {})
    lifted = {name: client.pop(name) for name in list(client) if name in renamed}
    found = {renamed.get(name.lower(), name): value for name, value in {**lifted, **options}.items()}
    found.pop("client_kwargs", None)
    if library == "s3fs":
        region = found.pop("region_name", None)
        found["client_kwargs"] = client | ({"region_name": region} if region else {})
    return found


def merged(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """Both mappings, joined at every depth."""
    both = {**first, **second}
    for name in first.keys() & second.keys():
        if isinstance(first[name], Mapping) and isinstance(second[name], Mapping):
            both[name] = merged(first[name], second[name])
    return both


def reason(failure: BaseException, credentials: Mapping[str, Any]) -> str:
    """A library's message on one line. It is masked here too, since a worker remembers no secrets."""
    text = " ".join(_COLOURED_ARROW.sub(": ", str(failure)).split()) or type(failure).__name__
    for secret in sorted(_secrets(credentials), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text.rstrip(".")


def _secrets(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif (
            isinstance(value, str) and len(value) > 3 and any(word in name.lower() for word in _SECRET_WORDS)
        ):
            yield value

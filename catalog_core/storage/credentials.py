"""One `credentials` entry serves s3fs, deltalake and pyiceberg, which each have their own names for it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from catalog_core.model.secrets import MASK

# s3fs's name first, then deltalake's and pyiceberg's, and then the others that they, botocore or Arrow take.
_S3_NAMES = (
    "key aws_access_key_id s3.access-key-id access_key_id access_key client.access-key-id username",
    "secret aws_secret_access_key s3.secret-access-key secret_access_key secret_key client.secret-access-key"
    " password",
    "token aws_session_token s3.session-token session_token aws_token client.session-token",
    "endpoint_url aws_endpoint_url s3.endpoint aws_endpoint endpoint endpoint_override aws_endpoint_url_s3",
    "profile aws_profile client.profile-name profile_name s3.profile-name",
    "anon aws_skip_signature s3.anonymous skip_signature anonymous",
    "region_name aws_region s3.region region aws_default_region client.region",
)
_LIBRARIES = ("s3fs", "deltalake", "pyiceberg")
# What the other two must be told, and s3fs works out or has no use for. It refuses any name it does not know.
_NOT_FOR_S3FS = re.compile(
    "allow_http|unsafe_rename|conditional_put|virtual.(hosted|addressing)", re.IGNORECASE
)
_COLOURED_ARROW = re.compile(r"\s*\x1b\[\d+m↳\x1b\[0m")  # deltalake puts one before each cause.
_SECRET_WORDS = ("key", "secret", "token", "pass", "credential", "authorization")


def s3_options(library: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with S3's settings under that library's names, wherever they were given."""
    column = _LIBRARIES.index(library)
    renamed = {name: names[column] for names in map(str.split, _S3_NAMES) for name in names}
    if library == "pyiceberg":  # These serve its Glue catalog as well as S3.
        renamed = {name: new for name, new in renamed.items() if not name.startswith("client.")}
    options = _unnested(options)
    client = dict(options.pop("client_kwargs", None) or {})
    lifted = {name: client.pop(name) for name in list(client) if name in renamed}
    found = {renamed.get(name.lower(), name): value for name, value in (lifted | options).items()}
    if library != "s3fs":
        return found
    if region := found.pop("region_name", None):
        client["region_name"] = region
    if isinstance(found.get("anon"), str):  # The other two take booleans as text.
        found["anon"] = found["anon"].lower() == "true"
    return {name: each for name, each in found.items() if not _NOT_FOR_S3FS.search(name)} | {
        "client_kwargs": client
    }


def _unnested(options: Mapping[str, Any]) -> dict[str, Any]:
    """Without the level that pandas' `storage_options` or pyiceberg's `s3:` adds."""
    flat: dict[str, Any] = {}
    for name, value in options.items():
        if name == "storage_options" and isinstance(value, Mapping):
            flat |= _unnested(value)
        elif name in ("s3", "client") and isinstance(value, Mapping):
            flat |= {f"{name}.{inner}": each for inner, each in value.items()}
        else:
            flat[name] = value
    return flat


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

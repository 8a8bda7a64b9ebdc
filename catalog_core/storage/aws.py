"""Finding S3's login as botocore does, for deltalake and pyiceberg, which would each look in fewer places."""

import os
import threading
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from catalog_core.storage.credentials import s3_options
from catalog_core.util.extras import require

# The libraries find these by themselves, and renew them during a long read or write.
_RENEWED = ("container-role", "assume-role-with-web-identity")
_resolving = threading.Lock()


def environment() -> tuple[tuple[str, str], ...]:
    """The variables that say where S3 is and who asks."""
    return tuple((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))


def may_ask_metadata_service() -> bool:
    return os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "true"


def login(options: Mapping[str, Any]) -> tuple[dict[str, str], bool]:
    """What the variables and the profile add to the options, in s3fs's names; and whether a key is known."""
    given = s3_options("s3fs", options)
    with _resolving:
        session = _session(given.get("profile"), environment())
        endpoint = given.get("endpoint_url") or _endpoint(session)
        region = (
            given["client_kwargs"].get("region_name")
            or os.environ.get("AWS_REGION")
            or session.get_config_variable("region")
            or (
                endpoint and "us-east-1"
            )  # With none, Amazon would be asked about a bucket that is elsewhere.
        )
        found = {"endpoint_url": endpoint, "region_name": region}
        has_key = bool(given.get("key") or given.get("anon"))
        if not has_key and (credentials := session.get_credentials()):
            has_key = True
            if credentials.method not in _RENEWED or session.profile:
                keys = credentials.get_frozen_credentials()
                found |= {"key": keys.access_key, "secret": keys.secret_key, "token": keys.token}
    return {name: value for name, value in found.items() if value}, has_key


@lru_cache(maxsize=16)
def _session(profile: str | None, variables: object) -> Any:
    """Kept, so that a role is assumed once. The machine's own role is left to the libraries."""
    session = require("botocore.session", "s3").Session(profile=profile)
    session.get_component("credential_provider").remove("iam-role")
    return session


def _endpoint(session: Any) -> str | None:
    """In the order of AWS's own tools. botocore has no public call for it."""
    if session.get_config_variable("ignore_configured_endpoint_urls"):
        return None
    profile = session.get_scoped_config()
    services = session.full_config.get("services", {}).get(profile.get("services"), {})
    places = (
        os.environ.get("AWS_ENDPOINT_URL_S3"),
        os.environ.get("AWS_ENDPOINT_URL"),
        services.get("s3", {}).get("endpoint_url"),
        profile.get("endpoint_url"),
    )
    return next(filter(None, places), None)

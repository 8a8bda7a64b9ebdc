"""Keeping secrets out of everything that is shown or logged."""

import re
from collections.abc import Iterable

MASK = "***"
# Masking a shorter value everywhere would garble messages, and the gaps would give it away.
_SHORTEST = 4
URL_PASSWORD = re.compile(r"(://[^/:@\s]{0,256}:)(?!\d+/)\S{1,2048}(?=@)")
"""Its group is what stands before the password."""
_known: list[str] = []


def remember(values: Iterable[str]) -> None:
    """Mask these values from now on, in this process."""
    found = {*_known, *(value for value in values if len(value) >= _SHORTEST)}
    _known[:] = sorted(found, key=len, reverse=True)


def scrub(text: str) -> str:
    """The text without remembered secrets and without passwords in URLs."""
    for secret in _known:
        if secret.isalpha() and secret.islower():  # It may be a word, or part of other words.
            text = re.sub(rf"(?<![a-z]){secret}(?![a-z])", MASK, text)
        else:
            text = text.replace(secret, MASK)
    return URL_PASSWORD.sub(rf"\1{MASK}", text) if "@" in text else text

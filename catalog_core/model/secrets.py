"""Keeping secrets out of everything that is shown or logged."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from zlib import crc32

SECRET_WORDS = r"password|passwd|passphrase|secret|token|(?:api|access|account|private|secret)[-_]?key"
"""The names of keys that hold a secret end in one of these, or in a word of `SHORT_SECRET_WORDS`."""
SHORT_SECRET_WORDS = "pwd|pin"
MASK = "***"
# Masking a shorter value everywhere would garble messages, and the gaps would give it away.
_SHORTEST = 4
_SHORTEST_LINE = 16
_known: list[str] = []

# These are compiled on first use, which most commands never reach. Group 1 is what stands before the secret.
_PASSWORD = r"(://[^/:@\s]{0,256}:)(?!\d+/)\S{1,2048}(?=@)"
_TOKEN_AS_USER = r"(https?://)[\w.~%-]{20,2048}(?=@)"
_PARAMETER = r"""(?xi)
    ( (?:[?&;]|%3F|%26)
      (?: [\w.-]{0,64} (?: token | signature | secret | passw(?:or)?d | credentials? | authorization
                         | (?:api|access|account|auth|private|secret|subscription)[-_]?key(?:_?id)? )
          (?:=|%3D)
        | (?:[\w.-]{0,64}[-_.])? (?: sig | sas | auth | jwt | hmac | pwd | pass ) (?:=|%3D)
        # These name ordinary things too, as in `code=US`, so the value must look generated.
        | [\w.-]{0,64} (?: key | code | app_?id | hash | session(?:_?id)? | ticket )
          = (?=[\w%+/=.~-]{16}) (?=[a-z_%+/=.~-]*\d) ) )
    (?!\*\*\*:\d)  # Masked already, and a line number follows.
    [^\s&\#'"`<>{}\\]* [^\s&\#'"`<>{}\\,.:;)\]$]
"""
_STAND_IN = "•[0-9a-f]{4}•"


def remember(values: Iterable[str]) -> None:
    """Mask these values from now on, in this process."""
    found = set(_known)
    for value in values:
        # Output is masked as it comes, so a private key may be seen a line at a time.
        lines = (line.strip() for line in value.splitlines())
        found.update([value.strip()], (line for line in lines if len(line) >= _SHORTEST_LINE))
    _known[:] = sorted((each for each in found if len(each) >= _SHORTEST), key=len, reverse=True)


def known_secrets() -> list[str]:
    """What this process masks, for another process to `remember`."""
    return list(_known)


def scrub(text: str) -> str:
    """The text without remembered secrets, however they are escaped, and without the secrets of URLs."""
    for secret in known_secrets():
        if _longest_word(secret) in text:
            text = _spellings(secret).sub(MASK, text)
    return mask_urls(text)


def mask_urls(text: str) -> str:
    """As `scrub`, but by the look of the text alone, so that it garbles no name that resembles a secret."""
    text = replace_url_secrets(text, lambda secret: MASK)
    return re.sub(_STAND_IN, MASK, text) if "•" in text else text


def replace_url_secrets(text: str, replacement: Callable[[str], str]) -> str:
    """Replace each password, and each token or signature in a query."""
    patterns = [_PASSWORD, _TOKEN_AS_USER] if "@" in text else []
    if ("=" in text and ("?" in text or "&" in text or ";" in text)) or "%3" in text:
        patterns.append(_PARAMETER)
    for pattern in patterns:
        text = re.sub(pattern, lambda found: found[1] + replacement(found[0][len(found[1]) :]), text)
    return text


def url_secrets(text: str) -> list[str]:
    found: list[str] = []

    def noted(secret: str) -> str:
        found.append(secret)
        return MASK

    replace_url_secrets(text, noted)
    return found


def stand_in(secret: str) -> str:
    """Takes a secret's place in a location, where `MASK` would be a wildcard. It is shown as `MASK`.

    Its 16 bits keep apart two URLs that differ only in their tokens, and are too few to find a secret by.
    """
    return f"•{crc32(ascii(secret).encode()) & 0xFFFF:04x}•"


@cache
def _longest_word(secret: str) -> str:
    """No escaping changes it, so a text without it needs no closer look."""
    return max(re.split("[^A-Za-z0-9]", secret), key=len)


@cache
def _spellings(secret: str) -> re.Pattern[str]:
    if secret.isascii() and secret.isalpha() and secret.islower():  # It may be part of other words.
        return re.compile(rf"(?:(?<![a-z])|(?<=%\w\w)|(?<=\\[nrt])){secret}(?![a-z])")
    # Libraries differ in which characters they escape, so each is matched by itself.
    return re.compile(re.sub("[^A-Za-z0-9]", lambda found: _escapes(found[0]), secret))


def _escapes(character: str) -> str:
    """A pattern for it as it is, and as a URL, `repr` or JSON has it, also after a second escaping."""
    utf8, utf16 = (character.encode(each, "surrogatepass") for each in ("utf-8", "utf-16-be"))
    coded = [
        "".join(f"%(?:25)?{byte:02x}" for byte in utf8),
        "".join(rf"\\\\?x{byte:02x}" for byte in utf8),
        "".join(rf"\\\\?u{unit}" for unit in utf16.hex(" ", 2).split()),
        rf"\\\\?(?:x|U0*){ord(character):02x}",
    ]
    short = {" ": r"\+|%2[bB]", "\n": r"\\\\?n", "\r": r"\\\\?r", "\t": r"\\\\?t", "\\": r"\\\\\\\\|\\\\"}
    short |= {"\b": r"\\\\?b", "\f": r"\\\\?f"} | {each: rf"\\{{1,3}}{each}" for each in "'\"/"}
    return f"(?:(?i:{'|'.join(coded)})|{short.get(character, '(?!)')}|{re.escape(character)})"

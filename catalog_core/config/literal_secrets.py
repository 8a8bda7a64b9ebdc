"""Finding the secrets that a credentials file spells out, as opposed to its settings and its variables."""

import re
from collections.abc import Iterator
from typing import Any

from catalog_core.config.credentials import SECRET_KEY
from catalog_core.config.files import ProjectFiles
from catalog_core.config.interpolation import Context, Expression, Variables, pieces
from catalog_core.config.yaml.nodes import BOOLEANS, NULLS, Map, Unresolved
from catalog_core.config.yaml.parser import parse_file
from catalog_core.model.findings import CatalogError, Place
from catalog_core.model.secrets import url_secrets

_VARIABLE = "\0"
_MORE_KEYS = re.compile(r"((^|[-_.])(pass|pw|pat|sas|sig|jwt|bearer|cookie|key)|signature|secrets)$", re.I)
_PUBLIC_KEY = re.compile(
    r"(id|name|user|host|account|bucket|database|project|role|arn|path|file|fingerprint|(public|host)_?key)$",
    re.I,
)
_IN_TEXT = re.compile(r"(?:^|[\s;])(?:password|pwd|\w*(?:account|access)key)\s*=\s*([^\s;]+)", re.I)
_PRIVATE_KEY = re.compile(r"PRIVATE KEY-----(\s|\\n)*\w")
_GENERATED = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?=.*[A-Za-z0-9]{16})[\w+=-][\w+/=-]{19,}(\.[\w-]{16,})*")
# A blank to fill in, the name of a key file, or one of the ways in which gcsfs finds its token.
_NO_SECRET = re.compile(
    r"<.*>|\*+|x{3,}|\.\.\.|your[-_ ].*|\S*\.(json|pem|p8|p12|key)|~?\S*/\.ssh/\S+"
    r"|anon|google_default|cloud|cache|browser",
    re.I,
)


class _NoVariables(ProjectFiles):
    def variable(self, name: str) -> None:
        return None


def literal_secrets(sources: ProjectFiles, file: str) -> list[Place]:
    """Where they stand. A variable's default counts, and so does a value that the file itself defines."""
    try:
        keys = parse_file(file, sources.read(file))[0]
        resolved = Variables(keys, [], Context(_NoVariables(sources.root), {}, [])).resolved()
    except (OSError, CatalogError):
        return []  # Loading the project reports it.
    return list(dict.fromkeys(place or Place(file) for place in _within(resolved, top=True)))


def _within(node: Map, *, top: bool = False) -> Iterator[Place | None]:
    # Beside a secret, a key only says whose secret that is.
    has_secret = any("secret" in key.lower() for key in node) and not top
    for key, value in node.items():
        is_login = has_secret and re.fullmatch(r"(\w+_)?(access_)?key", key) and "secret" not in key
        name = "user" if is_login and not re.search("api|private", key) else key
        if isinstance(value, list) and len(value) == 2 and (top or key == "auth"):
            name, value = "password", value[1]  # A user and a password, as `requests` takes them.
        for each in _items(value):
            if isinstance(each, Map):
                yield from _within(each)
            elif isinstance(each, str) and _is_secret(name, each):
                yield node.key_place(key)


def _items(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for each in value:
            yield from _items(each)
    else:
        yield value


def _is_secret(key: str, value: str) -> bool:
    text = value.strip()
    if isinstance(value, Unresolved):
        text = "".join(_VARIABLE if type(each) is Expression else each for each in pieces(text))
    if any(map(_is_literal, [*_IN_TEXT.findall(text), *url_secrets(text)])) or _PRIVATE_KEY.search(text):
        return True
    if _PUBLIC_KEY.search(key) or not _is_literal(text):
        return False
    return bool(SECRET_KEY.search(key) or _MORE_KEYS.search(key) or _GENERATED.fullmatch(text))


def _is_literal(text: str) -> bool:
    return not (_VARIABLE in text or text in NULLS or text in BOOLEANS or _NO_SECRET.fullmatch(text))

"""Credentials and other secrets: real where data is used, masked everywhere else."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from catalog_core.config.yaml.nodes import (
    BOOLEANS,
    NULLS,
    Hidden,
    Map,
    Plain,
    Sensitive,
    Unresolved,
    as_param,
    real,
    unresolved,
)
from catalog_core.model.secrets import (
    MASK,
    SECRET_WORDS,
    SHORT_SECRET_WORDS,
    remember,
    replace_url_secrets,
    stand_in,
    url_secrets,
)
from catalog_core.util.text import did_you_mean

SECRET_KEY = re.compile(rf"({SECRET_WORDS}|authorization|(^|[-_.])({SHORT_SECRET_WORDS}))$", re.I)
_TEXT_KEY = re.compile(r"key|user|name|id$|pass|pwd|secret|token", re.I)
_SETTING_KEY = re.compile(
    r"(db|database|schema|catalog|warehouse|project|bucket|region|host|port|driver|dialect|protocol|scheme"
    r"|type|mode|role|profile|user)_?(name)?$|^name$",
    re.I,
)
_URL_LIKE = re.compile(r"://|\?|&sig=")
# A token that is shorter, such as `next_token=1`, is masked only where it stands in a URL.
_SHORTEST_TOKEN = 8
_COMMON_WORD = re.compile(r"[A-Za-z][a-z]{0,11}|[0-9]{1,5}")


def looks_secret(key: object, value: object) -> bool:
    """A password among a dataset's options is a credential too, wherever it was put."""
    if type(value) not in (str, Plain) or not SECRET_KEY.search(str(key)):
        return False
    return value not in BOOLEANS and value not in NULLS


class SecretMasker:
    def __init__(self, credentials: Map, root: Path, *, revealed: bool) -> None:
        self._root = root
        self.revealed = revealed
        self.has_secrets = False
        self.met: list[str | None] = []
        """An item for each use of a secret: the name of the credentials, or None for any other."""
        self._credentials = credentials
        self._found: set[str] = set()
        self._named: dict[str, tuple[Any, list[Unresolved]]] = {}

    def text(self, value: str) -> str:
        """As it may stand in the model."""
        if isinstance(value, Hidden):
            self._note(*value.secrets)
        if _URL_LIKE.search(real(value)) and (found := url_secrets(real(value))):
            everywhere = [
                each for each in found if len(each) >= _SHORTEST_TOKEN or f":{each}@" in real(value)
            ]
            self._note(*everywhere, *map(unquote, everywhere))
            return real(value) if self.revealed else replace_url_secrets(str(value), stand_in)
        return real(value) if self.revealed else str(value)

    def location(self, value: Hidden) -> str:
        """A path or a name, where a variable is secret only if its own name says so."""
        text = self.text(real(value))
        for secret in (each for each in value.secrets if each and isinstance(each, Sensitive)):
            self._note(str(secret))
            text = text if self.revealed else text.replace(secret, stand_in(secret))
        return text

    def secret(self, value: str) -> str:
        self._note(real(value))
        return real(value) if self.revealed else MASK

    def credentials(self, given: Any) -> tuple[Any, list[Unresolved]]:
        """The credentials that are named or written in place, and what is missing from them."""
        self.has_secrets = True
        if not isinstance(given, str) or isinstance(given, Unresolved):
            self.met.append(None)
            return self._opened(given)
        before = len(self.met)
        if (name := real(given)) not in self._named:
            self._named[name] = self._opened(self._credentials.get(name, self._absent(given)))
        self.met[before:] = [None if isinstance(given, Hidden) else name]
        return self._named[name]

    def remember(self) -> None:
        """From now on, no message of this process shows a secret that was met."""
        remember(self._found)

    def _absent(self, name: str) -> Unresolved:
        hint = did_you_mean(name[:100], self._credentials) or "add them to a credentials.yml under conf/"
        return unresolved(name, f"the credentials '{self.text(str(name))}' are not defined", hint=hint)

    def _opened(self, value: Any) -> tuple[Any, list[Unresolved]]:
        missing: list[Unresolved] = []
        plain = self._plain(value, "", missing)
        return plain if self.revealed else MASK, missing

    def _plain(self, value: Any, key: str, missing: list[Unresolved]) -> Any:
        if isinstance(value, dict):
            return {str(name): self._plain(each, str(name), missing) for name, each in value.items()}
        if isinstance(value, list):
            return [self._plain(each, key, missing) for each in value]
        if isinstance(value, Unresolved):
            # What looks like a bare variable may be a piece of a password.
            if any(reason.startswith("the variable") for reason in value.reasons):
                value = unresolved("", f"the credential '{key}' holds a `${{...}}` that is not defined")
            missing.append(value)
            return None
        typed = as_param(value) if type(value) is Plain else value
        if typed is None or isinstance(typed, bool) or not (isinstance(typed, str) or _TEXT_KEY.search(key)):
            if looks_secret(key, value):
                self._note(str(value))
            return typed
        if isinstance(value, str) and _SETTING_KEY.search(key) and _COMMON_WORD.fullmatch(real(value)):
            # Blanking out `catalog` or `5432` everywhere would garble messages. A driver quotes such names.
            self._note(f'"{real(value)}"')
            return real(value)
        if isinstance(value, str):
            self.text(value)
            if real(value).lstrip().lower().startswith("sqlite"):
                self._note(*_database_files(real(value), self._root))
            return self.secret(value)
        return value

    def _note(self, *secrets: str) -> None:
        self.has_secrets = True
        self.met.append(None)
        self._found.update(secrets)


def _database_files(url: str, root: Path) -> set[str]:
    """Messages name a SQLite file without its URL: from the root or in full, and with links followed."""
    from catalog_core.storage.base import Address, local_location

    if not (address := Address.parse(url)) or address.rest.partition("?")[0] in ("", "/", "/:memory:"):
        return set()
    file = address.file(root)
    target = os.path.realpath(root / file)
    typed = address.rest.partition("?")[0].removeprefix("/")
    return {typed, file, str(root / file), target, local_location(target, root.resolve())}

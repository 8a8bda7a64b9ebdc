"""Credentials and other secrets: real where data is used, masked everywhere else."""

import re
from typing import Any
from urllib.parse import unquote

from catalog_core.config.yaml.nodes import (
    BOOLEANS,
    NULLS,
    Hidden,
    Map,
    Plain,
    Unresolved,
    as_param,
    real,
    unresolved,
)
from catalog_core.model.secrets import MASK, URL_PASSWORD, remember
from catalog_core.util.text import did_you_mean

SECRET_KEY = re.compile(
    r"(password|passwd|secret|token|authorization|(api|access|account|secret)[-_]?key)$", re.I
)
_TEXT_KEY = re.compile(r"key|user|name|id$|pass|pwd|secret|token", re.I)
_SETTING_KEY = re.compile(
    r"(db|database|schema|catalog|warehouse|project|bucket|region|host|port|driver|dialect|protocol|scheme"
    r"|type|mode|role|profile|user)_?(name)?$|^name$",
    re.I,
)
_SQLITE_FILE = re.compile(r"^sqlite[+\w]*:///([^?]+)")
_COMMON_WORD = re.compile(r"[A-Za-z][a-z]{0,11}|[0-9]{1,5}")


def looks_secret(key: object, value: object) -> bool:
    """A password among a dataset's options is a credential too, wherever it was put."""
    if type(value) not in (str, Plain) or not SECRET_KEY.search(str(key)):
        return False
    return value not in BOOLEANS and value not in NULLS


class SecretMasker:
    def __init__(self, credentials: Map, *, revealed: bool) -> None:
        self.revealed = revealed
        self.has_secrets = False
        self._credentials = credentials
        self._found: set[str] = set()
        self._named: dict[str, tuple[Any, list[Unresolved]]] = {}

    def text(self, value: str) -> str:
        """As it may stand in the model."""
        if isinstance(value, Hidden):
            self._note(*value.secrets)
        if "@" in real(value) and (urls := list(URL_PASSWORD.finditer(real(value)))):
            passwords = [url[0].removeprefix(url[1]) for url in urls]
            self._note(*passwords, *map(unquote, passwords))
            return real(value) if self.revealed else URL_PASSWORD.sub(rf"\1{MASK}", value)
        return real(value) if self.revealed else str(value)

    def secret(self, value: str) -> str:
        self._note(real(value))
        return real(value) if self.revealed else MASK

    def credentials(self, given: Any) -> tuple[Any, list[Unresolved]]:
        """The credentials that are named or written in place, and what is missing from them."""
        self.has_secrets = True
        if not isinstance(given, str) or isinstance(given, Unresolved):
            return self._opened(given)
        if (name := real(given)) not in self._named:
            self._named[name] = self._opened(self._credentials.get(name, self._absent(given)))
        return self._named[name]

    def remember(self) -> None:
        """From now on, no message of this process shows a secret that was met."""
        remember(self._found)

    def _absent(self, name: str) -> Unresolved:
        hint = did_you_mean(name[:100], self._credentials) or "add them to a credentials.yml under conf/"
        return unresolved(name, f"the credentials '{self.text(str(name))}' are not defined", hint=hint)

    def _opened(self, value: Any) -> tuple[Any, list[Unresolved]]:
        gaps: list[Unresolved] = []
        plain = self._plain(value, "", gaps)
        return plain if self.revealed else MASK, gaps

    def _plain(self, value: Any, key: str, gaps: list[Unresolved]) -> Any:
        if isinstance(value, dict):
            return {str(name): self._plain(each, str(name), gaps) for name, each in value.items()}
        if isinstance(value, list):
            return [self._plain(each, key, gaps) for each in value]
        if isinstance(value, Unresolved):
            # What looks like a bare variable may be a piece of a password.
            if any(reason.startswith("the variable") for reason in value.reasons):
                value = unresolved("", f"the credential '{key}' holds a `${{...}}` that is not defined")
            gaps.append(value)
            return None
        typed = as_param(value) if type(value) is Plain else value
        if typed is None or isinstance(typed, bool) or not (isinstance(typed, str) or _TEXT_KEY.search(key)):
            return typed
        if isinstance(value, str) and _SETTING_KEY.search(key) and _COMMON_WORD.fullmatch(real(value)):
            # Blanking out `catalog` or `5432` everywhere would garble messages. A driver quotes such names.
            self._note(f'"{real(value)}"')
            return real(value)
        if isinstance(value, str):
            self.text(value)
            self._note(*_SQLITE_FILE.findall(real(value)))  # Messages name the file without its URL.
            return self.secret(value)
        return value

    def _note(self, *secrets: str) -> None:
        self.has_secrets = True
        self._found.update(secrets)

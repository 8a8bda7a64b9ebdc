"""A table in a database, as its entry names it. Nothing here connects."""

import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from catalog_core.formats.storage.paths import local_location
from catalog_core.formats.storage.table import Table
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import error

# As in SQLAlchemy's URLs, the scheme may name a driver and the password need not be escaped.
_URL = re.compile(r"(\w+)(?:\+\w+)?://(?:([^:/?]*)(?::(.*))?@)?(.*)", re.DOTALL)
_NAME = r'(?:"((?:[^"]|"")+)"|([^."]+))'
_QUALIFIED = re.compile(rf"(?:{_NAME}\.)?{_NAME}")


class Address(NamedTuple):
    scheme: str
    user: str | None
    password: str | None
    rest: str
    """The host, the database and the query."""

    @classmethod
    def parse(cls, url: str) -> "Address | None":
        if not (found := _URL.fullmatch(url.strip())):
            return None
        scheme, user, password, rest = found.groups()
        return cls(scheme.lower(), user and unquote(user), password and unquote(password), rest)

    def file(self, root: Path) -> str:
        """Of SQLite: three slashes start a relative path, and four an absolute one."""
        return local_location(self.rest.partition("?")[0].removeprefix("/").removeprefix("file:"), root)


def address_of(dataset: Dataset) -> Address:
    url = dataset.credentials.get("con") or dataset.options.get("con") or dataset.credentials.get("url")
    if isinstance(url, str) and (address := Address.parse(url)):
        return address
    message = f"'{dataset.name}' needs the URL of its database, under `con` in its credentials"
    hint = "such as postgresql://user@host/database or sqlite:///data/shop.db"
    raise error("bad-storage", message, hint=hint, dataset=dataset.name, place=dataset.place)


class Database(Table):
    @cached_property
    def _address(self) -> Address:
        return address_of(self.dataset)

    @cached_property
    def _name(self) -> tuple[str | None, str]:
        """The schema and the table. Where an option gives the schema, a dot is part of the table's name."""
        name = self.dataset.options.get("table_name")
        if not name:
            raise self._misdeclared("needs a `table_name`")
        schemas = {
            each["schema"] for each in (self.dataset.load_args, self.dataset.save_args) if each.get("schema")
        }
        if len(schemas) > 1:
            raise self._misdeclared("names one `schema` to load from and another to save to")
        if schemas or not (found := _QUALIFIED.fullmatch(name)):
            return next(iter(schemas), None), name
        in_quotes, bare, table_in_quotes, bare_table = (
            each and each.replace('""', '"') for each in found.groups()
        )
        return in_quotes or bare, table_in_quotes or bare_table

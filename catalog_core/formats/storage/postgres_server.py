"""Reaching a PostgreSQL server, and saying what went wrong there."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl

from catalog_core.formats.storage.credentials import reason
from catalog_core.formats.storage.database import Database
from catalog_core.model.extras import require
from catalog_core.model.finding import CatalogError
from catalog_core.store.digests import digest

_PATIENCE = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 2, "keepalives_count": 3}
# Values travel as text, which must not depend on how the server or the user is set up.
_SETTINGS = """
    set local datestyle = 'ISO, YMD'; set local timezone = 'UTC'; set local extra_float_digits = 3;
    set local intervalstyle = 'iso_8601'; set local synchronize_seqscans = off
"""


class PostgresServer(Database):
    def location(self, key: str | None = None) -> str:
        """Not spelt as the URL, which is a secret."""
        server, _, query = self._address.rest.partition("?")
        host, _, database = server.partition("/")
        where = [
            each for each in parse_qsl(query) if each[0] in ("host", "port", "dbname", "service", "options")
        ]
        schema, table = self._name
        name = table if schema in (None, "public") else f"{schema}.{table}"
        elsewhere = f"~{digest(sorted(where))[:8]}" if where else ""
        return f"postgresql:{host.lower().removesuffix(':5432')}{elsewhere}:{database}#{name}"

    @contextmanager
    def failing(self, verb: str) -> Iterator[None]:
        psycopg = require("psycopg", "db")
        try:
            yield
        except psycopg.Error as failure:
            raise self._explained(verb, failure) from None

    def _explained(self, verb: str, failure: Any) -> CatalogError:
        """The server quotes values in the message of a data error, and in the detail of others."""
        state, said = failure.sqlstate or "", failure.diag.message_primary
        if state.startswith("22"):
            column = re.search(r", column (.*?): ", failure.diag.context or "")
            fault = (
                f"a value does not fit column '{column[1]}'" if column else "a value does not fit its type"
            )
            return self._failure(verb, fault, cells=(said,))
        if state in ("2BP01", "0A000") and failure.diag.message_detail:  # It names the views in the way.
            said = f"{said}: {'; '.join(failure.diag.message_detail.splitlines())}"
        said = said or reason(
            failure, {**self._login(), **dict(parse_qsl(self._address.rest.partition("?")[2]))}
        )
        # A failed login comes with no state.
        denied = state == "42501" if state else bool(re.search("authentication|password|pg_hba", said))
        return self._failure(verb, said, denied=denied)

    def _login(self) -> dict[str, Any]:
        given = {"user": self._address.user, "password": self._address.password}
        return {name: value for name, value in given.items() if value} | dict(
            self.dataset.credentials.get("connect_args", {})
        )

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        rest = self._address.rest
        options = {name: value for name, value in _PATIENCE.items() if f"{name}=" not in rest} | self._login()
        options["client_encoding"] = "utf8"
        with require("psycopg", "db").connect(f"postgresql://{rest}", **options) as connection:
            connection.execute(_SETTINGS)
            yield connection

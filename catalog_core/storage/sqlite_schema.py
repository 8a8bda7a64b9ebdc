"""Changing a SQLite table's columns, and seeing to it that a write harms nothing around the table."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from catalog_core.storage.sqlite_types import candidate_types
from catalog_core.util.text import identifier

_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_CONSTRAINT = re.compile(
    r"\b(primary|unique|null|check|default|collate|references|as|strict|virtual)\b", re.IGNORECASE
)
_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)


class SqliteTable:
    """One table, inside a transaction."""

    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        self._execute = connection.execute
        self._set_authorizer = connection.set_authorizer
        self._name = name
        self._quoted = identifier(name)

    def columns(self) -> dict[str, str]:
        """Each one's declared type."""
        query = "select name, type from pragma_table_xinfo(?) where hidden != 1"
        return dict(self._execute(query, [self._name]))

    def generated(self) -> set[str]:
        return set(self._values("select name from pragma_table_xinfo(?) where hidden > 1", self._name))

    def definitions(self, kind: str) -> list[str]:
        """The statements that made the `table` or `view`, or each `index` or `trigger` on it."""
        query = (
            "select sql from sqlite_master where tbl_name = ? collate nocase and type = ? and sql not null"
        )
        return self._values(query, self._name, kind)

    def primary_key(self) -> list[str]:
        return self._values("select name from pragma_table_xinfo(?) where pk", self._name)

    def computes_values(self) -> bool:
        """Whether a trigger, a generated column or a module has a say in what it holds."""
        is_virtual = any(sql.upper().startswith("CREATE VIRTUAL") for sql in self.definitions("table"))
        return is_virtual or bool(self.definitions("trigger") or self.generated())

    def is_plain(self) -> bool:
        """Whether it is only names and types, so that nothing is lost by making it anew."""
        constrained = any(_CONSTRAINT.search(_QUOTED.sub("", sql)) for sql in self.definitions("table"))
        return not (constrained or self.definitions("trigger"))

    def empty(self, columns: dict[str, str]) -> None:
        """Leave no rows, and these columns. Those of a table with constraints keep their type and order."""
        before = self.columns()
        if _as_read(before) != _as_read(columns) and self.is_plain():
            self._recreate(columns)
            return
        self._execute(f"delete from {self._quoted}")
        for name in [name for name in columns if name not in before]:
            self._execute(f"alter table {self._quoted} add column {identifier(name)} {columns[name]}")
        for name in reversed([name for name in before if name not in columns]):
            for index in self._indexes_on(name):
                self._execute(f"drop index {identifier(index)}")
            self._execute(f"alter table {self._quoted} drop column {identifier(name)}")

    def working_views(self) -> set[str]:
        working = set()
        for view in self._values("select name from sqlite_master where type = 'view'"):
            with suppress(sqlite3.OperationalError):
                self._execute(f"select * from {identifier(view)} limit 0")
                working.add(view)
        return working

    def orphans(self) -> Counter[tuple[str, int | None]]:
        """The rows of other tables that refer to a row that this one lacks, by table and row id."""
        children = """
            select distinct m.name from sqlite_master as m, pragma_foreign_key_list(m.name) as k
            where m.type = 'table' and k."table" = ?1 collate nocase and m.name != ?1 collate nocase
        """
        broken = 'select "table", rowid from pragma_foreign_key_check(?) where parent = ? collate nocase'
        return Counter(
            row
            for child in self._values(children, self._name)
            for row in self._execute(broken, [child, self._name])
        )

    def missed_parents(self) -> list[str]:
        """The tables that lack a row that this one refers to."""
        return self._values("select distinct parent from pragma_foreign_key_check(?)", self._name)

    @contextmanager
    def watching_triggers(self) -> Iterator[set[str]]:
        """Collects the other tables that the triggers of the block's statements write to."""
        reached: set[str] = set()

        def note(action: int, table: str | None, _: object, __: object, trigger: str | None) -> int:
            if action in _WRITES and trigger and table and table.lower() != self._name.lower():
                reached.add(table)
            return sqlite3.SQLITE_OK

        self._set_authorizer(note)
        try:
            yield reached
        finally:
            self._set_authorizer(None)

    def _recreate(self, columns: dict[str, str]) -> None:
        indexes = self.definitions("index")
        definitions = ", ".join(f"{identifier(name)} {kind}" for name, kind in columns.items())
        self._execute(f"drop table if exists {self._quoted}")
        self._execute(f"create table {self._quoted} ({definitions})")
        for sql in indexes:
            with suppress(sqlite3.OperationalError):  # An index goes with its column.
                self._execute(sql)

    def _indexes_on(self, column: str) -> list[str]:
        query = """
            select distinct i.name from pragma_index_list(?) as i, pragma_index_info(i.name) as c
            where i.origin = 'c' and c.name = ?
        """
        return self._values(query, self._name, column)

    def _values(self, query: str, *parameters: str) -> list[str]:
        return [value for (value,) in self._execute(query, parameters)]


def _as_read(columns: dict[str, str]) -> list[object]:
    return [(name, candidate_types(declared)[0]) for name, declared in columns.items()]

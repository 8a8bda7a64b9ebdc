"""Names as standard SQL quotes them, for DuckDB, SQLite and PostgreSQL alike."""


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'

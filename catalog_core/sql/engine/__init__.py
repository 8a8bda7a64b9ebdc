"""Running a query in DuckDB."""

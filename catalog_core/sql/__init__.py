"""Running a query, and reading its tables and columns."""

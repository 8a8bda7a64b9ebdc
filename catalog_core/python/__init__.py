"""Importing a project's functions, and telling when they changed."""

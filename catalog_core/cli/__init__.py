"""The `catalog` command: the only code that prints or exits."""

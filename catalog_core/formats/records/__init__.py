"""Tables as JSON records: in an array, or one to a line."""

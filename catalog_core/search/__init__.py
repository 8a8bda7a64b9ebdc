"""Finding datasets by regex, filters and ranked terms."""

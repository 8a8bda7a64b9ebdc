"""A dataset by name: its partitions and schema, and scanning, loading, querying and writing it."""

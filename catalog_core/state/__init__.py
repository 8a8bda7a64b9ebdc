"""What the catalog keeps on disk: the index, caches, file hashes and the lock."""

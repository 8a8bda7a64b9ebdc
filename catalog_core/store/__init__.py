"""What the catalog keeps on disk: the index, caches, digests and the lock."""

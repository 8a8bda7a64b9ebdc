"""The `catalog` command: the only code that prints, exits or tunes the process."""

import gc

# A command makes many objects and few cycles, and so do its imports. Most of what survives once stays.
gc.set_threshold(100_000, 100)

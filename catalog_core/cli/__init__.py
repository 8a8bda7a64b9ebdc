"""The `catalog` command: the only code that prints, exits or tunes the process."""

import gc

gc.set_threshold(100_000)  # A command makes many objects and few cycles, and so do its imports.

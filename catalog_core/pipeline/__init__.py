"""`build`: deciding which steps are stale, and running them."""

"""From batches to profiles, and back to typed batches."""
